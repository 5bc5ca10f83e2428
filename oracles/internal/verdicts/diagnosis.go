package verdicts

import (
	"fmt"
	"slices"
	"strings"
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
)

// Diagnosis is where the evidence puts a fault. More evidence may strike stages out, but adds none.
type Diagnosis struct {
	// Stages are those that are left.
	Stages []Stage
	Reason string
	// Confirmed is set if one stage is left, and not only as the likeliest.
	Confirmed bool
}

// Suspecting returns a diagnosis that leaves these stages.
func Suspecting(stages ...Stage) Diagnosis { return Diagnosis{Stages: stages} }

// Because returns the diagnosis with a reason.
func (d Diagnosis) Because(format string, args ...any) Diagnosis {
	d.Reason = fmt.Sprintf(format, args...)
	return d
}

// Surely returns the diagnosis as confirmed.
func (d Diagnosis) Surely() Diagnosis {
	d.Confirmed = true
	return d
}

// Settled reports whether one stage is left.
func (d Diagnosis) Settled() bool { return len(d.Stages) == 1 }

// Allows reports whether a stage is left.
func (d Diagnosis) Allows(stage Stage) bool { return slices.Contains(d.Stages, stage) }

// Refine returns what is left once both are believed. It is d unless the other strikes out some stages, but not all,
// or says more of the one that is left.
func (d Diagnosis) Refine(other Diagnosis) Diagnosis {
	other.Stages = slices.DeleteFunc(slices.Clone(other.Stages), func(s Stage) bool { return !d.Allows(s) })
	if len(other.Stages) == 0 || len(other.Stages) == len(d.Stages) && (!other.Confirmed || d.Confirmed) {
		return d
	}
	return other
}

// Leaves reports whether just these stages are left.
func (d Diagnosis) Leaves(stages ...Stage) bool {
	return len(d.Stages) == len(stages) && !slices.ContainsFunc(stages, func(s Stage) bool { return !d.Allows(s) })
}

// Advice is the reason, and where to look.
func (d Diagnosis) Advice() string {
	const mostNamed = 5
	var names []string
	for _, stage := range d.Stages {
		names = append(names, "the "+strings.Replace(string(stage), string(Template), "chat template", 1))
	}
	switch last := len(names) - 1; {
	case last == 0:
		return d.Reason + ", so look at " + names[0]
	case last < 0 || last >= mostNamed:
		return d.Reason + ", which singles out no stage"
	default:
		return d.Reason + ", which singles out no stage: look at " + strings.Join(names[:last], ", ") + " or " + names[last]
	}
}

// Diagnosed adds a diagnosis to a result, and its advice to the summary.
func (r Result) Diagnosed(d Diagnosis) Result {
	r.Diagnosis, r.Summary = &d, r.Summary+"; "+d.Advice()
	return r
}
