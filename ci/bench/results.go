package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
)

// results are what was measured on one file.
type results struct {
	model           model
	sides, versions []string
	comparisons     []comparison
	scoring         scoring
	memory          memory
}

func measureModel(ctx context.Context, o options, m model, status func(string)) (results, error) {
	r := results{model: m}
	if err := r.measureSpeeds(ctx, o, status); err != nil || m.folder || o.memoryTokens == 0 {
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
	for _, c := range contestants(o, r.model) {
		server, err := c.start(ctx)
		if err != nil {
			return err
		}
		running = append(running, server)
		s := c.side(server.URL(), server.Model())
		s.clock = o.clockFor(server.PID())
		sides, r.sides = append(sides, s), append(r.sides, s.name)
		r.versions = append(r.versions, s.name+" "+field(ctx, server.URL()+c.versionRoute, c.versionPath))
	}
	if r.model.folder {
		o.decodeTokens, o.scoringTokens = 0, 0
	}
	if r.comparisons, err = measure(ctx, o, sides, status); err != nil || o.scoringTokens == 0 {
		return err
	}
	status("scoring, with a control and without")
	r.scoring, err = measureScoring(ctx, o, r.model, running[engine].URL(), sides[engine].clock)
	return err
}

// contestant is how to start a side, and where it tells its version.
type contestant struct {
	start                     func(context.Context) (*servers.Server, error)
	side                      func(url, model string) side
	versionRoute, versionPath string
}

// contestants returns the engine, and the peers that were given and can load m.
func contestants(o options, m model) []contestant {
	all := []contestant{{servers.Engine{Program: o.inferdiff, Weights: m.path, Threads: o.threads}.Start, engineSide, "/inferdiff/model", "backend"}}
	if o.llama != "" && !m.folder {
		llama := servers.Llama{
			Program: o.llama, Weights: m.path, Threads: o.threads,
			ContextLength: o.longestTimed() + 1, Flags: []string{"--parallel", "1", "--cache-ram", "0"},
		}
		all = append(all, contestant{llama.Start, llamaSide, "/props", "build_info"})
	}
	if o.ollama != "" && !m.folder {
		ollama := servers.Ollama{
			Program: o.ollama, Weights: m.path, Threads: o.threads,
			ContextLength: o.longestTimed() + 1, Parameters: map[string]string{"repeat_penalty": "1"},
		}
		all = append(all, contestant{ollama.Start, ollamaSide, "/api/version", "version"})
	}
	if o.python != "" {
		pytorch := servers.PyTorch{Python: o.python, Script: "tools/bench_pytorch.py", Weights: m.path, Threads: o.threads}
		all = append(all, contestant{pytorch.Start, pytorchSide, "", "version"})
	}
	return all
}
