package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

type runFlags struct {
	selection
	options                 runner.Options
	weights                 string
	files                   string
	against                 string
	threads                 int
	device                  string
	required, declared      []string
	known                   string
	config                  string
	reference, baselineFile string
	reports                 reportFiles
	// weightsOf has, for each target, what its reference loads, or "".
	weightsOf []string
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
	registerShard(cmd.Flags(), &f.options.Shard)
	cmd.Flags().BoolVar(&f.options.Resume, "resume", false, "finish the run in --out, or the latest one, which the same command began; a finished one runs again")
	cmd.Flags().StringVar(&f.baselineFile, "save-baseline", "", "write a `file` for later runs to take as --reference")
	cmd.Flags().Bool(gitBisectFlag, false, "exit as 'git bisect run' expects: 0 good, 1 bad, 125 untestable")
	return cmd
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.weights, "weights", "", "what the reference engine loads: a `path` to a GGUF file or safetensors folder, a hub id, or canary")
	flags.StringVar(&f.reference, "reference", "", "a `server` to trust, by URL or name, or a baseline or run folder to compare with")
	flags.BoolVar(&f.options.Together, "together", false, "run a launched reference beside a launched target, and not before it")
	flags.StringVar(&f.files, "files", "", "the `path` or hub id of the model that the server loaded, for its chat format and to check any weights there for damage (default --weights)")
	flags.StringVar(&f.against, "against", "", againstUsage)
	flags.StringVar(&f.options.Model, "model", "", "the model `name` to send, for a server that has several")
	registerConfig(flags, &f.config)
	f.selection.register(flags)
	flags.StringVar(&f.known, "known-failing", "", "a `file` that lists failures which do not fail the run")
	flags.Uint64Var(&f.options.Seed, "seed", 1, "the `number` that all random values come from")
	flags.IntVar(&f.options.MaxPromptTokens, "max-prompt-tokens", 0, "skip cases with a prompt of more than `N` tokens")
	flags.StringSliceVar(&f.required, "require", nil, "fail, rather than skip, for lack of this `feature`: "+strings.Join(featureNames(), ", "))
	flags.StringArrayVar(&f.declared, "declare", nil, "a `KEY=VALUE` of inferdiff.yaml that describes the targets, such as unsupported=tools, kv_cache=q4_0 or context_length=4096")
	flags.StringVar(&f.options.Control, "control", "", "the `rounding` that a healthy server is allowed: int8 or bf16 (default int8 for quantized weights, else bf16)")
	flags.DurationVar(&f.options.Timeout, "timeout", 0, "the longest that one request may take (default 15m)")
	flags.DurationVar(&f.options.Budget.Duration, "duration", 0, "end a soak after this long (default 10m, unless --requests is given)")
	flags.IntVar(&f.options.Budget.Requests, "requests", 0, "end a soak after `N` requests")
	flags.BoolVar(&f.options.Budget.EveryRequest, "every-request", false, "send all of a file of requests, even once its verdict is settled")
	flags.IntVar(&f.threads, "threads", 0, "the bundled engine uses `N` threads (default one for each core)")
	registerDevice(flags, &f.device)
	flags.StringVar(&f.options.Dir, "out", "", "the run `folder` (default a new one in inferdiff-runs)")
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
	reporter := progress.New(cmd.ErrOrStderr())
	var outcome *runner.Outcome
	err := f.withReferences(cmd.Context(), reporter, func() (err error) {
		if outcome, err = runner.Run(cmd.Context(), f.options); err == nil && f.options.Record {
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
	if err := f.completeCases(flags); err != nil {
		return err
	}
	if err := f.addTargets(flags, targets); err != nil {
		return err
	}
	f.options.Flags = flagsToRepeat(flags, func(name string) bool {
		return !slices.Contains(append([]string{gitBisectFlag, "save-baseline", "shard", "resume"}, fileFormats...), name)
	})
	if err := cmp.Or(f.addReference(flags), f.checkAgainst(), f.checkBaselineFile(flags)); err != nil {
		return err
	}
	if f.options.Resume && f.options.Dir == "" {
		var err error
		if f.options.Dir, err = filepath.EvalSymlinks(filepath.Join("inferdiff-runs", "latest")); err != nil {
			return errors.New("there is no latest run to resume; name its folder with --out")
		}
	}
	return f.options.Check()
}

// completeCases is the part of complete that does not depend on the targets.
func (f *runFlags) completeCases(flags *pflag.FlagSet) (err error) {
	switch {
	case f.options.MaxPromptTokens < 0 || f.threads < 0 || f.options.Timeout < 0:
		return errors.New("--max-prompt-tokens, --threads and --timeout cannot be negative")
	case flags.Changed("duration") && f.options.Budget.Duration <= 0, flags.Changed("requests") && f.options.Budget.Requests <= 0:
		return errors.New("--duration and --requests must be above 0")
	case flags.Changed("weights") && f.weights == "":
		return errors.New("--weights is empty")
	case flags.Changed("files") && f.files == "", flags.Changed("against") && f.against == "":
		return errors.New("--files and --against cannot be empty")
	case !slices.Contains([]string{"", "int8", "bf16"}, f.options.Control):
		return fmt.Errorf("unknown --control %q; expected int8 or bf16", f.options.Control)
	}
	if err := checkDevice(f.device); err != nil {
		return err
	}
	for _, name := range f.required {
		if !slices.Contains(featureNames(), name) {
			return fmt.Errorf("unknown feature %q for --require%s", name, strictyaml.Suggest(name, featureNames()))
		}
		f.options.Required = append(f.options.Required, history.Feature(name))
	}
	f.options.Version = version()
	if f.options.Cases, err = f.cases(flags); err != nil {
		return err
	}
	if f.options.Budget != (runner.Budget{}) && !slices.ContainsFunc(f.options.Cases, func(c scenarios.Case) bool { return c.Soak }) {
		return errors.New("--duration, --requests and --every-request are for a soak or a file of requests, and this run has none; add --suite soak")
	}
	if flags.Changed("known-failing") {
		f.options.KnownFailing, err = scenarios.LoadKnownFailing(f.known, f.options.Cases, oracles.Checks())
	}
	return err
}

func (f *runFlags) checkAgainst() error {
	if distinct := slices.Compact(slices.Clone(f.weightsOf)); f.against != "" && f.files == "" && (len(distinct) > 1 || distinct[0] == "") {
		return errors.New("--against needs one set of files to compare; pass --weights or --files")
	}
	return nil
}

// withReferences starts one reference for each set of weights, and has them in the options for as long as use takes.
func (f *runFlags) withReferences(ctx context.Context, reporter *progress.Reporter, use func() error) (err error) {
	urls := map[string]string{"": ""}
	for i, weights := range f.weightsOf {
		target := &f.options.Targets[i]
		target.Files, target.Against = f.files, f.against
		if _, started := urls[weights]; !started {
			server, startErr := startEngine(ctx, engine.Options{Weights: weights, Threads: f.threads, Device: f.device}, reporter)
			switch {
			case startErr == nil:
			// Another server may well load what the engine refuses, and the run is there to show what comes of that.
			case errors.Is(startErr, checkpoint.ErrDamaged) && target.Name != config.Engine && (f.files == "" || f.files == weights):
				target.Files, target.ReferenceRefusal = weights, startErr
				continue
			case errors.Is(startErr, engine.ErrBadWeights) && !errors.Is(startErr, checkpoint.ErrDamaged) && exists(weights):
				return fmt.Errorf("%w; --files in place of --weights checks them for damage, with no reference", startErr)
			default:
				return startErr
			}
			defer func() { err = errors.Join(err, server.Close()) }()
			urls[weights] = server.URL()
		}
		target.ReferenceURL = urls[weights]
	}
	if len(slices.Compact(slices.Clone(f.weightsOf))) == 1 {
		f.options.ReferenceURL = urls[f.weightsOf[0]]
	}
	f.options.Progress = reporter
	return use()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// flagsToRepeat returns the flags that were given, less those that a repeat of one case sets anew.
func flagsToRepeat(flags *pflag.FlagSet, wanted func(name string) bool) []string {
	words := []string{}
	flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains([]string{"filter", "skip", "seed", "out"}, flag.Name) || !wanted(flag.Name) {
			return
		}
		// A switch takes no word after it.
		if flag.NoOptDefVal != "" {
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			// The words are stored and printed, so a password in a server's URL must not be among them.
			if flag.Name == "reference" && strings.ContainsAny(value, "@?") && !isRecording(value) {
				value, _ = client.PublicURL(value) // A bad URL is refused before anything is stored.
			}
			words = append(words, "--"+flag.Name, value)
		}
	})
	return words
}

func featureNames() []string {
	var names []string
	for _, feature := range history.Features() {
		names = append(names, string(feature))
	}
	return names
}
