package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/reduce"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
)

type reduceFlags struct {
	runFlags
	reduction   reduce.Options
	out, oracle string
	chosen      []string
}

func newReduceCommand() *cobra.Command {
	var f reduceFlags
	cmd := &cobra.Command{
		Use:   "reduce RUN [TARGET]",
		Short: "Shrink a failure to a small scenario, a curl script and a bug report",
		Long: `Shrink a failure to a small scenario, a curl script and a bug report.

It takes the run's first failure, and drops requests, messages, tools, padding and settings for as long
as the same check fails and the reference passes. The target and the flags below default to the run's.
A target with a launch command is restarted for each trial, which damage that lasts needs.
INFERDIFF_API_KEY is sent only to a TARGET that is given here, and never to one from the run.

Exit codes: 0 written, 2 bad usage or input, 3 nothing fails or it does not fail again, 4 could not run.`,
		Example: "  inferdiff reduce inferdiff-runs/latest --out bug.yaml\n  inferdiff reduce nightly-run http://127.0.0.1:8080 --filter tool-loss",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    f.run,
	}
	flags, ofRun := cmd.Flags(), pflag.NewFlagSet("run", pflag.ContinueOnError)
	f.register(ofRun)
	for _, name := range inherited {
		flags.AddFlag(ofRun.Lookup(name))
	}
	flags.StringVar(&f.out, "out", "reduced.yaml", "the scenario `file`; the script and the report go beside it")
	flags.StringArrayVar(&f.chosen, "filter", nil, "take the first failure among the cases that match this `glob` (repeatable)")
	flags.StringVar(&f.oracle, "oracle", "", "take the first failure of the check with this `name`")
	flags.IntVar(&f.reduction.Patience, "patience", 10, "give up if the case does not fail again in `N` trials")
	flags.IntVar(&f.reduction.Trials, "max-trials", 500, "stop shrinking after `N` trials")
	return cmd
}

func (f *reduceFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.complete(cmd.Flags(), args); err != nil {
		if _, coded := errors.AsType[*exitError](err); coded {
			return err
		}
		return badInput(err)
	}
	reporter := progress.New(cmd.ErrOrStderr())
	var reduction *reduce.Reduction
	err := withEngines(cmd.Context(), f.assembled, reporter, func() (err error) {
		f.reduction.Run = f.assembled.Options
		reduction, err = reduce.Run(cmd.Context(), f.reduction)
		return err
	})
	reporter.Close()
	if _, unreproduced := errors.AsType[reduce.Unreproduced](err); unreproduced {
		return &exitError{code: exitInconclusive, cause: err}
	}
	if _, mendable := errors.AsType[runner.InputError](err); mendable && reduction == nil {
		return badInput(err)
	}
	if reduction == nil {
		return err
	}
	return errors.Join(err, reduction.Save(cmd.OutOrStdout(), f.out, f.command()))
}

// command runs the reduced scenario, with no key for a server that only the stored run named.
func (f *reduceFlags) command() string {
	var withheld []string
	if target := f.assembled.Options.Targets[0]; target.Indirect && target.Start == nil {
		withheld = append(withheld, secret.TargetKey)
	}
	if server := f.assembled.Options.ReferenceServer; server != nil && server.Indirect && server.Start == nil {
		withheld = append(withheld, secret.ReferenceKey)
	}
	return shellescape.QuoteCommand(slices.Concat(
		secret.Withhold(withheld...), programWords(), []string{"run", f.targetWord(), "--scenarios", f.out}, f.assembled.Options.Flags))
}

func (f *reduceFlags) targetWord() string {
	target := f.assembled.Options.Targets[0]
	if target.Name != "" {
		return target.Name
	}
	url, _ := client.PublicURL(target.URL) // The trials have used it.
	return url
}

func (f *reduceFlags) complete(flags *pflag.FlagSet, args []string) error {
	if f.reduction.Patience < 1 || f.reduction.Trials < 1 {
		return errors.New("--patience and --max-trials must be above 0")
	}
	for _, path := range reduce.Files(f.out) {
		if _, err := os.Lstat(path); f.out == "" || err == nil || !exists(filepath.Dir(path)) {
			return fmt.Errorf("--out must name a new file in a folder that exists, and %q is not one", path)
		}
	}
	run, err := f.findFailure(args[0])
	if err != nil {
		return err
	}
	if err := f.inherit(flags, run, args[0], f.reduction.Failure.Result.Target, args[1:]); err != nil {
		return err
	}
	if f.assembled.Options.Baseline != nil {
		return errors.New("a baseline cannot judge the smaller requests; give --weights, or a server as --reference")
	}
	f.assembled.Options.Version, f.assembled.Options.KnownFailing = version(), nil
	return nil
}

func (f *reduceFlags) findFailure(dir string) (*history.Run, error) {
	stored, err := judge.Stored(dir)
	if err != nil {
		return nil, err
	}
	wanted, err := failuresOf(stored, f.chosen)
	if err != nil {
		return nil, err
	}
	failure := &f.reduction.Failure
	if _, err := judge.Review(dir, func(c *history.Case, results []oracles.Result) {
		for _, result := range results {
			// The verdict on the files is about the other checks' failures.
			chosen := result.Oracle == f.oracle || f.oracle == "" && !oracles.NeedsInspection(result.Oracle)
			// No request is to blame for a missing feature.
			if reported, found := wanted.find(result); failure.Case == nil && found && chosen && result.Lacks == "" {
				*failure = reduce.Failure{Case: c, Result: result, Repeat: reported.Repeat}
			}
		}
	}); err != nil {
		return nil, err
	}
	if failure.Case == nil {
		return nil, &exitError{code: exitInconclusive, cause: fmt.Errorf("%s has no such failure to reduce", dir)}
	}
	return stored.Run, nil
}
