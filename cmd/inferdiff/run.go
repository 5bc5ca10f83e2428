package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/commands/setup"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

type runFlags struct {
	setup.Setup
	shard        scenarios.Shard
	resume       bool
	failFast     bool
	timeLimit    time.Duration
	baselineFile string
	reports      reportFiles
	// assembled is nil until the flags have been checked.
	assembled *setup.Run
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [TARGET...]",
		Short: "Run scenarios against servers and print the verdicts",
		Long: `Run scenarios against servers and print the verdicts.

A target is the URL of an OpenAI-compatible server, a name from inferdiff.yaml, or "engine" (the
default) for the bundled engine with its optimizations on. With --weights, the plain engine loads
the same model and is the reference. With no arguments, both run the canary, a tiny built-in model.
The target is sent the key in INFERDIFF_API_KEY, and --reference that in INFERDIFF_REFERENCE_API_KEY.
Several targets each name their own variable, as api_key_env in inferdiff.yaml.

Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 inconclusive or nothing tested, 4 could not run.`,
		Example: `  inferdiff run
  inferdiff run http://127.0.0.1:8080 --weights model.gguf
  inferdiff run llama ollama --config ci/inferdiff.yaml
  inferdiff run localhost:11434 --model smol --filter eos-overrun
  inferdiff run http://127.0.0.1:8000 --scenarios my-scenarios/`,
		RunE: f.run,
	}
	f.register(cmd.Flags())
	f.reports.register(cmd.Flags())
	registerShard(cmd.Flags(), &f.shard)
	cmd.Flags().BoolVar(&f.resume, "resume", false, "finish the run in --out, or the latest one, which the same command began; a finished one runs again")
	cmd.Flags().BoolVar(&f.failFast, "fail-fast", false, "stop at the first failure that fails the run")
	cmd.Flags().DurationVar(&f.timeLimit, "time-limit", 0, "give the cases this long, each scenario in turn; a run that leaves any out does not pass")
	cmd.Flags().StringVar(&f.baselineFile, "save-baseline", "", "write a `file` for later runs to take as --reference")
	cmd.Flags().Bool(gitBisectFlag, false, "exit as 'git bisect run' expects: 0 good, 1 bad, 125 untestable")
	return cmd
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.Weights, "weights", "", "what the reference engine loads: a `path` to a GGUF file or safetensors folder, a hub id, canary, canary-hybrid or puppet")
	flags.StringVar(&f.Reference, "reference", "", "a `server` to trust, by URL or name, or a baseline or run folder to compare with")
	flags.BoolVar(&f.Together, "together", false, "run a launched reference beside a launched target, and not before it")
	flags.StringVar(&f.Files, "files", "", "the `path` or hub id of the model that the server loaded, for its chat format and to check any weights there for damage (default --weights)")
	flags.StringVar(&f.Against, "against", "", againstUsage)
	flags.StringVar(&f.Model, "model", "", "the model `name` to send, for a server that has several")
	flags.StringVar(&f.API, "api", "", "send the targets' requests through this `API`: chat, responses or messages (default chat)")
	registerConfig(flags, &f.Config)
	flags.StringArrayVar(&f.Header, "header", nil, "send the targets this `header`, such as 'X-Key: ${KEY}', whose variable inferdiff reads itself (repeatable)")
	registerSelection(flags, &f.Selection)
	flags.StringVar(&f.KnownFailing, "known-failing", "", "a `file` that lists failures which do not fail the run")
	flags.Uint64Var(&f.Seed, "seed", 1, "the `number` that all random values come from")
	flags.IntVar(&f.MaxPromptTokens, "max-prompt-tokens", 0, "skip cases with a prompt of more than `N` tokens")
	flags.StringSliceVar(&f.Require, "require", nil, "fail, rather than skip, for lack of this `feature`: "+strings.Join(setup.FeatureNames(), ", "))
	flags.StringArrayVar(&f.Declare, "declare", nil, "a `KEY=VALUE` of inferdiff.yaml that describes the targets, such as unsupported=tools, kv_cache=q4_0 or context_length=4096")
	flags.StringVar(&f.Control, "control", "", "the `rounding` that a healthy server is allowed: int8, bf16 or activations (default by the format of the weights)")
	flags.DurationVar(&f.Timeout, "timeout", 0, "give up on a request after this long with no reply to it or to another (default 15m)")
	flags.IntVar(&f.Parallel, "parallel", 0, fmt.Sprintf("have at most `N` requests in flight, or as many as save time (default %d)", runner.DefaultParallel))
	flags.DurationVar(&f.Budget.Duration, "duration", 0, "end a soak after this long (default 10m, unless --requests is given)")
	flags.IntVar(&f.Budget.Requests, "requests", 0, "end a soak after `N` requests")
	flags.BoolVar(&f.Budget.EveryRequest, "every-request", false, "send all of a file of requests, even once its verdict is settled")
	flags.IntVar(&f.Threads, "threads", 0, "the bundled engine uses `N` threads (default one for each core)")
	registerDevice(flags, &f.Device)
	flags.StringVar(&f.Out, "out", "", "the run `folder` (default a new one in inferdiff-runs)")
}

