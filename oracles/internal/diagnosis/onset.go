package diagnosis

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// The search for where a failure starts ends once it is this near, in tokens or as a share of the length.
const (
	onsetTokens = 50
	onsetShare  = 0.03
)

// Onset has one padded request that failed sent again at other lengths, halving the range each
// time, and words what that has shown. It looks only at a step that fails every time, since a
// search misleads where a fault comes and goes.
func Onset(v *view.Case, list []*history.Sample, bad func(*history.Sample) bool) string {
	var failed *history.Sample
	for _, step := range samples.GroupBy(list, func(s *history.Sample) string { return s.Step }) {
		if s := step[0]; s.PaddedTo > 0 && s.Checkable() && s.Asked.Greedy() && !slices.ContainsFunc(step, func(s *history.Sample) bool { return !bad(s) }) {
			failed = s
			break
		}
	}
	if failed == nil || v.Needs.FromReference() {
		return ""
	}
	var sound *history.Sample
	failing := failed
	for _, s := range v.Samples {
		switch {
		case s.Resizes != failed.Number:
		case !replies.Answered(s):
			return ""
		case replies.IsRight(s, s.Reply):
			sound = s
		default:
			failing = s
		}
	}
	switch {
	case failing.PaddedTo <= 1:
		return "; it fails without the padding too"
	case sound == nil:
		v.Needs.Resize = &view.Resize{Exchange: failed.Number, Tokens: 1}
		return ""
	case failing.PaddedTo-sound.PaddedTo > max(onsetTokens, int(onsetShare*float64(failing.PaddedTo))):
		v.Needs.Resize = &view.Resize{Exchange: failed.Number, Tokens: (sound.PaddedTo + failing.PaddedTo) / 2}
	}
	from, to := v.PromptSize(sound), v.PromptSize(failing)
	return fmt.Sprintf("; the failure starts between %d and %d tokens%s", from, to, againstThreshold(from, to, v.Target.Declared.CompressionThreshold))
}

func againstThreshold(sound, failing, threshold int) string {
	// A size may be an estimate, and a server may count without the template.
	const play = 0.1
	place := "at"
	switch {
	case threshold == 0:
		return ""
	case float64(failing) < (1-play)*float64(threshold):
		place = "below"
	case float64(sound) > (1+play)*float64(threshold):
		place = "above"
	}
	return fmt.Sprintf(", %s the declared compression threshold of %d", place, threshold)
}
