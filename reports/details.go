package reports

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

// Details returns the result as the terminal shows it: a heading, the first exchange of the evidence, and the commands.
func (r Result) Details() string {
	return printable.Line(fmt.Sprintf("%s %s on %s: %s: %s", r.Verdict, r.Case, r.Target, r.Oracle, r.Summary)) + "\n" + layOut(slices.Concat(r.facts(), r.commands()))
}

func (r Result) facts() []oracles.Fact {
	var facts []oracles.Fact
	if len(r.Evidence) > 0 {
		facts = r.Evidence[0].Facts
	}
	return slices.Concat(facts, r.leads())
}

// leads say where else to look.
func (r Result) leads() (facts []oracles.Fact) {
	if r.Log != "" {
		facts = append(facts, oracles.Fact{Label: "server log", Text: filepath.Join(r.dir, r.Log)})
	}
	if r.FirstBad != nil {
		facts = append(facts, oracles.Fact{Label: "first bad run", Text: r.FirstBad.describe(r.Target)})
	}
	if r.LastGood != nil {
		facts = append(facts, oracles.Fact{Label: "last good run", Text: r.LastGood.describe(r.Target)})
	}
	return facts
}

func (r Run) describe(target string) string {
	return joinKnown(", ", r.when()+" UTC", r.servers[target], r.Folder)
}

func (r Result) commands() []oracles.Fact {
	return slices.DeleteFunc([]oracles.Fact{{Label: "send it again", Text: r.Resend}, {Label: "run it again", Text: r.Repeat}},
		func(command oracles.Fact) bool { return command.Text == "" })
}

func layOut(facts []oracles.Fact) (text string) {
	for i, fact := range facts {
		if i > 0 && fact.Label == facts[i-1].Label {
			fact.Label = ""
		}
		text += printable.Line(fmt.Sprintf("  %-16s %s", fact.Label, fact.Text)) + "\n"
	}
	return text
}

// troubles returns the results whose evidence is worth showing.
func (r *Report) troubles() (troubles []Result) {
	for _, c := range r.cells() {
		for _, result := range c.results {
			// Why a case could not run is in the table, and the same for every case after a crash.
			explained := (result.Verdict == oracles.Error || result.isLeftOut()) && len(result.Evidence) == 0
			if result.Verdict == c.leader().Verdict && result.isNews() && !explained {
				troubles = append(troubles, result)
			}
		}
	}
	return troubles
}

// notes returns what the table leaves out, once for all the cases that it holds for.
func (r *Report) notes() (lines []string) {
	type note struct{ target, scenario, text string }
	var order []note
	cases := map[note][]string{}
	for _, c := range r.cells() {
		for _, result := range c.results {
			texts := result.Notes
			shown := len(r.run.Targets) == 1 && result.Oracle == c.leader().Oracle
			if !shown && (result.Verdict == oracles.Skipped || result.Verdict == oracles.Error) {
				texts = []string{fmt.Sprintf("%s %s: %s", result.Oracle, result.Verdict, result.Summary)}
			}
			if result.Known != "" {
				texts = []string{"known to fail: " + result.Known}
			}
			for _, text := range texts {
				key := note{result.Target, result.Scenario, text}
				if cases[key] == nil {
					order = append(order, key)
				}
				cases[key] = slices.Compact(append(cases[key], result.Case))
			}
		}
	}
	for _, key := range order {
		about := cases[key][0]
		if count := len(cases[key]); count > 1 {
			about = fmt.Sprintf("%s (%d cases)", key.scenario, count)
		}
		if len(r.run.Targets) > 1 {
			about += " on " + key.target
		}
		lines = append(lines, about+": "+key.text)
	}
	return lines
}
