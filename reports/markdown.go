package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/markdown"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

// A comment on GitHub may have 65,536 characters. These are the shares of the parts that grow with a run.
const (
	markdownTable    = 15_000
	markdownEvidence = 22_000
	markdownNotes    = 4_000
	markdownLeftOut  = 3_000
)

var signs = map[string]string{"pass": "✅", "fail": "❌", "error": "💥", "inconclusive": "❓", "skipped": "➖", known: "⚠️", leftOut: "⏳"}

// WriteMarkdown writes a report that fits in a comment on a pull request, with what needs attention first and the rest folded.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var text strings.Builder
	cells := r.cells()
	fmt.Fprintf(&text, "## %s inferdiff: %s\n\n%s (seed %d)\n\n", signs[string(r.Verdict)], r.Verdict, markdown.Text(r.tally(cells)), r.run.Seed)
	if r.run.Baseline != nil {
		fmt.Fprintf(&text, "Against %s: %s\n\n", markdown.Text(r.run.Baseline.Name), tallyChanges(cells))
	}
	text.WriteString(markdown.Block("text", within(markdownNotes, "lines", mapped(setUp(r.run), func(line string) string { return printable.Line(line) + "\n" }))) + "\n")

	var troubled, left, others, evidence []string
	for _, row := range r.rows() {
		switch {
		case slices.ContainsFunc(row.cells, func(c cell) bool { return c.results != nil && c.leader().isNews() && !c.isLeftOut() }):
			troubled = append(troubled, row.markdown())
		case slices.ContainsFunc(row.cells, cell.isLeftOut):
			left = append(left, row.markdown())
		default:
			others = append(others, row.markdown())
		}
	}
	for _, result := range r.troubles() {
		evidence = append(evidence, markdown.Block("text", result.Details())+"\n")
	}
	if troubled != nil {
		text.WriteString(r.markdownHeader() + within(markdownTable, "cases", troubled) + "\n")
	}
	fold := func(title, body string, count int) {
		if count > 0 {
			fmt.Fprintf(&text, "<details><summary>%s (%d)</summary>\n\n%s\n</details>\n\n", title, count, body)
		}
	}
	notes := mapped(r.notes(), func(note string) string { return "- Note: " + markdown.Text(note) + "\n" })
	fold("Evidence", within(markdownEvidence, "checks", evidence), len(evidence))
	fold("Cases that were left out", r.markdownHeader()+within(markdownLeftOut, "cases", left), len(left))
	fold("Cases that need no attention", r.markdownHeader()+within(markdownTable, "cases", others), len(others))
	fold("Notes", within(markdownNotes, "notes", notes), len(notes))
	_, err := io.WriteString(w, strings.TrimSuffix(text.String(), "\n"))
	return err
}

func (r *Report) markdownHeader() string {
	columns := []string{"Verdict", "Evidence"}
	if len(r.run.Targets) > 1 {
		columns = mapped(r.targetNames(), markdown.Text)
	}
	return "| Case | " + strings.Join(columns, " | ") + " |\n|---|" + strings.Repeat("---|", len(columns)) + "\n"
}

func (r row) markdown() string {
	columns := []string{markdown.Text(r.name)}
	for _, c := range r.cells {
		if c.results == nil {
			columns = append(columns, notRun)
			continue
		}
		verdict := signs[c.outcome()] + "&nbsp;" + c.outcome()
		if change := c.leader().Change; change != "" && change != Unchanged {
			verdict += ", " + markdown.Text(string(change))
		}
		if first := c.leader().FirstBad; first != nil && c.leader().Verdict == oracles.Fail {
			verdict += " since " + first.when()
		}
		if columns = append(columns, verdict); len(r.cells) == 1 {
			columns = append(columns, markdown.Text(c.summary()))
		}
	}
	return "| " + strings.Join(columns, " | ") + " |\n"
}

// within joins as many parts as fit in a size, and owns up to the rest.
func within(size int, unit string, parts []string) string {
	var text strings.Builder
	for i, part := range parts {
		if text.Len()+len(part) > size {
			fmt.Fprintf(&text, "\nThere is no room here for %d more %s. The JSON report has them all.\n", len(parts)-i, unit)
			break
		}
		text.WriteString(part)
	}
	return text.String()
}

func mapped[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
