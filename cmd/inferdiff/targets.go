package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/table"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

var engineDeclares = history.Declared{BitDeterministic: true}

func registerConfig(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "config", "", "the `file` that names targets (default "+config.Name+" in the current folder)")
}

// addTargets turns the command line's words into targets. A file that merely lies in the folder is
// read only for a word that could be one of its names.
func (f *runFlags) addTargets(flags *pflag.FlagSet, words []string) (err error) {
	var file *config.File
	if flags.Changed("config") {
		if f.config == "" {
			return errors.New("--config is empty")
		}
		if file, err = config.Load(f.config); err != nil {
			return err
		}
		config.Trust(f.config)
	}
	for _, word := range words {
		var named *config.Target
		if word != config.Engine && config.CouldBeName(word) {
			if file == nil {
				if file, err = config.Load(""); err != nil {
					return err
				}
			}
			if named, err = file.Lookup(word); err != nil {
				return err
			}
		}
		switch {
		case word == config.Engine:
			weights := cmp.Or(f.weights, canary.Name)
			start := engineStarter(optimized(engine.Options{Weights: weights, Threads: f.threads, Device: f.device}))
			f.add(runner.Target{Name: word, Start: start, Declared: engineDeclares}, weights)
		case named == nil:
			f.add(runner.Target{URL: word}, f.weights)
		default:
			if err := f.addNamed(named); err != nil {
				return err
			}
		}
	}
	for i := range f.options.Targets {
		target := &f.options.Targets[i]
		for _, word := range f.declared {
			if target.Declared, err = config.Declare(target.Declared, word); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *runFlags) add(target runner.Target, weights string) {
	f.options.Targets, f.weightsOf = append(f.options.Targets, target), append(f.weightsOf, weights)
}

func (f *runFlags) addNamed(named *config.Target) (err error) {
	if err := named.CheckPaths(); err != nil {
		return err
	}
	weights := f.weights
	if weights == "" {
		if weights, err = named.Weights(); err != nil {
			return err
		}
	}
	target := runner.Target{Name: named.Name, URL: named.URL, Model: named.Model, KeyVariable: named.KeyVariable, Declared: named.Declared}
	if named.Launch != nil {
		target.Start = commandStarter(*named.Launch)
	}
	f.add(target, weights)
	if named.KnownFailing == "" {
		return nil
	}
	list, err := scenarios.LoadKnownFailing(named.KnownFailing, f.options.Cases, oracles.Checks())
	for _, known := range list {
		if known.Target = cmp.Or(known.Target, named.Name); known.Target == named.Name {
			f.options.KnownFailing = append(f.options.KnownFailing, known)
		}
	}
	return err
}

func commandStarter(command launch.Command) runner.Starter {
	return func(ctx context.Context, log io.Writer) (runner.Server, error) {
		digest := command.Digest()
		server, err := command.Start(ctx, log)
		if err != nil {
			return runner.Server{}, err
		}
		return runner.Server{URL: server.URL(), Stop: server.Stop, Ended: server.Ended, Digest: digest}, nil
	}
}

func listTargets(cmd *cobra.Command, path string) error {
	file, err := config.Load(path)
	if err != nil {
		return badInput(err)
	}
	rows := [][]string{{config.Engine, canary.Name, engineDeclares.String(), "the bundled engine"}}
	for _, target := range file.Targets {
		rows = append(rows, []string{target.Name, printable.Line(target.WrittenWeights()), target.Declared.String(), printable.Line(target.Server)})
	}
	out := cmd.OutOrStdout()
	return table.Write(out, styleOf(cmd, out).Width, []string{"target", "weights", "declared", "server"}, rows)
}
