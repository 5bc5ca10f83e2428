package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/commands/selftest"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

type selftestFlags struct {
	options                selftest.Options
	faults, setUps, levels []string
}

func newSelftestCommand() *cobra.Command {
	var f selftestFlags
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Show that the scenarios catch the engine's faults, and pass it when healthy",
		Long: `Show that the scenarios catch the engine's faults, and pass it when healthy.

Each fault is tried against its own scenario, up to the first case that fails: with the reference,
with logprobs only, and with text only. A healthy engine with every feature on then runs the core
and contract suites, and the hybrid canary a few cases with its MTP head. --full also tries faults
across the core scenarios, and every healthy set-up.

It exits with 1 on a miss or a false alarm, and keeps the run folder of each.`,
		Example: `  inferdiff selftest
  inferdiff selftest --fault stale-kv --seeds 20
  inferdiff selftest --full`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.options.Across, "full", false, "also try faults across the core scenarios, and every healthy set-up")
	flags.StringSliceVar(&f.faults, "fault", nil, "try only this fault, by `name`, or all (repeatable)")
	flags.StringSliceVar(&f.setUps, "healthy", nil, "try only this healthy set-up, by `name`, or all (repeatable)")
	flags.StringSliceVar(&f.levels, "evidence", []string{"all"}, "the `level` of evidence: reference, logprobs, text or all (repeatable)")
	flags.Uint64Var(&f.options.Seed, "seed", 1, "the `number` of the first seed")
	flags.IntVar(&f.options.Seeds, "seeds", 1, "make each trial with `N` seeds")
	flags.IntVar(&f.options.Workers, "threads", min(runtime.GOMAXPROCS(0), 8), "make `N` trials at once")
	registerDevice(flags, &f.options.Device)
	return cmd
}

func (f *selftestFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.complete(cmd.Flags().Changed); err != nil {
		return badInput(err)
	}
	reporter := progress.New(cmd.ErrOrStderr())
	f.options.Progress = reporter
	// Starting one engine shows which device the others will get.
	server, err := startEngine(cmd.Context(), engine.Options{Weights: canary.Name, Threads: 1, Device: f.options.Device}, reporter)
	if err == nil {
		err = server.Close()
	}
	if err != nil {
		reporter.Close()
		return err
	}
	trials, err := selftest.Run(cmd.Context(), f.options)
	reporter.Close()
	if err != nil && len(trials) == 0 {
		return err
	}
	out := cmd.OutOrStdout()
	if err := errors.Join(err, selftest.Write(out, styleOf(cmd, out).Width, trials, err == nil)); err != nil {
		return err
	}
	if slices.ContainsFunc(trials, func(t selftest.Trial) bool { return !t.AsExpected() }) {
		return &exitError{code: exitFail}
	}
	return nil
}

func (f *selftestFlags) complete(given func(flag string) bool) error {
	const mostSeeds = 10_000
	if f.options.Seeds < 1 || f.options.Seeds > mostSeeds || f.options.Workers < 1 {
		return fmt.Errorf("--seeds must be from 1 to %d, and --threads at least 1", mostSeeds)
	}
	for flag, names := range map[string][]string{"evidence": f.levels, "fault": f.faults, "healthy": f.setUps} {
		if len(names) == 0 && given(flag) {
			return fmt.Errorf("--%s is empty", flag)
		}
	}
	if len(f.faults)+len(f.setUps) == 0 {
		if f.faults, f.setUps = []string{"all"}, []string{"everything", "hybrid-mtp-short"}; f.options.Across {
			f.setUps = []string{"all"}
		}
	}
	var errs [3]error
	f.options.Faults, errs[0] = choose("fault", f.faults, engine.Faults(), func(fault engine.Fault) string { return fault.Name })
	f.options.SetUps, errs[1] = choose("set-up", f.setUps, selftest.SetUps(), func(setUp selftest.SetUp) string { return setUp.Name })
	f.options.Levels, errs[2] = choose("level of evidence", f.levels, selftest.Levels(), func(level selftest.Level) string { return string(level) })
	return errors.Join(append(errs[:], checkDevice(f.options.Device))...)
}

// choose returns the items that are named, or all of them for the name "all".
func choose[T any](what string, names []string, items []T, nameOf func(T) string) ([]T, error) {
	known := []string{"all"}
	for _, item := range items {
		known = append(known, nameOf(item))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown %s %.40q%s", what, name, strictyaml.Suggest(name, known))
		}
	}
	return slices.DeleteFunc(items, func(item T) bool { return !slices.Contains(names, "all") && !slices.Contains(names, nameOf(item)) }), nil
}
