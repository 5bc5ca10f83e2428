package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
)

const megabyte = 1e6

// memory is the engine's peak resident size and what it is held against, in bytes.
type memory struct {
	tokens               int
	peak, weights, cache int64
}

func (m memory) limit() float64 { return weightsAllowance*float64(m.weights) + float64(m.cache) }

func (m memory) String() string {
	return fmt.Sprintf("Peak memory for scoring %d tokens: %.1f MB; the limit is %.1f MB (%g x %.1f MB of weights + %.1f MB of KV cache)",
		m.tokens, float64(m.peak)/megabyte, m.limit()/megabyte, weightsAllowance, float64(m.weights)/megabyte, float64(m.cache)/megabyte)
}

// measureMemory has a new engine score a text, which needs the logits at every position.
func measureMemory(ctx context.Context, o options, m model) (_ memory, err error) {
	server, err := servers.Engine{Program: o.inferdiff, Weights: m.path, Threads: o.threads}.Start(ctx)
	if err != nil {
		return memory{}, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	if err := score(ctx, server.URL(), 0, o.memoryTokens, map[string]any{"top": 1}); err != nil {
		return memory{}, server.Explain(fmt.Errorf("scoring %d tokens: %w", o.memoryTokens, err))
	}
	peak, err := peakResidentBytes(server.PID())
	return memory{tokens: o.memoryTokens, peak: peak, weights: m.weightBytes, cache: m.cacheBytesPerToken * int64(o.memoryTokens)}, err
}

// peakResidentBytes counts mapped files too, so mapping the weights hides nothing.
func peakResidentBytes(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, fmt.Errorf("measuring memory needs Linux: %w", err)
	}
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscanf(value, "%d kB", &kibibytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM of process %d: %w", pid, err)
	}
	return kibibytes << 10, nil
}
