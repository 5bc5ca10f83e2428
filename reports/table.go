package reports

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/table"
	"github.com/inferdiff/inferdiff/oracles"
)

// cell is one case's results on one target.
type cell struct{ results []Result }

type cellKey struct{ target, name string }

func (c cell) key() cellKey { return cellKey{c.results[0].Target, c.results[0].Case} }

// What a table shows in place of a verdict.
const (
	known  = "known"
	notRun = "not run"
)

func (c cell) outcome() string {
	if c.leader().Known != "" {
		return known
	}
	if c.isLeftOut() {
		return leftOut
	}
	return string(c.leader().Verdict)
}

// leader is the result that speaks for the cell: the worst, or of equals the first.
// A known failure gives way to any other trouble.
func (c cell) leader() Result {
	leader := c.results[0]
	for _, result := range c.results {
		if result.isNews() && !leader.isNews() || result.isNews() == leader.isNews() && result.Verdict.Outranks(leader.Verdict) {
			leader = result
		}
	}
	return leader
}

func (r Result) isNews() bool { return needsAttention(r.Verdict) && r.Known == "" }

// summary is the leader's, and owns up to the checks that a pass does not cover.
func (c cell) summary() string {
	summary := c.leader().Summary
	for _, result := range c.results {
		if result.Verdict == oracles.Skipped && c.leader().Verdict == oracles.Pass {
			summary += "; " + result.Oracle + " skipped"
		}
	}
	return summary
}

// cells groups the results, which come by case and then by target.
func (r *Report) cells() []cell {
	var cells []cell
	start := 0
	for i, result := range r.Results {
		if next := i + 1; next == len(r.Results) || r.Results[next].Case != result.Case || r.Results[next].Target != result.Target {
			cells, start = append(cells, cell{r.Results[start:next]}), next
		}
	}
	return cells
}

// row is a case on every target. In a merged report, a cell has no results if no run had it.
type row struct {
	scenario, name string
	cells          []cell
}

func (r *Report) rows() (rows []row) {
	for _, c := range r.cells() {
		if len(rows) == 0 || rows[len(rows)-1].name != c.key().name {
			rows = append(rows, row{c.results[0].Scenario, c.key().name, make([]cell, len(r.run.Targets))})
		}
		rows[len(rows)-1].cells[targetIndex(r.run, c.key().target)] = c
	}
	return rows
}

func (r *Report) targetNames() []string {
	return mapped(r.run.Targets, func(t history.Target) string { return t.Name })
}

// table has a row for each case. One target leaves room for the evidence; several stand side by side.
func (p *printer) table(r *Report) error {
	header, several := []string{"case", "verdict", "evidence"}, len(r.run.Targets) > 1
	if r.run.Baseline != nil {
		header = slices.Insert(header, 2, "change")
	}
	if several {
		header = append(header[:1], mapped(r.targetNames(), printable.Line)...)
	}
	var rows [][]string
	for _, row := range r.rows() {
		texts := []string{printable.Line(row.name)}
		for _, c := range row.cells {
			texts = append(texts, p.verdictOf(c, several))
		}
		if !several && r.run.Baseline != nil {
			texts = append(texts, printable.Line(string(row.cells[0].leader().Change)))
		}
		if !several {
			texts = append(texts, printable.Line(row.cells[0].summary()))
		}
		rows = append(rows, texts)
	}
	return table.Write(p, p.style.Width, header, rows)
}

func (p *printer) verdictOf(c cell, withChange bool) string {
	if c.results == nil {
		return notRun
	}
	verdict := c.outcome()
	if verdict != known && verdict != leftOut {
		verdict = p.style.Paint(c.leader().Verdict)
	}
	if change := c.leader().Change; change != "" && withChange {
		verdict += ", " + printable.Line(string(change))
	}
	return verdict
}
