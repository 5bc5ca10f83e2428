// Command compatibility prints the manual's tables of real servers, in place of what follows a page's marker.
//
//	compatibility canary PAGE LISTS RUN...   scenarios by servers, from one run folder for each server
//	compatibility hybrid PAGE LISTS RUN...   the same for the hybrid canary, with a row for each scenario
//	compatibility puppets PAGE LISTS KEPT    families by servers, from the runs that the specs keep in KEPT
//
// LISTS is the folder with each server's known-failing list. A RUN is named after its server.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

const marker = "<!-- The rest is written by ci/compatibility. -->\n"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "compatibility:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	var body string
	var err error
	switch {
	case len(arguments) >= 4 && arguments[0] == "canary":
		body, err = canary(arguments[2], arguments[3:], func([]server) []kind { return kinds })
	case len(arguments) >= 4 && arguments[0] == "hybrid":
		body, err = canary(arguments[2], arguments[3:], scenariosOf)
	case len(arguments) == 4 && arguments[0] == "puppets":
		body, err = families(arguments[2], arguments[3])
	default:
		err = errors.New("usage: compatibility canary|hybrid PAGE LISTS RUN..., or compatibility puppets PAGE LISTS KEPT")
	}
	if err != nil {
		return err
	}
	page, err := os.ReadFile(arguments[1])
	if err != nil {
		return err
	}
	head, _, found := strings.Cut(string(page), marker)
	if !found {
		return fmt.Errorf("%s has no line %s", arguments[1], strings.TrimSpace(marker))
	}
	return os.WriteFile(arguments[1], []byte(head+marker+body), 0o600)
}

// server is a column of a canary's table.
type server struct {
	name string
	*runner.Outcome
}

func canary(lists string, dirs []string, rows func([]server) []kind) (string, error) {
	var runs []server
	for _, dir := range dirs {
		outcome, err := judge.Stored(dir)
		if err != nil {
			return "", err
		}
		runs = append(runs, server{filepath.Base(dir), outcome})
	}
	reasons, err := defects(runs, lists)
	return table(runs, rows(runs)) + reasons, err
}

func table(runs []server, rows []kind) string {
	var text strings.Builder
	row := func(first string, cell func(server) string) {
		text.WriteString("\n| " + first + " |")
		for _, r := range runs {
			text.WriteString(" " + cell(r) + " |")
		}
	}
	row("Cases", func(r server) string { return r.name })
	row("---", func(server) string { return "---" })
	for _, k := range rows {
		row(k.name, func(r server) string { return k.cell(rows, r.Results) })
	}
	return text.String() + "\n"
}

// tally counts a scenario's cases by their verdicts, or all cases if it is "".
func tally(results []oracles.Result, scenario string) string {
	byCase := map[string][]oracles.Result{}
	for _, result := range results {
		if scenario == "" || result.Scenario == scenario {
			byCase[result.Case] = append(byCase[result.Case], result)
		}
	}
	counts := map[oracles.Verdict]int{}
	for _, of := range byCase {
		counts[oracles.Overall(of)]++
	}
	var parts []string
	for _, verdict := range []oracles.Verdict{oracles.Fail, oracles.Error, oracles.Inconclusive, oracles.Pass, oracles.Skipped} {
		word := map[bool]string{true: "**fail**", false: string(verdict)}[verdict == oracles.Fail]
		if count := counts[verdict]; count == len(byCase) && count > 0 {
			return word
		} else if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, word))
		}
	}
	return strings.Join(parts, ", ")
}

// defects gives the reasons for a server's failures, and refuses a failure that has none.
func defects(runs []server, lists string) (string, error) {
	var text strings.Builder
	for _, r := range runs {
		if !slices.ContainsFunc(r.Results, func(result oracles.Result) bool { return result.Verdict.Outranks(oracles.Pass) }) {
			continue // It needs no list.
		}
		name := r.name
		var cases []scenarios.Case
		for _, plan := range r.Run.Plan {
			cases = append(cases, scenarios.Case{Name: plan.Name})
		}
		list, err := scenarios.LoadKnownFailing(filepath.Join(lists, name+".yaml"), cases, oracles.Checks())
		if err != nil {
			return "", err
		}
		var reasons []string
		shownBy := map[string]string{}
		for _, result := range r.Results {
			if !result.Verdict.Outranks(oracles.Pass) {
				continue
			}
			i := slices.IndexFunc(list, func(known scenarios.KnownFailure) bool {
				return slices.Contains(known.Cases, result.Case) && (known.Oracle == "" || known.Oracle == result.Oracle)
			})
			if i < 0 {
				return "", fmt.Errorf("%s has no reason for %s: %s: %s", name, result.Case, result.Oracle, result.Summary)
			}
			reason := list[i].Reason
			if shownBy[reason] == "" {
				reasons = append(reasons, reason)
			}
			// The scenario with the shortest name is the one that is most plainly about it.
			if shownBy[reason] == "" || len(result.Scenario) < len(shownBy[reason]) {
				shownBy[reason] = result.Scenario
			}
		}
		if reasons != nil {
			fmt.Fprintf(&text, "\n### %s\n\n", name)
		}
		slices.SortStableFunc(reasons, func(a, b string) int { return strings.Compare(shownBy[a], shownBy[b]) })
		for _, reason := range reasons {
			fmt.Fprintf(&text, "- %s (`%s`)\n", reason, shownBy[reason])
		}
	}
	return text.String(), nil
}
