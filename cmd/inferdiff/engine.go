package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/internal/commands/setup"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

// startEngine starts the bundled engine, showing the progress of downloading and loading, and says where it computes.
func startEngine(ctx context.Context, options engine.Options, reporter *progress.Reporter) (*engine.Server, error) {
	options.Progress, options.Scoring = reporter.Bytes, reporter.Work
	options.MovedToCPU = func(cause error) { reporter.Println(setup.MovedToCPU + cause.Error()) }
	server, err := engine.Start(ctx, options)
	if errors.Is(err, engine.ErrBadWeights) {
		return nil, badInput(err)
	}
	if err != nil {
		return nil, err
	}
	name, passedOver := server.Device()
	for _, reason := range passedOver {
		reporter.Println("passed over a GPU: " + reason.Error())
	}
	if layered, why := server.OnlyScores(); layered {
		reporter.Println(fmt.Sprint("passed over holding the whole model: ", why))
		name += ", layer by layer, so it only scores"
	}
	reporter.Println("the engine is computing on " + name)
	return server, nil
}

// withEngines has the engines that are a run's references serve for as long as use takes.
func withEngines(ctx context.Context, run *setup.Run, reporter *progress.Reporter, use func() error) (err error) {
	var servers []*engine.Server
	err = run.StartEngines(ctx, func(options engine.Options) (string, error) {
		server, err := startEngine(ctx, options, reporter)
		if err != nil {
			return "", err
		}
		servers = append(servers, server)
		return server.URL(), nil
	})
	if run.Options.Progress = reporter; err == nil {
		err = use()
	}
	for _, server := range servers {
		err = errors.Join(err, server.Close())
	}
	return err
}
