package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// Result is one oracle's verdict on one case on one target.
type Result struct {
	Target   string  `json:"target"`
	Scenario string  `json:"scenario"`
	Case     string  `json:"case"`
	Oracle   string  `json:"oracle"`
	Verdict  Verdict `json:"verdict"`
	Summary  string  `json:"summary"`
	// Basis is the best evidence that the verdict rests on.
	Basis Basis `json:"basis,omitempty"`
	// Lacks is the feature for whose lack the check could not be made.
	Lacks history.Feature `json:"lacks,omitempty"`
	// Untested names what was left out, where Lacks does not say it: declared features, and optional ones that were refused.
	Untested []string   `json:"untested,omitempty"`
	Notes    []string   `json:"notes,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	// Unfinished is set if the run stopped before the case ended.
	Unfinished bool `json:"unfinished,omitempty"`
	// Figures are the measurements behind the verdict, by name.
	Figures map[string]float64 `json:"figures,omitempty"`
	// Log names the server's log within the run folder, if the run started it and the check did not pass.
	Log string `json:"log,omitempty"`

	affected  int        // the exchanges that bear the verdict out, of which Evidence has the first few
	agreement *agreement // the counts behind it, if they are to be summed over the rounds of a soak
}

// Basis is a kind of evidence.
type Basis string

// The kinds of evidence, weakest first.
const (
	OnText      Basis = "text"
	OnUsage     Basis = "usage"
	OnLogprobs  Basis = "logprobs"
	OnReference Basis = "reference"
)

// Evidence is one exchange that bears out a verdict.
type Evidence struct {
	// Exchange is the exchange's number within its case, or 0 for evidence from the files.
	Exchange int    `json:"exchange,omitempty"`
	Step     string `json:"step,omitempty"`
	Facts    []Fact `json:"facts"`
	// Request is the exact body that was sent.
	Request []byte `json:"-"`
}

// Fact is one labelled line of evidence.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

func verdictf(verdict Verdict, format string, args ...any) Result {
	return Result{Verdict: verdict, Summary: fmt.Sprintf(format, args...)}
}

func skippedf(lacks history.Feature, format string, args ...any) Result {
	result := verdictf(Skipped, format, args...)
	result.Lacks = lacks
	return result
}

// showing attaches the first few pieces of evidence. The history has the rest.
func (r Result) showing(evidence ...Evidence) Result {
	const most = 3
	r.Evidence, r.affected = evidence[:min(len(evidence), most)], len(evidence)
	return r
}

// noting adds a note if it applies.
func (r Result) noting(applies bool, format string, args ...any) Result {
	if applies {
		r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
	}
	return r
}

// without owns up to what a result does not cover.
func (r Result) without(untested ...string) Result {
	r.Untested = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Untested, untested))))
	return r
}

// WellFormed is the check that says why a case was cut short, if it was.
const WellFormed = wellFormedName
