package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// EngineDeclares is what holds of the bundled engine as a target.
var EngineDeclares = history.Declared{BitDeterministic: true}

// MovedToCPU goes before the error with which a GPU failed the engine.
const MovedToCPU = "the engine carries on on the CPU, whose results are the same, as the GPU failed it: "

// AddTargets turns the command line's words into targets. A file that merely lies in the folder is
// read only for a word that could be one of its names.
func (r *Run) AddTargets(words []string) (err error) {
	var file *config.File
	if r.setup.Config != "" {
		if file, err = config.Load(r.setup.Config); err != nil {
			return err
		}
		config.Trust(r.setup.Config)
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
			weights := cmp.Or(r.setup.Weights, canary.Name)
			start := engineStarter(optimized(engine.Options{Weights: weights, Threads: r.setup.Threads, Device: r.setup.Device}))
			err = r.add(runner.Target{Name: word, Start: start, Declared: EngineDeclares, InProcess: true}, weights)
		case named == nil:
			err = r.Add(runner.Target{URL: word})
		default:
			err = r.addNamed(named)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Add adds a target with the set-up's weights and declared properties.
func (r *Run) Add(target runner.Target) error { return r.add(target, r.setup.Weights) }

func (r *Run) add(target runner.Target, weights string) (err error) {
	target.API = cmp.Or(r.setup.API, target.API)
	for _, word := range r.setup.Declare {
		if target.Declared, err = config.Declare(target.Declared, word); err != nil {
			return err
		}
	}
	target.Headers = slices.Concat(target.Headers, r.setup.Header)
	r.Options.Targets, r.weightsOf = append(r.Options.Targets, target), append(r.weightsOf, weights)
	return nil
}

func (r *Run) addNamed(named *config.Target) (err error) {
	if err := named.CheckPaths(); err != nil {
		return err
	}
	weights := r.setup.Weights
	if weights == "" {
		if weights, err = named.Weights(); err != nil {
			return err
		}
	}
	target := runner.Target{Name: named.Name, URL: named.URL, Model: named.Model, API: named.API, KeyVariable: named.KeyVariable, Declared: named.Declared}
	if target.Headers = named.Headers; named.Launch != nil {
		command := *named.Launch
		// The server may log the headers that it is sent.
		for _, line := range slices.Concat(named.Headers, r.setup.Header) {
			command.Secrets = slices.Concat(command.Secrets, secret.Header(line).SecretsOfTarget())
		}
		for _, c := range r.Options.Cases {
			for _, header := range c.Headers() {
				command.Secrets = append(command.Secrets, header.SecretsOfStep()...)
			}
		}
		target.Start = commandStarter(command)
	}
	if err := r.add(target, weights); err != nil || named.KnownFailing == "" {
		return err
	}
	list, err := scenarios.LoadKnownFailing(named.KnownFailing, r.Options.Cases, oracles.Checks())
	for _, known := range list {
		if known.Target = cmp.Or(known.Target, named.Name); known.Target == named.Name {
			r.Options.KnownFailing = append(r.Options.KnownFailing, known)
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

// engineStarter runs the bundled engine as a target. That is a second copy, which shares no state with its judge.
func engineStarter(options engine.Options) runner.Starter {
	return func(ctx context.Context, log io.Writer) (runner.Server, error) {
		options.MovedToCPU = func(cause error) { _, _ = fmt.Fprintln(log, MovedToCPU+cause.Error()) }
		server, err := engine.Start(ctx, options)
		if err != nil {
			return runner.Server{}, err
		}
		if layered, why := server.OnlyScores(); layered {
			return runner.Server{}, errors.Join(fmt.Errorf("the engine can be a target only if the model fits the memory: %w", why), server.Close())
		}
		return runner.Server{URL: server.URL(), Stop: server.Close}, nil
	}
}

// optimized turns on what makes the engine faster and must change no reply.
func optimized(options engine.Options) engine.Options {
	options.NGram = true
	options.Draft = map[string]string{canary.Name: canary.Name, canary.HybridName: engine.DraftMTP}[options.Weights]
	return options
}
