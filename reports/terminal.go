package reports

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

// Style is what the terminal can show.
type Style struct {
	Colour bool
	// Width is the number of columns that the table may take.
	Width int
}

// WriteTerminal prints what ran, the table, the evidence for all that did not pass, and the totals last.
func (r *Report) WriteTerminal(w io.Writer, style Style) error {
	p := &printer{style: style}
	cells := r.cells()
	for _, line := range append(setUp(r.run), "") {
		p.linef("%s", line)
	}
	if err := p.table(r); err != nil {
		return err
	}
	for i, note := range r.notes() {
		if i == 0 {
			p.linef("")
		}
		p.linef("note: %s", note)
	}
	for _, result := range r.troubles() {
		p.details(result, len(r.run.Targets) > 1)
	}
	p.totals(r, cells)
	_, err := p.WriteTo(w)
	return err
}

// printer gathers the output. All text from servers and files goes through linef, or the table.
type printer struct {
	bytes.Buffer
	style Style
}

func (p *printer) linef(format string, args ...any) {
	p.WriteString(printable.Line(fmt.Sprintf(format, args...)) + "\n")
}

// Paint returns the verdict in its colour, if there are colours.
func (s Style) Paint(verdict oracles.Verdict) string {
	colours := map[oracles.Verdict]int{oracles.Pass: 32, oracles.Fail: 31, oracles.Error: 35, oracles.Inconclusive: 33, oracles.Skipped: 2}
	if !s.Colour {
		return string(verdict)
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colours[verdict], verdict)
}

func (p *printer) details(result Result, nameTarget bool) {
	p.WriteString("\n" + p.style.Paint(result.Verdict) + " ")
	if nameTarget {
		p.linef("%s on %s: %s: %s", result.Case, result.Target, result.Oracle, result.Summary)
	} else {
		p.linef("%s: %s: %s", result.Case, result.Oracle, result.Summary)
	}
	p.WriteString(layOut(slices.Concat(result.facts(), result.commands())))
}

func (p *printer) totals(r *Report, cells []cell) {
	p.linef("")
	if len(r.run.Targets) > 1 {
		for _, target := range r.run.Targets {
			p.linef("on %s: %s", target.Name, r.tally(slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.leader().Target != target.Name })))
		}
	}
	if r.run.Baseline != nil {
		p.linef("against %s: %s", r.run.Baseline.Name, tallyChanges(cells))
	}
	if len(r.Runs) > 0 {
		p.linef("these are the latest results of %d runs since %s UTC", len(r.Runs), r.Runs[0].when())
	}
	if r.Incomplete {
		p.linef("to finish the run, repeat its command with --resume")
	}
	p.WriteString(p.style.Paint(r.Verdict) + ": ")
	p.linef("%s (seed %d, run folder %s)", r.tally(cells), r.run.Seed, r.dir)
}

func (r *Report) tally(cells []cell) string {
	if r.isEmptyShard() {
		return "this shard has no case"
	}
	counts := map[oracles.Verdict]int{}
	var listed, unexpected, left int
	for _, c := range cells {
		switch {
		case c.leader().Known != "":
			listed++
		case c.isLeftOut():
			left++
		default:
			counts[c.leader().Verdict]++
		}
		if slices.ContainsFunc(c.results, func(result Result) bool { return result.Unexpected }) {
			unexpected++
		}
	}
	parts := []string{fmt.Sprintf("%d passed, %d failed", counts[oracles.Pass], counts[oracles.Fail])}
	for _, kind := range []struct {
		count int
		words string
	}{
		{counts[oracles.Inconclusive], "inconclusive"}, {counts[oracles.Skipped], "skipped"}, {counts[oracles.Error], "could not run"},
		{listed, "known to fail"}, {unexpected, "listed as failing in vain"}, {left, leftOut},
	} {
		if kind.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", kind.count, kind.words))
		}
	}
	if slices.ContainsFunc(cells, func(c cell) bool { return c.leader().Unfinished }) {
		parts = append(parts, "so the run is incomplete")
	} else if counts[oracles.Skipped] == len(cells) {
		parts = append(parts, "so nothing was tested")
	}
	return strings.Join(parts, ", ") + withoutVerdict(cells) + r.untested(cells)
}
