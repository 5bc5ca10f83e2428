// Package explain names the stage of a server that is behind each failure of a stored run. It replays the failing
// replies on the bundled engine under one hypothesis after another. docs/debugging.md has the method.
package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// Stage is a part of a server.
type Stage string

// The stages, in the order in which a request meets them. Template covers all that builds the prompt, and Parser
// all that builds the reply.
const (
	Template    Stage = "template"
	Tokenizer   Stage = "tokenizer"
	Weights     Stage = "weights"
	ForwardPass Stage = "forward pass"
	Cache       Stage = "cache"
	Sampler     Stage = "sampler"
	StopLogic   Stage = "stop logic"
	Parser      Stage = "parser"
	Unknown     Stage = "unknown"
	// MissingFeature stands in for a stage where a check fails only because it could not be made.
	MissingFeature Stage = "missing feature"
)

// Cause explains one failing case.
type Cause struct {
	Target string `json:"target"`
	Case   string `json:"case"`
	// Failure is the first failing check and its summary.
	Failure string `json:"failure"`
	Stage   Stage  `json:"stage"`
	// Confirmed is set if the evidence leaves no other stage. Otherwise the stage is the likeliest.
	Confirmed bool   `json:"confirmed"`
	Reason    string `json:"reason"`
	// Match is the hypothesis under which the replies are within noise, or "". Tried counts all that were replayed.
	Match string `json:"match,omitempty"`
	Tried int    `json:"tried"`
}

func (c Cause) of(failure oracles.Result) Cause {
	c.Target, c.Case, c.Failure = failure.Target, failure.Case, failure.Oracle+": "+failure.Summary
	return c
}

// Options says what to explain.
type Options struct {
	Dir string
	// Wanted says which results are failures to explain.
	Wanted func(oracles.Result) bool
	// Engine returns the URL of the bundled engine on a target's weights, or "" if there are none.
	Engine func(c *history.Case) (string, error)
	Status func(text string)
}

// failure is a failing case, or the first failing round of a soak.
type failure struct {
	*history.Case
	results []oracles.Result
	// everSound is set if the target passed a case before this one.
	everSound bool
}

func (f failure) by(oracle ...string) bool {
	return slices.ContainsFunc(f.results, func(r oracles.Result) bool { return slices.Contains(oracle, r.Oracle) })
}

// exhibits returns the samples that the failing checks show.
func (f failure) exhibits() (samples []*history.Sample) {
	for _, result := range f.results {
		for _, evidence := range result.Evidence {
			if evidence.Exchange > f.Forgotten && !slices.Contains(samples, f.Sample(evidence.Exchange)) {
				samples = append(samples, f.Sample(evidence.Exchange))
			}
		}
	}
	return samples
}

// Run explains the failures in the order in which they ran. After an error it returns those that it has explained.
func Run(ctx context.Context, o Options) (causes []Cause, _ error) {
	var failures []failure
	sound := map[string]bool{}
	if _, err := judge.Review(o.Dir, func(c *history.Case, results []oracles.Result) {
		sound[c.Target.Name] = sound[c.Target.Name] || oracles.Overall(results) == oracles.Pass
		results = slices.DeleteFunc(slices.Clone(results), func(r oracles.Result) bool { return !o.Wanted(r) })
		seen := slices.ContainsFunc(failures, func(f failure) bool { return f.Plan.Name == c.Plan.Name && f.Target.Name == c.Target.Name })
		if len(results) > 0 && !seen {
			failures = append(failures, failure{c, results, sound[c.Target.Name]})
		}
	}); err != nil {
		return nil, err
	}
	labs := map[string]*lab{}
	for i, f := range failures {
		first := f.results[0]
		if f.results = slices.DeleteFunc(f.results, func(r oracles.Result) bool { return r.Lacks != "" }); len(f.results) == 0 {
			causes = append(causes, confirmed(MissingFeature, "no reply is wrong, but the check lacks this: %s", first.Lacks).of(first))
			continue
		}
		url, err := o.Engine(f.Case)
		if err != nil {
			return causes, err
		}
		if url != "" && labs[f.Target.Name] == nil {
			control := ""
			if f.Reference != nil {
				control = f.Reference.Control
			}
			engine, err := engineapi.Connect(ctx, url, control)
			if err != nil {
				return causes, err
			}
			labs[f.Target.Name] = &lab{Engine: engine, declared: f.Target.Declared}
		}
		l := labs[f.Target.Name]
		if l != nil {
			l.status = func(text string) { o.Status(fmt.Sprintf("[%d/%d] %s: %s", i+1, len(failures), f.Plan.Name, text)) }
		}
		cause, err := diagnose(ctx, l, f)
		if err != nil {
			return causes, err
		}
		causes = append(causes, cause.of(f.results[0]))
	}
	return causes, nil
}
