package reduce

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/internal/text/markdown"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

func (s Size) String() string {
	return fmt.Sprintf("%s, %s, %s and %s", english.Plural(s.Requests, "request", ""), english.Plural(s.Messages, "message", ""),
		english.Plural(s.Tools, "tool", ""), humanize.Bytes(uint64(s.Bytes)))
}

// Files returns the paths of the scenario, the shell script and the bug report.
func Files(scenario string) [3]string {
	stem := scenario
	if extension := strings.ToLower(filepath.Ext(scenario)); extension == ".yaml" || extension == ".yml" {
		stem = scenario[:len(scenario)-len(extension)]
	}
	return [3]string{scenario, stem + ".sh", stem + ".md"}
}

// Save writes the three files, and a summary to out. command runs the scenario again.
func (r *Reduction) Save(out io.Writer, scenarioPath, command string) error {
	paths := Files(scenarioPath)
	scenario, err := r.script.scenario(fmt.Sprintf("The smallest requests on which %s failed %s", r.failure.Result.Case, r.check.Name), r.check, needsOf[r.check.Name].fresh)
	if err != nil {
		return err
	}
	if err := errors.Join(
		output.Create(paths[0], scenario, 0o666),
		output.Create(paths[1], []byte(r.shellScript()), 0o777),
		output.Create(paths[2], []byte(r.bugReport(string(scenario), command)), 0o666),
	); err != nil {
		return err
	}
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%-13s %s\n", label, printable.Line(value)) }
	line("failure", r.check.Name+": "+r.last.result.Summary)
	line("from", r.Before.String())
	line("to", fmt.Sprintf("%s, in %d trials", r.After, r.Trials))
	line("it fails", r.rate())
	line("once fixed", r.onceFixed())
	if r.Unfinished != "" {
		line("unfinished", "a smaller one may exist, as "+r.Unfinished)
	}
	for i, label := range []string{"scenario", "curl script", "bug report"} {
		line(label, paths[i])
	}
	if r.failure.Repeat != "" {
		line("whole case", r.failure.Repeat)
	}
	line("run it again", command)
	_, err = io.WriteString(out, text.String())
	return err
}

func (r *Reduction) rate() string {
	if r.Checked == 0 {
		return "at a rate that was not measured"
	}
	return fmt.Sprintf("in %d of %d runs", r.Failed, r.Checked)
}

func (r *Reduction) onceFixed() string {
	switch r.Fixed.Verdict {
	case "":
		return "it should pass, though no reference has tried it"
	case oracles.Pass:
		return "it passes, as it does on the reference"
	}
	return fmt.Sprintf("it may not pass, since the reference's verdict is %s: %s", r.Fixed.Verdict, r.Fixed.Summary)
}

func (r *Reduction) bugReport(scenario, command string) string {
	var text strings.Builder
	target, result := r.last.target, r.last.result
	fmt.Fprintf(&text, "# %s\n\n| | |\n|---|---|\n", markdown.Text(result.Summary))
	row := func(label, value string) {
		if value = strings.TrimSpace(value); value != "" {
			fmt.Fprintf(&text, "| %s | %s |\n", label, markdown.Text(value))
		}
	}
	row("Server", cmp.Or(strings.TrimSpace(target.Server+" "+target.Version), target.Name))
	row("Model", target.Model+" "+target.Precision.String())
	if reference := r.last.reference; reference != nil {
		row("Reference", filepath.Base(reference.Path))
		for _, file := range reference.Files[:min(len(reference.Files), 3)] {
			row("SHA-256", file.SHA256+" "+file.Name)
		}
	}
	row("Declared", target.Declared.String())
	row("Check", r.check.Name+", from the case "+r.failure.Result.Case)
	row("It fails", r.rate())
	row("Once fixed", r.onceFixed())
	if len(result.Evidence) > 0 {
		var facts []string
		for _, fact := range result.Evidence[0].Facts {
			facts = append(facts, printable.Line(fmt.Sprintf("%-16s %s", fact.Label, fact.Text)))
		}
		fmt.Fprintf(&text, "\n## What goes wrong\n\nIn request %d of %d:\n\n%s", result.Evidence[0].Exchange, r.After.Requests, markdown.Block("text", strings.Join(facts, "\n")))
	}
	fmt.Fprintf(&text, "\n## To see it\n\nOn a server that has just started:\n\n%s", markdown.Block("sh", r.shellScript()))
	fmt.Fprintf(&text, "\n## To check a fix\n\n%s\n<details><summary>The scenario</summary>\n\n%s\n</details>\n", markdown.Block("sh", command), markdown.Block("yaml", scenario))
	if r.failure.Repeat != "" {
		fmt.Fprintf(&text, "\nTo run the whole case that this came from:\n\n%s", markdown.Block("sh", r.failure.Repeat))
	}
	return text.String()
}
