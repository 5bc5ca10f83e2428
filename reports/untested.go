package reports

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// untestedWords says what goes untested for lack of a feature, where its name does not.
var untestedWords = map[history.Feature]string{
	history.FeatureReference:   "agreement with a reference",
	history.FeatureFiles:       "the weight files",
	history.FeatureLongPrompts: "long prompts",
	history.FeatureSystem:      "system messages",
	history.FeatureDrafts:      "speculation",
	history.FeatureMTP:         "an MTP head",
	history.FeatureScoring:     "scoring of prompts",
	history.FeatureRequest:     "requests that could not be judged",
	history.FeatureHangUp:      "hang-ups",
	history.FeaturePuppet:      "scripted replies",
	history.FeatureTemplate:    "turns that the template cannot write",
	history.FeatureSkill:       "tasks beyond the model",
}

// untested lists what the skips and the requests that were left out come to, as the end of a tally.
func (r *Report) untested(cells []cell) string {
	var names []string
	add := func(name string) {
		if words, known := untestedWords[history.Feature(name)]; known {
			name = words
		}
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, c := range cells {
		for _, result := range c.results {
			for _, name := range result.Untested {
				add(name)
			}
			if result.Verdict == oracles.Skipped && result.Untested == nil {
				add(string(result.Lacks))
			}
		}
		target := r.run.Targets[targetIndex(r.run, c.key().target)]
		if target.NoSystem != "" {
			add(history.PartSystem)
		}
		for _, feature := range []history.Feature{history.FeatureLogprobs, history.FeatureUsage} {
			if _, missing := target.Missing[feature]; missing {
				add(string(feature))
			}
		}
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return "; not tested: " + strings.Join(names, ", ")
}
