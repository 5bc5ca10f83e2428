// Package reports turns a judged run into what people and programs read: a table for the
// terminal, JSON, JUnit, Markdown and HTML. Every format is made from the one Report.
package reports

import (
	"bytes"
	_ "embed" // For the schema.
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/oracles"
)

// Schema is the JSON Schema of a Report.
//
//go:embed results.schema.json
var Schema string

// Report is a judged run. Its JSON form is results.json.
type Report struct {
	Format  int             `json:"format"`
	Verdict oracles.Verdict `json:"verdict"`
	// Incomplete is set if the run stopped before every case had ended.
	Incomplete bool     `json:"incomplete,omitempty"`
	Results    []Result `json:"results"`
	// Runs are those that the report was merged from, oldest first.
	Runs []Run `json:"runs,omitempty"`

	run *history.Run
	dir string
}

// Result is an oracle's result, with the commands that show it again.
type Result struct {
	oracles.Result
	// Repeat runs the case again. Resend sends the first exchange of the evidence again, and nothing else.
	Repeat string `json:"repeat,omitempty"`
	Resend string `json:"resend,omitempty"`
	// Known is the reason for which the known-failing list, or the baseline, keeps this result from counting.
	Known string `json:"known_failing,omitempty"`
	// Unexpected marks a pass that the list expects to fail.
	Unexpected bool `json:"unexpected_pass,omitempty"`
	// Change compares the result's case with the baseline, if the run has one.
	Change Change `json:"change,omitempty"`
	// FirstBad and LastGood are the runs between which a failing case began to fail, in a merged report.
	FirstBad *Run `json:"first_bad,omitempty"`
	LastGood *Run `json:"last_good,omitempty"`

	dir, requestFile string
	exhibit          *exhibit
	lengths          successByLength
}

// New makes the report of the run in dir. program is the words that start inferdiff in the user's shell.
func New(run *history.Run, results []oracles.Result, dir string, program []string) *Report {
	report := &Report{Format: history.Format, Results: []Result{}, run: run, dir: dir}
	for i, result := range doubtUncovered(run, failLostFeatures(run, results)) {
		entry := Result{Result: result, dir: dir}
		if needsAttention(result.Verdict) && !entry.isLeftOut() {
			entry.Repeat = repeatCommand(program, run, result)
		}
		target := run.Targets[targetIndex(run, result.Target)]
		if len(result.Evidence) > 0 && result.Evidence[0].Exchange > 0 && target.ChatURL != "" {
			entry.requestFile = filepath.Join(dir, "requests", fmt.Sprintf("%d.json", i+1))
			entry.Resend = resendCommand(run, target, result.Evidence[0], entry.requestFile)
		}
		report.Results = append(report.Results, entry)
	}
	report.markKnown()
	report.markChanges()
	report.conclude()
	return report
}

func (r *Report) conclude() {
	var counted []oracles.Result
	for _, result := range r.Results {
		if result.Known == "" {
			counted = append(counted, result.Result)
		}
		if result.Unfinished {
			least := map[bool]oracles.Verdict{true: oracles.Inconclusive, false: oracles.Error}[result.LeftOut]
			r.Incomplete, counted = true, append(counted, oracles.Result{Verdict: least})
		}
	}
	// A run in which nothing was exercised has settled nothing.
	if r.Verdict = oracles.Overall(counted); r.Verdict == oracles.Skipped && !r.isEmptyShard() {
		r.Verdict = oracles.Inconclusive
	}
}

// isEmptyShard reports whether all the cases fell to other shards, which then give the verdict.
func (r *Report) isEmptyShard() bool { return r.run.Shard != nil && len(r.run.Plan) == 0 }

// WriteJSON writes the report in the form of results.json.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func needsAttention(verdict oracles.Verdict) bool { return verdict.Outranks(oracles.Pass) }

// Save writes results.json into the run folder, and the request bodies that its commands send.
func (r *Report) Save() error {
	for _, result := range r.Results {
		if result.requestFile == "" {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(result.requestFile), 0o777); err != nil {
			return err
		}
		if err := output.Replace(result.requestFile, result.Evidence[0].Request); err != nil {
			return err
		}
	}
	var data bytes.Buffer
	if err := r.WriteJSON(&data); err != nil {
		return err
	}
	return output.File{Path: filepath.Join(r.dir, "results.json"), Kind: Kinds["json"]}.Write(data.Bytes())
}
