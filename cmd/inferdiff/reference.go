package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
)

// addReference reads --reference: a baseline if there is such a file or folder, and else a server.
func (f *runFlags) addReference(flags *pflag.FlagSet) (err error) {
	switch word := f.reference; {
	case !flags.Changed("reference"):
		return nil
	case word == "":
		return errors.New("--reference is empty")
	case word == config.Engine:
		return errors.New("to have the bundled engine as the reference, pass --weights")
	case isRecording(word):
		if f.options.Baseline, err = baseline.Open(word); err == nil && !flags.Changed("seed") {
			f.options.Seed = f.options.Baseline.Seed
		}
		return err
	case f.weights != "":
		return errors.New("--weights and a server as --reference are two references; --files checks the weights without loading them")
	}
	other := runFlags{config: f.config, options: runner.Options{Cases: f.options.Cases}}
	if err := other.addTargets(flags, []string{f.reference}); err != nil {
		return fmt.Errorf("--reference: %w", err)
	}
	f.options.ReferenceServer = &other.options.Targets[0]
	// The server takes the place of the weights that targets name for themselves.
	clear(f.weightsOf)
	return nil
}

// isRecording also takes a path that is not there, so that a mistyped one is not looked up as a host.
func isRecording(word string) bool {
	if info, err := os.Stat(word); err == nil {
		// A folder of build outputs may well have a target's name.
		return !info.IsDir() || isRun(word) || !config.CouldBeName(word)
	}
	host, _, _ := strings.Cut(word, "/")
	return !strings.Contains(host, ":") && (strings.HasPrefix(filepath.Ext(word), ".json") || strings.Contains(word, "/") && (host == "" || exists(host)))
}

// saveBaseline writes --save-baseline, if the run got to its end and is fit to be one.
func (f *runFlags) saveBaseline(outcome *runner.Outcome, reporter *progress.Reporter) error {
	verdict := reports.New(outcome.Run, outcome.Results, outcome.Dir, nil).Verdict
	recorded, err := baseline.Open(outcome.Dir)
	if err == nil {
		err = recorded.Save(f.baselineFile, verdict)
	}
	if err != nil && verdict == oracles.Inconclusive {
		reporter.Println("no baseline is saved: " + err.Error()) // As an error, it would take the place of that exit code.
		return nil
	} else if err != nil {
		return errors.New("no baseline is saved: " + err.Error())
	}
	if names := recorded.WithoutReplies(); names != nil {
		reporter.Println("the baseline keeps only the verdicts of these cases, as their replies are wrong: " + strings.Join(names, ", "))
	}
	return nil
}

func (f *runFlags) checkBaselineFile(flags *pflag.FlagSet) error {
	if f.options.Record = flags.Changed("save-baseline"); !f.options.Record {
		return nil
	}
	if len(f.options.Targets) > 1 || f.options.Shard.Count > 0 {
		return errors.New("--save-baseline records one target, and all its shards at once")
	}
	if info, err := os.Stat(f.baselineFile); f.baselineFile == "" || err == nil && info.IsDir() || !exists(filepath.Dir(f.baselineFile)) {
		return fmt.Errorf("--save-baseline %q must name a file in a folder that exists", f.baselineFile)
	}
	return nil
}
