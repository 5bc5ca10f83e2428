package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
)

// conclude prints and saves whatever a run has to show, and turns it into the exit code.
// trouble is the error that ended the run early, if any.
func conclude(cmd *cobra.Command, outcome *runner.Outcome, trouble error, files reportFiles) error {
	if _, ok := errors.AsType[runner.InputError](trouble); ok && outcome == nil {
		return badInput(trouble)
	}
	if outcome == nil {
		return trouble
	}
	report := reports.New(outcome.Run, outcome.Results, outcome.Dir, programWords())
	if err := report.Save(); err != nil && cmd.Name() == "judge" {
		// A stored run may well be read-only, which takes nothing from its verdict.
		fmt.Fprintln(cmd.ErrOrStderr(), "inferdiff: results.json is left as it was:", printable.Line(err.Error()))
	} else if err != nil {
		trouble = errors.Join(trouble, fmt.Errorf("saving the results: %w", err))
	}
	out := cmd.OutOrStdout()
	trouble = errors.Join(trouble, report.WriteTerminal(out, styleOf(cmd, out)))
	if files.wantsHTML() {
		exhibits := reports.NewExhibits()
		_, err := judge.Review(outcome.Dir, exhibits.Add)
		report.Illustrate(exhibits)
		trouble = errors.Join(trouble, err)
	}
	return exitBy(report, errors.Join(trouble, files.write(cmd, report)))
}

func exitBy(report *reports.Report, trouble error) error {
	switch {
	case report.Verdict == oracles.Fail:
		return &exitError{code: exitFail, cause: trouble}
	case report.Verdict == oracles.Error || trouble != nil:
		return &exitError{code: exitCouldNotRun, cause: trouble}
	case report.Verdict == oracles.Inconclusive:
		return &exitError{code: exitInconclusive}
	}
	return nil
}

func styleOf(cmd *cobra.Command, out io.Writer) reports.Style {
	style := reports.Style{Width: 120}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		noColour, _ := cmd.Flags().GetBool("no-color") // The root command declares it.
		style.Colour = !noColour && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			style.Width = width
		}
	}
	return style
}

// programWords is how the user started us, for commands that they can paste.
func programWords() []string {
	// 'go run' builds into a folder that may be gone by then.
	if strings.Contains(os.Args[0], "go-build") {
		return []string{"go", "run", "./cmd/inferdiff"}
	}
	return os.Args[:1]
}
