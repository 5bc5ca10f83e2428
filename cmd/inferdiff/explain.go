package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/explain"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

type explainFlags struct {
	engine  engine.Options
	filters []string
	json    bool
	// servers are the engines that have been started, by their weights.
	servers map[string]*engine.Server
}

func newExplainCommand() *cobra.Command {
	f := explainFlags{servers: map[string]*engine.Server{}}
	cmd := &cobra.Command{
		Use:   "explain RUN",
		Short: "Name the likely cause of each failure of a run",
		Long: `Name the likely cause of each failure of a run.

It names the stage of the server, and replays the failing replies on the bundled engine under one
hypothesis after another, such as another RoPE base, a penalty or a lost system prompt. It needs only
the run folder and the weights, and asks nothing of the server.

Exit codes: 0 every failure has a stage, or there is none; 2 bad usage or input; 3 a stage is unknown; 4 could not run.`,
		Example: "  inferdiff explain inferdiff-runs/latest\n  inferdiff explain nightly-run --weights model.gguf --filter fidelity",
		Args:    cobra.ExactArgs(1),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.engine.Weights, "weights", "", "the `path` of the weights that the server loaded (default the run's)")
	flags.StringArrayVar(&f.filters, "filter", nil, "only scenarios or cases that match this `glob` (repeatable)")
	flags.BoolVar(&f.json, "json", false, "print a JSON list, with an entry for each failing case")
	flags.IntVar(&f.engine.Threads, "threads", 0, "the bundled engine uses `N` threads (default one for each core)")
	registerDevice(flags, &f.engine.Device)
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) (err error) {
	stored, err := judge.Stored(args[0])
	if err != nil {
		return badInput(err)
	}
	wanted, err := failuresOf(stored, f.filters)
	if err := errors.Join(err, checkDevice(f.engine.Device)); err != nil {
		return badInput(err)
	}
	reporter := progress.New(cmd.ErrOrStderr())
	causes, err := explain.Run(cmd.Context(), explain.Options{
		Dir: args[0], Wanted: wanted.has, Status: reporter.Status,
		Engine: func(c *history.Case) (string, error) { return f.engineFor(cmd.Context(), c, reporter) },
	})
	reporter.Close()
	for _, server := range f.servers {
		err = errors.Join(err, server.Close())
	}
	switch out := cmd.OutOrStdout(); {
	case f.json:
		err = errors.Join(err, json.NewEncoder(out).Encode(append([]explain.Cause{}, causes...)))
	case len(causes) == 0 && err == nil:
		_, err = fmt.Fprintln(out, "no case failed, so there is nothing to explain")
	default:
		err = errors.Join(err, explain.Write(out, causes))
	}
	if err == nil && slices.ContainsFunc(causes, func(c explain.Cause) bool { return c.Stage == explain.Unknown }) {
		return &exitError{code: exitInconclusive}
	}
	return err
}

// engineFor starts the engine on a case's weights, if it has any.
func (f *explainFlags) engineFor(ctx context.Context, c *history.Case, reporter *progress.Reporter) (string, error) {
	options, recorded := f.engine, c.Reference != nil && c.Reference.Server == nil
	if options.Weights == "" && recorded {
		if options.Weights = c.Reference.Path; !checkpoint.IsEmbedded(options.Weights) && !exists(options.Weights) {
			return "", badInput(fmt.Errorf("the run's weights, %s, are not here; pass their path as --weights", options.Weights))
		}
	}
	if options.Weights == "" {
		return "", nil
	}
	if f.servers[options.Weights] == nil {
		options.IsReference = true
		server, err := startEngine(ctx, options, reporter)
		if err != nil {
			return "", err
		}
		f.servers[options.Weights] = server
		// An export may stand for a built-in model in either format, but today's may not stand for an earlier one.
		builtIn := checkpoint.IsEmbedded(options.Weights)
		if recorded && len(c.Reference.Files) > 0 && (builtIn || !checkpoint.IsEmbedded(c.Reference.Path)) {
			err := checkSameWeights(ctx, options.Weights, c.Reference.Files, reporter)
			if err != nil && builtIn && options.Weights == c.Reference.Path {
				return "", fmt.Errorf("the run had an earlier inferdiff's %s; pass the folder that that one exported as --weights: %w", options.Weights, err)
			} else if err != nil {
				return "", err
			}
		}
	}
	return f.servers[options.Weights].URL(), nil
}

func checkSameWeights(ctx context.Context, path string, recorded []history.File, reporter *progress.Reporter) error {
	found, err := integrity.Inspect(ctx, path, integrity.InspectOptions{
		ModelOnly: true, Progress: func(done, total int64) { reporter.Bytes("checking the weights", done, total) },
	})
	if err != nil {
		return err
	}
	for _, file := range found.Files {
		if file.Weights && !slices.ContainsFunc(recorded, func(old history.File) bool { return old.SHA256 == file.SHA256 }) {
			return badInput(fmt.Errorf("%s has the SHA-256 %.12s…, so it is not what the run had (%s, %.12s…)", file.Name, file.SHA256, recorded[0].Name, recorded[0].SHA256))
		}
	}
	return nil
}
