package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/inferdiff/inferdiff/internal/text/progress"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/runner"
)

const movedToCPU = "the engine carries on on the CPU, whose results are the same, as the GPU failed it: "

// startEngine starts the bundled engine, showing the progress of downloading and loading, and says where it computes.
func startEngine(ctx context.Context, options engine.Options, reporter *progress.Reporter) (*engine.Server, error) {
	options.Progress = reporter.Bytes
	options.MovedToCPU = func(cause error) { reporter.Println(movedToCPU + cause.Error()) }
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
	reporter.Println("the engine is computing on " + name)
	return server, nil
}

// engineStarter runs the bundled engine as a target. That is a second copy, which shares no state with its judge.
func engineStarter(options engine.Options) runner.Starter {
	return func(ctx context.Context, log io.Writer) (runner.Server, error) {
		options.MovedToCPU = func(cause error) { _, _ = fmt.Fprintln(log, movedToCPU+cause.Error()) }
		server, err := engine.Start(ctx, options)
		if err != nil {
			return runner.Server{}, err
		}
		return runner.Server{URL: server.URL(), Stop: server.Close}, nil
	}
}

// optimized turns on what makes the engine faster and must change no reply.
func optimized(options engine.Options) engine.Options {
	options.NGram = true
	if options.Weights == canary.Name {
		options.Draft = canary.Name
	}
	return options
}
