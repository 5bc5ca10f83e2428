package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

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
	spans := make([]kernels.Span, 0, len(feeds))
	defer func() {
		for i, span := range spans {
			feeds[i].Sequence.Truncate(span.Position)
		}
	}()
	for _, feed := range feeds {
		span, err := feed.Sequence.cache.Extend(len(feed.Tokens))
		if err != nil {
			return fmt.Errorf("growing the key-value cache: %w", err)
		}
		span.Window, span.Parents = feed.Sequence.mode.Window, feed.Parents
		spans = append(spans, span)
	}
	if err := m.run(ctx, feeds, spans); err != nil {
		return err
	}
	spans = nil
	return nil
}

func (m *Model) checkBatch(feeds []Feed) error {
	if m.workspace == nil {
		return errors.New("the model is closed")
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
			if total := span.PositionOf(index) + 1; total > m.config.ContextLength {
				return fmt.Errorf("%d tokens exceed the model's context length of %d", total, m.config.ContextLength)
			}
			if token < 0 || int(token) >= m.config.VocabSize {
				return fmt.Errorf("token %d, at index %d, is outside the vocabulary of %d", token, index, m.config.VocabSize)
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
func (m *Model) run(ctx context.Context, feeds []Feed, spans []kernels.Span) error {
	v, err := m.variantFor(feeds[0].Sequence.mode)
	if err != nil {
		return err
	}
	quantized, err := m.quantizedTo(ctx, feeds[0].Sequence.mode.Weights)
	if err != nil {
		return err
	}
	w := m.workspace
	p := &pass{variant: v, quantized: quantized, rounded: w.rounded, ctx: ctx, epsilon: m.config.NormEpsilon}
	var tokens []int32
	add := func(span kernels.Span, input []int32) {
		for row := range input {
			ropeAngles(w.hostAngles[(len(tokens)+row)*m.config.HeadSize:], v.frequencies, span.PositionOf(row))
		}
		if span.Rows = len(input); span.Rows > 0 {
			p.spans, tokens = append(p.spans, span), append(tokens, input...)
		}
	}
	for i, feed := range feeds {
		unwanted := spans[i]
		unwanted.Parents = nil
		add(unwanted, feed.Tokens[:feed.LogitsFrom])
	}
	wantedFrom := len(tokens)
	for i, feed := range feeds {
		wanted := spans[i]
		wanted.Position, wanted.Rows = wanted.Position+feed.LogitsFrom, wanted.Rows-feed.LogitsFrom
		add(wanted, feed.Tokens[feed.LogitsFrom:])
	}

	p.activations = w.rows(0, len(tokens))
	p.Upload(p.angles, w.hostAngles)
	if err := m.weights.forward(p, tokens, wantedFrom); err != nil {
		return err
	}
	return m.visitLogits(p, feeds)
}
