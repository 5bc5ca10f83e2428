// Package model runs Llama, Qwen2 and Qwen3 transformers: tokens in, logits out.
//
// The logits' bits depend only on the weights, the tokens and the Mode. They do not depend on how the tokens were
// divided among calls, on what else is in a batch, on the number of threads, or on the back end.
package model

import (
	"context"
	"fmt"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kvcache"
)

// ErrBackend marks failures of the machine, such as a missing instruction set or too little memory.
// Every other error from Load, but for the context's own, is a fault in the checkpoint.
var ErrBackend = kernels.ErrBackend

// Options configures Load.
type Options struct {
	// Open starts the back end. If it is nil, the CPU's is used, with the next two options.
	Open func() (kernels.Backend, error)
	// Threads is the number of threads that compute; 0 means one per available core.
	Threads int
	// InstructionSet is "portable", "avx2", "avx512" or "neon". If empty, INFERDIFF_CPU decides, or else the fastest is used.
	InstructionSet string
	// CacheTokens, if set, refuses a back end that has no room left for the keys and values of so many tokens.
	CacheTokens int
	// Progress, if set, is told how many bytes of weights have been loaded.
	Progress func(done, total int64)
}

// Model is a loaded model. Its methods may be called from any goroutine; calls of Forward take turns.
type Model struct {
	config      Config
	backend     kernels.Backend
	weights     transformer
	slots       []slot
	pages       *kvcache.Pool
	frequencies []float32 // RoPE's radians per position, for each pair of elements in a head

	mutex     sync.Mutex // guards what follows, and the back end's operations
	workspace *workspace // nil once closed
	variants  map[Mode]*variant
	quantized quantized
}

// Load reads a model's weights into memory, after which the checkpoint may be closed. It refuses, by name, any
// setting or tensor that it does not understand, and weights that are not finite.
func Load(ctx context.Context, source *checkpoint.Checkpoint, options Options) (*Model, error) {
	config, err := ReadConfig(source)
	if err != nil {
		return nil, err
	}
	m := &Model{config: config, variants: map[Mode]*variant{}}
	slots := m.weights.slots(config, source.Format())
	if err := findTensors(ctx, source, config, slots); err != nil {
		return nil, err
	}
	if m.frequencies, err = ropeFrequencies(source, config); err != nil {
		return nil, err
	}

	if options.Open != nil {
		m.backend, err = options.Open()
	} else {
		m.backend, err = cpu.New(cpu.Options{Threads: options.Threads, InstructionSet: options.InstructionSet, SoloWork: soloWork(slots)})
	}
	if err != nil {
		return nil, err
	}
	if err = loadTensors(ctx, source, m.backend, slots, options.Progress); err == nil {
		m.workspace, err = newWorkspace(m.backend, config)
	}
	if tokens := min(options.CacheTokens, config.ContextLength); err == nil && tokens > 0 {
		const keyAndValue = 2 * 4 // bytes
		size := int64(tokens) * int64(config.Layers*config.KeyValueHeads*config.HeadSize) * keyAndValue
		err = m.backend.CheckRoom(fmt.Sprintf("the keys and values of %d tokens", tokens), size)
	}
	if err != nil {
		m.backend.Close()
		return nil, fmt.Errorf("loading weights: %w", err)
	}
	m.slots = slots
	m.pages = kvcache.NewPool(m.backend, kernels.PageShape{Layers: config.Layers, Heads: config.KeyValueHeads, HeadSize: config.HeadSize})
	if config.TiedOutput {
		m.weights.output.weights = m.weights.embedding
	}
	return m, nil
}

// soloWork keeps a tiny model's small operations on one thread. Its weights stay in the processor's cache, so such an
// operation is over sooner than another thread can join in. Larger models wait for memory, where every thread helps.
func soloWork(slots []slot) int {
	const tinyModelBytes, multiplyAdds = 16 << 20, 1 << 18
	if weightBytes(slots) > tinyModelBytes {
		return 0
	}
	return multiplyAdds
}

// Config returns the model's shape.
func (m *Model) Config() Config { return m.config }

// BatchRows returns the most tokens in one pass.
func (m *Model) BatchRows() int {
	batch, _ := passRows(m.backend)
	return batch
}

// Backend describes the hardware in use, such as "cpu (avx2, 2 threads)".
func (m *Model) Backend() string { return m.backend.Name() }

// Close waits for a running Forward, and frees the weights and every sequence. Calling it again does nothing.
func (m *Model) Close() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.workspace != nil {
		m.workspace = nil
		m.backend.Close()
	}
}
