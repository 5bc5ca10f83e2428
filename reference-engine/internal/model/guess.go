package model

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
)

// lateHead is the MTP head of a model that was loaded without it.
type lateHead struct {
	*Model
	err error
}

// HasHead reports whether the checkpoint, which must still be open, has an MTP head of a kind that can be run.
func (m *Model) HasHead() bool {
	_, err := m.network.DeclareHead()
	return err == nil
}

// Guess returns what the MTP head takes each of a reply's tokens to be, but for the first, when it has read those before
// it. The first call reads the head from the model's own checkpoint, so that it costs nothing until then.
func (m *Model) Guess(ctx context.Context, source *checkpoint.Checkpoint, prompt, reply []int32) ([]int32, error) {
	head, err := m.readHead(ctx, source)
	if err != nil || len(reply) < 2 {
		return nil, err
	}
	read, guessing := m.NewSequence(Mode{}), head.NewSequence(Mode{})
	defer read.Release()
	defer guessing.Release()

	// The head reads token i+1 with the model's state at token i, and guesses token i+2.
	tokens := slices.Concat(prompt, reply)
	var guesses []int32
	for some := range slices.Chunk(tokens[:len(tokens)-2], m.BatchRows()) {
		start := read.Len()
		next := Input{
			Tokens: tokens[start+1:][:len(some)], LogitsFrom: min(max(len(prompt)-1-start, 0), len(some)),
			Visit: func(_ int, logits []float32) { guesses = append(guesses, sample.Best(logits, 1)[0]) },
		}
		keep := func(states [][]float32) { next.Previous = slices.Clone(states[start:]) }
		if err := m.Forward(ctx, Feed{read, Input{Tokens: some, LogitsFrom: len(some), States: keep}}); err != nil {
			return nil, err
		}
		if err := head.Forward(ctx, Feed{guessing, next}); err != nil {
			return nil, err
		}
	}
	return guesses, nil
}

// readHead tries only once, since the back end keeps what a failed attempt has given it.
func (m *Model) readHead(ctx context.Context, source *checkpoint.Checkpoint) (*Model, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch late := &m.lateHead; {
	case m.workspace == nil:
		return nil, ErrClosed
	case m.head != nil:
		return m.head, nil
	case late.Model == nil && late.err == nil:
		ctx = context.WithoutCancel(ctx)
		network, err := m.network.Head(ctx)
		if late.err = err; err == nil {
			late.Model = m.newHead(network)
			late.err = late.fill(ctx, source, Options{})
		}
	}
	return m.lateHead.Model, m.lateHead.err
}
