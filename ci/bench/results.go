package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
)

// results are what was measured on one file.
type results struct {
	model       model
	versions    string
	comparisons []comparison
	memory      memory
}

func measureModel(ctx context.Context, o options, m model, status func(string)) (results, error) {
	r := results{model: m}
	if err := r.measureSpeeds(ctx, o, status); err != nil || m.folder {
		return r, err
	}
	status(fmt.Sprintf("scoring %d tokens", o.memoryTokens))
	var err error
	r.memory, err = measureMemory(ctx, o, m)
	return r, err
}

func (r *results) measureSpeeds(ctx context.Context, o options, status func(string)) (err error) {
	status("starting the servers")
	var running []*servers.Server
	defer func() {
		for _, server := range running {
			if err != nil {
				err = server.Explain(err)
			}
			err = errors.Join(err, server.Stop())
		}
	}()
	var sides []side
	var versions []string
	for index, start := range []func(context.Context) (*servers.Server, error){
		engine: servers.Engine{Program: o.inferdiff, Weights: r.model.path, Threads: o.threads}.Start,
		ollama: servers.Ollama{
			Program: o.ollama, Weights: r.model.path, Threads: o.threads,
			ContextLength: o.longestTimed() + 1, Parameters: map[string]string{"repeat_penalty": "1"},
		}.Start,
		pytorch: servers.PyTorch{Python: o.python, Script: "tools/bench_pytorch.py", Weights: r.model.path, Threads: o.threads}.Start,
	} {
		if index == ollama && r.model.folder {
			continue
		}
		server, err := start(ctx)
		if err != nil {
			return err
		}
		running = append(running, server)
		switch url := server.URL(); index {
		case engine:
			sides, versions = append(sides, engineSide(url)), append(versions, "inferdiff on "+field(ctx, url+"/inferdiff/model", "backend"))
		case ollama:
			sides, versions = append(sides, ollamaSide(url, server.Model())), append(versions, "Ollama "+field(ctx, url+"/api/version", "version"))
		case pytorch:
			sides, versions = append(sides, pytorchSide(url)), append(versions, "PyTorch "+field(ctx, url, "version"))
		}
	}
	if r.versions = strings.Join(versions, "; "); r.model.folder {
		o.decodeTokens = 0
	}
	r.comparisons, err = measure(ctx, o, sides, status)
	return err
}
