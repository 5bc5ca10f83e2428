package selftest

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/table"
	"github.com/inferdiff/inferdiff/oracles"
)

// Write prints what caught what, the alarms on healthy set-ups, each surprise, and the totals last.
func Write(w io.Writer, width int, trials []Trial, finished bool) error {
	fault, level := func(t Trial) string { return t.Fault.Name }, func(t Trial) string { return string(t.Level) }
	healthy := where(trials, func(t Trial) bool { return t.Fault.Name == "" })
	faulty := where(trials, func(t Trial) bool { return t.Fault.Name != "" })
	own := where(faulty, func(t Trial) bool { return t.Scenario == t.Fault.Scenario })

	grids := []grid{
		{"Each fault against its own scenario, with the check that caught it and the requests and tokens that it took:",
			"fault, scenario", own, func(t Trial) string { return t.Fault.Name + ", " + t.Scenario }, level, detection},
		{"Healthy set-ups:", "set-up", healthy, func(t Trial) string { return t.SetUp.Name }, level, alarms},
	}
	if len(own) < len(faulty) {
		crossed := keys(where(faulty, func(t Trial) bool { return t.Scenario != t.Fault.Scenario }), fault)
		grids = slices.Insert(grids, 1, grid{"Every core scenario that fails, with the reference (R), logprobs (L) or text (T), in every seed:",
			"fault", where(faulty, func(t Trial) bool { return slices.Contains(crossed, t.Fault.Name) }), fault, func(t Trial) string { return t.Scenario }, initials})
	}
	for _, g := range grids {
		if err := g.write(w, width); err != nil {
			return err
		}
	}
	var text strings.Builder
	for _, t := range where(trials, func(t Trial) bool { return !t.AsExpected() }) {
		fmt.Fprintf(&text, "%s: %s, not %s\n  %s\n  run folder %s\n\n", t, t.Verdict, t.expected(),
			printable.Line(t.Decisive.Case+": "+t.Decisive.Oracle+": "+t.Decisive.Summary), printable.Line(t.Dir))
	}
	surprises := func(trials []Trial) int { return len(where(trials, func(t Trial) bool { return !t.AsExpected() })) }
	verdict := map[bool]oracles.Verdict{true: oracles.Pass, false: oracles.Fail}[surprises(trials) == 0]
	if !finished && verdict == oracles.Pass {
		verdict = "unfinished"
	}
	fmt.Fprintf(&text, "%s: %d of %d trials of a fault ended as they should, and %d of %d healthy runs passed\n",
		verdict, len(own)-surprises(own), len(own), len(healthy)-surprises(healthy), len(healthy))
	_, err := io.WriteString(w, text.String())
	return err
}

func where(trials []Trial, holds func(Trial) bool) []Trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t Trial) bool { return !holds(t) })
}

// keys returns each key once, in order of appearance.
func keys(trials []Trial, key func(Trial) string) []string {
	var found []string
	for _, t := range trials {
		if !slices.Contains(found, key(t)) {
			found = append(found, key(t))
		}
	}
	return found
}

// grid is a table whose cells each sum up some trials.
type grid struct {
	title, corner string
	trials        []Trial
	row, column   func(Trial) string
	cell          func([]Trial) string
}

func (g grid) write(w io.Writer, width int) error {
	if len(g.trials) == 0 {
		return nil
	}
	columns := keys(g.trials, g.column)
	var rows [][]string
	for _, name := range keys(g.trials, g.row) {
		row := []string{name}
		for _, column := range columns {
			row = append(row, g.cell(where(g.trials, func(t Trial) bool { return g.row(t) == name && g.column(t) == column })))
		}
		rows = append(rows, row)
	}
	fmt.Fprintln(w, g.title)
	if err := table.Write(w, width, append([]string{g.corner}, columns...), rows); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w)
	return err
}

// detection gives the median cost of the trials that failed, and the verdicts of the others.
func detection(trials []Trial) string {
	return tally(trials, func(verdict oracles.Verdict, some []Trial) string {
		if verdict != oracles.Fail {
			return map[bool]string{true: "MISSED", false: string(verdict)}[verdict == oracles.Pass]
		}
		median := func(cost func(Trial) int) int {
			slices.SortFunc(some, func(a, b Trial) int { return cost(a) - cost(b) })
			return cost(some[len(some)/2])
		}
		checks := keys(some, func(t Trial) string { return t.Decisive.Oracle })
		return fmt.Sprintf("%s (%d; %s)", strings.Join(checks, " or "), median(func(t Trial) int { return t.Requests }),
			humanize.Comma(int64(median(func(t Trial) int { return t.Tokens }))))
	})
}

func alarms(trials []Trial) string {
	return tally(trials, func(verdict oracles.Verdict, _ []Trial) string {
		return map[bool]string{true: "FALSE ALARM", false: string(verdict)}[verdict == oracles.Fail]
	})
}

// tally words each verdict that the trials have, with its count if there are several trials.
func tally(trials []Trial, words func(oracles.Verdict, []Trial) string) string {
	var parts []string
	for _, verdict := range keys(trials, func(t Trial) string { return string(t.Verdict) }) {
		some := where(trials, func(t Trial) bool { return string(t.Verdict) == verdict })
		part := words(oracles.Verdict(verdict), some)
		if len(trials) > 1 {
			part = fmt.Sprintf("%d/%d %s", len(some), len(trials), part)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// initials has a letter for each level at which all the trials failed.
func initials(trials []Trial) string {
	letters := ""
	for _, level := range keys(trials, func(t Trial) string { return string(t.Level) }) {
		if slices.ContainsFunc(trials, func(t Trial) bool { return string(t.Level) == level && t.Verdict != oracles.Fail }) {
			letters += "-"
		} else {
			letters += strings.ToUpper(level[:1])
		}
	}
	return letters
}
