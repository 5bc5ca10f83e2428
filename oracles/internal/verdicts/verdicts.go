// Package verdicts holds what an oracle returns: a verdict, its summary and its evidence.
package verdicts

import (
	"fmt"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// Verdict is the outcome of a check, a case or a run.
type Verdict string

// The five verdicts.
const (
	// Pass means that the check was exercised and held.
	Pass Verdict = "pass"
	// Fail means that the server is wrong, with evidence.
	Fail Verdict = "fail"
	// Inconclusive means that the check was tried, but the evidence cannot settle it.
	Inconclusive Verdict = "inconclusive"
	// Skipped means that the server, the model or the run openly lacks what the check needs.
	Skipped Verdict = "skipped"
	// Error means that the case could not run.
	Error Verdict = "error"
)

// Outranks reports whether v, rather than other, speaks for a group that holds both.
// A pass outranks a skip, because something was then exercised.
func (v Verdict) Outranks(other Verdict) bool {
	order := []Verdict{Skipped, Pass, Inconclusive, Error, Fail}
	return slices.Index(order, v) > slices.Index(order, other)
}

// Overall returns the verdict that speaks for a group of results.
func Overall(results []Result) Verdict {
	overall := Skipped
	for _, result := range results {
		if result.Verdict.Outranks(overall) {
			overall = result.Verdict
		}
	}
	return overall
}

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
	// LeftOut is set too if it stopped on purpose: at its time limit, or at its first failure.
	LeftOut bool `json:"left_out,omitempty"`
	// Figures are the measurements behind the verdict, by name.
	Figures map[string]float64 `json:"figures,omitempty"`
	// Log names the server's log within the run folder, if the run started it and the check did not pass.
	Log string `json:"log,omitempty"`

	// Started and Elapsed are when the case's first request was sent, and for how long any was in flight. Its results share them.
	Started time.Time     `json:"-"`
	Elapsed time.Duration `json:"-"`
	// Diagnosis is set if the summary says where to look.
	Diagnosis *Diagnosis `json:"-"`
	// Affected counts the exchanges that bear the verdict out, of which Evidence has the first few.
	Affected int `json:"-"`
	// Sum has the counts behind the verdict, if they are to be added up over the rounds of a soak.
	Sum Sum `json:"-"`
}

// Sum is the counts of a check that judges the rounds of a soak together.
type Sum interface {
	// Merge adds the counts of another round of the same check.
	Merge(Sum)
	// Settled reports whether more rounds could no longer change the verdict.
	Settled() bool
	Result() Result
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
	// Request is the exact body that was sent, through API.
	Request []byte   `json:"-"`
	API     wire.API `json:"-"`
	// Route and Headers are the exchange's.
	Route   *history.Route `json:"-"`
	Headers []string       `json:"-"`
}

// Fact is one labelled line of evidence.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Because returns a result with this verdict and a summary.
func (v Verdict) Because(format string, args ...any) Result {
	return Result{Verdict: v, Summary: fmt.Sprintf(format, args...)}
}

// Skip returns the result of a check that lacks a feature.
func Skip(lacks history.Feature, format string, args ...any) Result {
	result := Skipped.Because(format, args...)
	result.Lacks = lacks
	return result
}

// Showing attaches the first few pieces of evidence. The history has the rest.
func (r Result) Showing(evidence ...Evidence) Result {
	const most = 3
	r.Evidence, r.Affected = evidence[:min(len(evidence), most)], len(evidence)
	return r
}

// Noting adds a note if it applies.
func (r Result) Noting(applies bool, format string, args ...any) Result {
	if applies {
		r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
	}
	return r
}

// Without owns up to what a result does not cover.
func (r Result) Without(untested ...string) Result {
	r.Untested = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Untested, untested))))
	return r
}
