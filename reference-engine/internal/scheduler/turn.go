package scheduler

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// Turn is one request's use of the model. It is not safe for concurrent use.
type Turn struct {
	scheduler *Scheduler
	held      *remembered // the sequence that it used last, which no other turn may change
	answered  bool        // it has had logits, so its prompt has been read
	ended     atomic.Bool
}

// End gives up the turn's seat and its sequence.
func (t *Turn) End() {
	t.ended.Store(true)
	t.scheduler.stopExpecting(t)
	t.scheduler.seats <- struct{}{}
}

// Query asks for logits. Its Tokens are the whole sequence, from the first on.
type Query struct {
	Mode model.Mode
	model.Input
	// Path is needed with a tree. It is called after the visits, and returns the nodes to keep.
	Path func() []int

	// The next two tell a model with recurrent layers where to keep its state. They change no logits.

	// Prompt is how many of the tokens came with the request. If it is 0, the one at LogitsFrom is the last of them.
	Prompt int
	// Guesses is how many of the last tokens the turn's next query may take back.
	Guesses int
}

// Logits answers a query. The logits that it visits are finite, and the visits may come from another goroutine. It
// returns how many of the tokens it did not have to compute, because an earlier query in this mode began with them too.
func (t *Turn) Logits(ctx context.Context, query Query) (reused int, err error) {
	c := &call{Query: query, ctx: ctx, turn: t, unvisited: query.LogitsFrom}
	t.scheduler.await(c)
	if c.err != nil {
		return 0, c.err
	}
	t.answered = true
	return c.reused, nil
}

// call is a query on its way through the scheduler.
type call struct {
	Query
	ctx  context.Context
	turn *Turn

	sequence  *remembered // nil until the call is first scheduled
	reused    int
	unvisited int // the first index whose logits are still wanted
	done      bool
	err       error
}

// continuesReply tells the next step of a reply from a prompt, which may take many passes.
func (c *call) continuesReply() bool {
	return c.turn.answered && len(c.Tokens)-c.LogitsFrom <= model.BatchRows/2
}

// chunk returns how many tokens the call can add to a batch with so much room. A tree is never divided.
func (c *call) chunk(room int) int {
	left := len(c.Tokens) - len(c.sequence.tokens)
	if left <= room {
		return left
	}
	return min(room, left-len(c.Parents))
}

// feed returns the call's next tokens.
func (c *call) feed(count int) Feed {
	start := len(c.sequence.tokens)
	input := model.Input{
		Tokens:     c.Tokens[start : start+count],
		LogitsFrom: min(max(c.unvisited-start, 0), count),
		Visit:      func(index int, logits []float32) { c.visit(start+index, logits) },
	}
	if start+count == len(c.Tokens) {
		// A pass that failed may have visited a part of the tree, which must be computed whole all the same.
		input.Parents, input.LogitsFrom = c.Parents, min(input.LogitsFrom, count-len(c.Parents))
		input.LastState, input.States = c.LastState, c.States
	}
	if c.Previous != nil {
		input.Previous = c.Previous[start : start+count]
	}
	if c.Shortcut != nil {
		input.Shortcut = &model.Shortcut{
			Ask: func(index int) kernels.Question { return c.Shortcut.Ask(start + index) },
			Take: func(index int, summary kernels.Summary) {
				if c.admit(start+index, summary.NonFinite) {
					c.Shortcut.Take(start+index, summary)
				}
			},
		}
	}
	return Feed{c.sequence.sequence, input}
}

func (c *call) visit(index int, logits []float32) {
	var broken *kernels.Logit
	if id := slices.IndexFunc(logits, nonFinite); id >= 0 {
		broken = &kernels.Logit{ID: int32(id), Value: logits[id]}
	}
	if c.admit(index, broken) {
		c.Visit(index, logits)
	}
}

// admit reports whether a position's logits may be handed on. One that is not finite fails the call.
func (c *call) admit(index int, broken *kernels.Logit) bool {
	switch {
	case c.err != nil || index < c.unvisited:
		return false
	case broken != nil:
		c.err = fmt.Errorf("%w: %v for token %d after position %d", ErrNonFinite, broken.Value, broken.ID, index)
	default:
		c.unvisited = index + 1
	}
	return c.err == nil
}

// advance records a feed that the model has taken.
func (c *call) advance(feed Feed) {
	r := c.sequence
	if c.err != nil {
		// An overflow can spread to earlier tokens of its chunk, so none of this call's work is kept.
		r.truncate(min(c.reused, len(r.tokens)))
		c.done = true
		return
	}
	c.done = len(r.tokens)+len(feed.Tokens) == len(c.Tokens)
	chain := len(feed.Tokens) - len(feed.Parents)
	r.tokens = append(r.tokens, feed.Tokens[:chain]...)
	if len(feed.Parents) > 0 {
		path := c.Path()
		r.sequence.KeepPath(len(r.tokens), path)
		for _, node := range path {
			r.tokens = append(r.tokens, feed.Tokens[chain+node])
		}
		r.truncate(len(r.tokens)) // to what KeepPath has kept
	}
}

func (c *call) fail(err error) { c.done, c.err = true, err }

func nonFinite(x float32) bool {
	return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0)
}
