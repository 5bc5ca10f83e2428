// Package model loads a network that package arch has declared, and runs it on batches of sequences: tokens in, logits out.
//
// The logits' bits depend only on the weights, the tokens and the Mode. They do not depend on how the tokens were
// divided among calls, on what else is in a batch, on the number of threads, or on the back end.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// ErrBackend marks failures of the machine, such as a missing instruction set or too little memory.
// Every other error from Load, but for the context's own, is a fault in the checkpoint.
var ErrBackend = kernels.ErrBackend

// ErrTooLarge marks the cases of ErrBackend that LoadLayered may get around.
var ErrTooLarge = errors.New("the model does not fit")

// ErrClosed is the error of a pass after Close.
var ErrClosed = errors.New("the model is closed")

type tooLarge struct{ error }

func (t tooLarge) Unwrap() []error { return []error{t.error, ErrTooLarge} }

// Options configures Load.
type Options struct {
	// Open starts the back end. If it is nil, the CPU's is used, with the next two options.
	Open func() (kernels.Backend, error)
	// Threads is the number of threads that compute; 0 means one per available core.
	Threads int
	// InstructionSet is "portable", "avx2", "avx512" or "neon". If empty, INFERDIFF_CPU decides, or else the fastest is used.
	InstructionSet string
	// CacheTokens, if set, makes Load refuse a back end that could not also hold the keys and values of so many tokens
	// without swapping.
	CacheTokens int
	// HeldBytes, if set, is the most weights that LoadLayered holds at a time.
	HeldBytes int64
	// Head makes Load read the MTP head too, and refuse a model that has none.
	Head bool
	// Progress, if set, is told how many bytes of weights have been loaded.
	Progress func(done, total int64)
}

// Model is a loaded model. Its methods may be called from any goroutine; calls of Forward take turns.
type Model struct {
	network *nn.Network
	backend kernels.Backend
	pages   *state.Pool
	head    *Model // may be nil

	mutex      *sync.Mutex     // guards what follows, and the back end's operations
	workspace  *pass.Workspace // nil once closed
	logits     kernels.Buffer
	hostLogits []float32
	variants   map[Mode]pass.Variant
	quantized  quantized
	lateHead   lateHead
}

// Load reads a model's weights into memory, after which the checkpoint may be closed. It refuses, by name, any
// setting or tensor that it does not understand, and weights that are not finite.
func Load(ctx context.Context, source *checkpoint.Checkpoint, options Options) (*Model, error) {
	m, err := open(ctx, source, options)
	if err != nil {
		return nil, err
	}
	if err = m.fill(ctx, source, options); err == nil {
		err = m.fillHead(ctx, source, options)
	}
	if err != nil {
		if m.backend.Close(); errors.Is(err, ErrBackend) {
			err = tooLarge{err}
		}
		return nil, fmt.Errorf("loading weights: %w", err)
	}
	m.pages = state.NewPool(m.backend, m.network.Layout.State)
	return m, nil
}

// open declares the network and starts the back end.
func open(ctx context.Context, source *checkpoint.Checkpoint, options Options) (*Model, error) {
	network, err := arch.Build(source)
	if err != nil {
		return nil, err
	}
	if err := network.Bind(ctx, source); err != nil {
		return nil, err
	}
	var head *nn.Network
	if options.Head {
		if head, err = network.Head(ctx); err != nil {
			return nil, err
		}
	}
	m := &Model{network: network, mutex: new(sync.Mutex), variants: map[Mode]pass.Variant{}, hostLogits: make([]float32, network.VocabSize)}
	if options.Open != nil {
		m.backend, err = options.Open()
	} else {
		m.backend, err = cpu.New(cpu.Options{Threads: options.Threads, InstructionSet: options.InstructionSet, SoloWork: soloWork(network.Slots)})
	}
	if head != nil {
		m.head = m.newHead(head)
	}
	return m, err
}

// fill puts the weights, and all that a pass needs, in the back end's memory.
func (m *Model) fill(ctx context.Context, source *checkpoint.Checkpoint, options Options) (err error) {
	batchRows := m.BatchRows()
	_, logitsRows := passRows(m.backend)
	if tokens := min(options.CacheTokens, m.network.ContextLength); tokens > 0 {
		rowBytes, _ := m.network.Layout.RowBytes()
		needed := int64(batchRows)*rowBytes + 4*int64(logitsRows)*int64(m.network.VocabSize) + m.network.Layout.State.Bytes(tokens)
		for _, s := range m.network.Slots {
			needed += heldBytes(s, s.Rows, nil)
		}
		if room := m.backend.Room(); needed > room {
			what := fmt.Sprintf("the keys and values of %d tokens and the weights", tokens)
			return cmp.Or(m.backend.CheckRoom(what, needed), fmt.Errorf("%w: %s would have to be swapped out", ErrBackend, what))
		}
	}
	if err := loadTensors(ctx, source, m.backend, m.network.Slots, options.Progress); err != nil {
		return err
	}
	if m.workspace, err = m.network.Layout.Allocate(m.backend, batchRows); err != nil {
		return err
	}
	m.logits, err = m.backend.NewBuffer(logitsRows, m.network.VocabSize)
	return err
}

// soloWork keeps a tiny model's small operations on one thread. Its weights stay in the processor's cache, so such an
// operation is over sooner than another thread can join in. Larger models wait for memory, where every thread helps.
func soloWork(slots []nn.Slot) int {
	const tinyModelBytes, multiplyAdds = 16 << 20, 1 << 18
	if weightBytes(slots) > tinyModelBytes {
		return 0
	}
	return multiplyAdds
}

// Config returns the model's shape.
func (m *Model) Config() nn.Config { return m.network.Config }

// BatchRows returns the most tokens in one pass.
func (m *Model) BatchRows() int {
	batch, _ := passRows(m.backend)
	// An expert sees only its share of a pass, so a larger one keeps reading the weights cheap.
	const mostGrowth = 8
	return max(batch, BatchRows*min(m.network.Sparsity, mostGrowth))
}

// Backend describes the hardware in use, such as "cpu (avx2, 2 threads)".
func (m *Model) Backend() string { return m.backend.Name() }

// Close waits for a running Forward, and frees the weights and every sequence. Calling it again does nothing.
func (m *Model) Close() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.workspace != nil {
		for _, each := range []*Model{m, m.head, m.lateHead.Model} {
			if each != nil {
				each.workspace = nil
			}
		}
		m.backend.Close()
	}
}
