package scheduler

import (
	"cmp"
	"context"
	"errors"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// batcher decides what goes into each pass.
type batcher struct {
	prefixes prefixCache
	lastMode model.Mode
}

// step drops the calls that were cancelled, and runs one pass for some of the others.
func (b *batcher) step(calls []*call) {
	for _, c := range calls {
		if c.ctx.Err() != nil {
			c.fail(context.Cause(c.ctx))
		}
	}
	b.lastMode = b.nextMode(calls)

	// Replies go before prompts. Prompts go in order of arrival, so that a later one finds an earlier one's prefix.
	var batch []*call
	var feeds []Feed
	room := b.prefixes.model.BatchRows()
	for _, replies := range []bool{true, false} {
		for _, c := range calls {
			if c.done || c.Mode != b.lastMode || c.continuesReply() != replies || room == 0 {
				continue
			}
			if count := b.prepare(c, calls).chunk(room); count > 0 {
				batch, feeds, room = append(batch, c), append(feeds, c.feed(count)), room-count
			}
		}
	}
	if len(batch) > 0 {
		b.run(batch, feeds)
	}
}

// nextMode lets another mode go next if there is one, as a pass serves only one.
func (b *batcher) nextMode(calls []*call) model.Mode {
	for _, c := range calls {
		if !c.done && c.Mode != b.lastMode {
			return c.Mode
		}
	}
	return b.lastMode
}

// prepare finds a call its sequence.
func (b *batcher) prepare(c *call, calls []*call) *call {
	if c.sequence == nil {
		c.sequence = b.prefixes.take(c, calls)
		c.reused = len(c.sequence.tokens)
	}
	c.reused = min(c.reused, len(c.sequence.tokens)) // The model may have forgotten them since.
	return c
}

// run reports whether the sequences are still as the feeds have them. If not, the calls go on in the next step.
func (b *batcher) run(batch []*call, feeds []Feed) bool {
	ctx := batch[0].ctx
	if len(batch) > 1 {
		ctx = context.WithoutCancel(ctx)
	}
	err := b.prefixes.model.Forward(ctx, feeds)
	if errors.Is(err, ErrForgotten) {
		b.prefixes.restart()
		return false
	}
	for i, c := range batch {
		switch {
		case err == nil:
			c.advance(feeds[i])
		case len(batch) == 1:
			c.fail(cmp.Or(context.Cause(ctx), err))
		default: // One request's failure, such as a lack of memory, must not be the others'.
			if !b.run(batch[i:i+1], []Feed{c.feed(len(feeds[i].Tokens))}) {
				return false
			}
		}
	}
	return true
}