func (f *runFlags) run(cmd *cobra.Command, targets []string) error {
	demonstration := len(targets) == 0 && cmd.Flags().NFlag() == 0
	if len(targets) == 0 {
		targets = []string{config.Engine}
	}
	if err := f.complete(cmd.Flags(), targets); err != nil {
		return badInput(err)
	}
	if err := f.checkOutputs(cmd.Flags()); err != nil {
		return badInput(err)
	}
	f.assembled.Options.Parallel = cmp.Or(f.Parallel, runner.DefaultParallel)
	reporter := progress.New(cmd.ErrOrStderr())
	var outcome *runner.Outcome
	err := withEngines(cmd.Context(), f.assembled, reporter, func() (err error) {
		if outcome, err = runner.Run(cmd.Context(), f.assembled.Options); err == nil && f.assembled.Options.Record {
			err = f.saveBaseline(outcome, reporter)
		}
		return err
	})
	reporter.Close()
	if err = conclude(cmd, outcome, err, f.reports); err == nil && demonstration {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), nextSteps, printable.Line(shellescape.QuoteCommand(programWords())))
	}
	if bisecting, _ := cmd.Flags().GetBool(gitBisectFlag); bisecting && err == nil {
		return checkExercised(outcome)
	}
	return err
}

const nextSteps = `
That was the bundled engine. To test a real server, give its URL and the model that it loaded:
  %[1]s run http://127.0.0.1:8080 --weights model.gguf
To test its tool calls and long prompts without a large model, have it serve the canary:
  %[1]s canary export canary-model
  llama-server --model canary-model/canary.gguf --jinja
  %[1]s run http://127.0.0.1:8080 --weights canary
`

// complete checks the flags and fills in the options, so that mistakes show before any model is loaded.
func (f *runFlags) complete(flags *pflag.FlagSet, targets []string) error {
	if err := f.begin(flags, targets...); err != nil {
		return err
	}
	if err := f.assembled.AddTargets(targets); err != nil {
		return err
	}
	o := &f.assembled.Options
	if o.Shard, o.Resume, o.TimeLimit = f.shard, f.resume, f.timeLimit; flags.Changed("time-limit") && f.timeLimit <= 0 {
		return errors.New("--time-limit must be above 0")
	}
	if f.failFast {
		o.StopAt = reports.Fails
	}
	if err := cmp.Or(f.addReference(flags), f.checkBaselineFile(flags)); err != nil {
		return err
	}
	if o.Resume && o.Dir == "" {
		var err error
		if o.Dir, err = filepath.EvalSymlinks(filepath.Join(store.DefaultParent, "latest")); err != nil {
			return errors.New("there is no latest run to resume; name its folder with --out")
		}
	}
	return o.Check()
}

// begin is the part of complete that chooses the cases.
func (f *runFlags) begin(flags *pflag.FlagSet, targets ...string) (err error) {
	switch {
	case flags.Changed("duration") && f.Budget.Duration <= 0, flags.Changed("requests") && f.Budget.Requests <= 0:
		return errors.New("--duration and --requests must be above 0")
	case flags.Changed("parallel") && (f.Parallel < 1 || f.Parallel > 1024):
		return errors.New("--parallel must be from 1 to 1024")
	case f.Suite == "" && len(f.Scenarios) == 0:
		return errors.New("--suite is empty")
	case flags.Changed("files") && f.Files == "", flags.Changed("against") && f.Against == "":
		return errors.New("--files and --against cannot be empty")
	}
	if err := cmp.Or(checkNotEmpty(flags, "weights", "reference", "config", "known-failing"), checkDevice(f.Device)); err != nil {
		return err
	}
	if f.assembled, err = f.given(flags).Begin(targets...); err == nil {
		f.assembled.Options.Version = version()
	}
	return err
}

// given is the set-up less the default suite.
func (f *runFlags) given(flags *pflag.FlagSet) setup.Setup {
	given := f.Setup
	given.Selection = givenSelection(flags, f.Selection)
	return given
}

// checkNotEmpty catches a shell variable that is not set, which would pass for a flag that is not given.
func checkNotEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
