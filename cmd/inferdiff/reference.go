package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
)

// addReference also has the run take a baseline's seed, unless it is given one.
func (f *runFlags) addReference(flags *pflag.FlagSet) error {
	if err := f.assembled.AddReference(); err != nil {
		return err
	}
	if o := &f.assembled.Options; o.Baseline != nil && !flags.Changed("seed") {
		o.Seed = o.Baseline.Seed
	}
	return f.assembled.CheckAgainst()
}

// saveBaseline writes --save-baseline, if the run got to its end and is fit to be one.
func (f *runFlags) saveBaseline(outcome *runner.Outcome, reporter *progress.Reporter) error {
	verdict := reports.New(outcome.Run, outcome.Results, outcome.Dir, nil).Verdict
	recorded, err := baseline.Open(outcome.Dir)
	if err == nil {
		recorded.LeaveOutOwnParts(f.assembled.Options.Cases)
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
	if f.assembled.Options.Record = flags.Changed("save-baseline"); !f.assembled.Options.Record {
		return nil
	}
	if len(f.assembled.Options.Targets) > 1 || f.assembled.Options.Shard.Count > 0 {
		return errors.New("--save-baseline records one target, and all its shards at once")
	}
	if info, err := os.Stat(f.baselineFile); f.baselineFile == "" || err == nil && info.IsDir() || !exists(filepath.Dir(f.baselineFile)) {
		return fmt.Errorf("--save-baseline %q must name a file in a folder that exists", f.baselineFile)
	}
	return nil
}
