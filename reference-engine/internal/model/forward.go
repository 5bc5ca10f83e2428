package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// BatchRows is the most tokens in one pass that every back end takes.
const BatchRows = 192

// passRows returns the most tokens in a pass, and how many rows of logits exist at a time. They bound its memory, and
// have no effect on its result. Both are multiples of the back end's row tile, and large enough that reading the
// weights takes little of the time. A GPU also needs a few tiles for each of its multiprocessors.
func passRows(backend kernels.Backend) (batch, logits int) {
	if _, is := backend.(kernels.Accelerator); is {
		return 2048, 512
	}
	return BatchRows, 24
}

// Root is the parent of the nodes that directly follow the tokens before their tree.
const Root = kernels.Root

// Input is tokens to add to a sequence.
type Input struct {
	Tokens []int32
	// Parents makes the last len(Parents) tokens a tree of alternatives. Each names an earlier one of them, or Root.
	// The sequence must afterwards be truncated, or reduced with KeepPath.
	Parents []int
	// Visit is called in order, for each index of Tokens from LogitsFrom on, with the logits of the token that follows.
	// That must include any tree. It may overwrite them, must not keep them, and must not call the model.
	LogitsFrom int
	Visit      func(index int, logits []float32)
	// Shortcut may be used in place of Visit, where that saves fetching the logits from a device. It may be nil.
	Shortcut *Shortcut
	// LastState is given what the output layer reads for the last token, whose logits must be wanted. It may be nil.
	LastState func(hidden []float32)
	// States is given the same for every token of the sequence and node of its tree, if the model has a Head or the
	// sequence has always run alone and asked. It may keep the states but not their list, and must change neither. It may be nil.
	States func(hidden [][]float32)
	// Previous has, for a Head, the state that comes before each of the tokens.
	Previous [][]float32
}

// Shortcut is for a caller that needs only a summary of each position's logits.
type Shortcut struct {
	Ask  func(index int) kernels.Question
	Take func(index int, summary kernels.Summary)
}

// Feed is one sequence's share of a batch.
type Feed struct {
	Sequence *Sequence
	Input
}

// Forward runs one pass over a batch of at most m.BatchRows() tokens, for different sequences of one Mode.
// If it fails, is cancelled or panics, the sequences are as they were before.
func (m *Model) Forward(ctx context.Context, feeds ...Feed) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.checkBatch(feeds); err != nil {
		return err
	}
	starts := make([]int, 0, len(feeds))
	defer func() {
		for i, start := range starts {
			feeds[i].Sequence.Truncate(start)
		}
	}()
	for _, feed := range feeds {
		starts = append(starts, feed.Sequence.Len())
		growth := state.Growth{Count: len(feed.Tokens), Split: feed.LogitsFrom, Parents: feed.Parents}
		if err := feed.Sequence.cache.Grow(growth); err != nil {
			return fmt.Errorf("growing the key-value cache: %w", err)
		}
	}
	m.pages.FreeSpare()
	if err := m.run(ctx, feeds, starts); err != nil {
		return err
	}
	starts = nil
	for _, feed := range feeds {
		if feed.Sequence.cache.Settle(); feed.States != nil {
			feed.States(feed.Sequence.states)
		}
	}
	return nil
}

func (m *Model) checkBatch(feeds []Feed) error {
	if m.workspace == nil {
		return ErrClosed
	}
	rows := 0
	for _, feed := range feeds {
		if feed.Sequence.model != m {
			return errors.New("the sequence belongs to another model")
		}
		if feed.Sequence.mode != feeds[0].Sequence.mode {
			return errors.New("the sequences of a batch differ in their mode")
		}
		span := kernels.Span{Position: feed.Sequence.Len(), Rows: len(feed.Tokens), Parents: feed.Parents}
		for index, token := range slices.Backward(feed.Tokens) {
			if total := span.PositionOf(index) + 1; total > m.network.ContextLength {
				return fmt.Errorf("%d tokens exceed the model's context length of %d", total, m.network.ContextLength)
			}
			if token < 0 || int(token) >= m.network.VocabSize {
				return fmt.Errorf("token %d, at index %d, is outside the vocabulary of %d", token, index, m.network.VocabSize)
			}
		}
		rows += len(feed.Tokens)
	}
	if rows == 0 || rows > m.BatchRows() {
		return fmt.Errorf("a batch has from 1 to %d tokens, not %d", m.BatchRows(), rows)
	}
	return nil
}

// run puts the rows whose logits nobody wants first, so that the last layer can leave them out.
func (m *Model) run(ctx context.Context, feeds []Feed, starts []int) error {
	variant, err := m.variantFor(feeds[0].Sequence.mode)
	if err != nil {
		return err
	}
	if variant.Quantized, err = m.quantizedTo(ctx, feeds[0].Sequence.mode.Weights); err != nil {
		return err
	}
	var chunks []pass.Chunk
	for i, feed := range feeds {
		if feed.LogitsFrom > 0 {
			chunks = append(chunks, pass.Chunk{Cache: feed.Sequence.cache, Position: starts[i], Tokens: feed.Tokens[:feed.LogitsFrom]})
		}
	}
	unwanted, keepsStates := len(chunks), m.head != nil || feeds[0].States != nil
	if keepsStates { // A head reads every token's final state.
		unwanted = 0
	}
	for i, feed := range feeds {
		if wanted := feed.Tokens[feed.LogitsFrom:]; len(wanted) > 0 {
			chunks = append(chunks, pass.Chunk{Cache: feed.Sequence.cache, Position: starts[i] + feed.LogitsFrom, Tokens: wanted, Parents: feed.Parents})
		}
	}
	p := m.workspace.Begin(variant, chunks, unwanted)
	if feeds[0].Previous != nil {
		m.uploadPrevious(p, feeds)
	}
	if err = m.network.Forward(ctx, p); err == nil && keepsStates {
		p, err = m.keepStates(p, feeds)
	}
	if err != nil {
		return err
	}
	return m.visitLogits(ctx, p, variant.Backend, feeds)
}
