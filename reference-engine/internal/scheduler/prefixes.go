package scheduler

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

const (
	// cheapTail is how many tokens may be cut off a remembered sequence to reuse it in place. They cost little to
	// compute again, and a fork for every reply and every rejected draft would fill the cache with near copies.
	cheapTail = 128
	// maxSequences bounds the search for a prefix when a model is so small that memory does not.
	maxSequences = 1024
	// sparedModes is how many modes keep a sequence however little room there is, as scoring alternates between the exact
	// one and its controls. Requests can make up others without end.
	sparedModes = 4
)

// remembered is a sequence and its tokens.
type remembered struct {
	sequence Sequence
	mode     model.Mode
	tokens   []int32
	user     *Turn // the last turn to take it
	landmarks
}

// inUse reports whether a turn will come back to the sequence. Others may then only fork it.
func (r *remembered) inUse() bool { return r.user.held == r && !r.user.ended.Load() }

func (r *remembered) truncate(length int) { r.tokens = r.tokens[:r.sequence.Truncate(length)] }

// prefixCache keeps the sequences that were used most recently.
type prefixCache struct {
	model     Model
	sequences []*remembered // least recently used first
}

// match is what a remembered sequence offers to a pass.
type match struct {
	*remembered
	reused int // tokens that need not be computed
	lost   int // tokens that would be forgotten if the pass used it in place; without bound if it is in use
}

// take gives a call a sequence that holds as many of its tokens as any does, and makes room for the rest. Logits are not
// kept, so every position whose logits are wanted is computed again. The calls that wait may later want its prefix.
func (c *prefixCache) take(taker *call, waiting []*call) *remembered {
	turn, mode, tokens := taker.turn, taker.Mode, taker.Tokens
	own := turn.held
	if own != nil {
		c.touch(own)
		turn.held = nil
	}
	best, shared := c.find(mode, tokens, taker.LogitsFrom)
	if best.remembered == nil {
		best.remembered = &remembered{sequence: c.model.NewSequence(mode), mode: mode}
	}
	taken, back, interval := best.remembered, model.Rewind{Keys: best.reused, State: best.reused}, c.model.SnapshotInterval()
	if interval > 0 && mode.Seams != nil && mode.Seams.Rewind != nil {
		back = best.rewind(taker, taken == own)
		mode.Seams.Rewind(&back)
	}
	if best.lost > cheapTail {
		// Sharing a few opening tokens, as all chats do, is no reason to keep a long sequence.
		if best.reused > cheapTail {
			c.touch(taken)
		}
		taken = &remembered{sequence: taken.sequence.Fork(back.State), mode: mode, tokens: slices.Clone(taken.tokens[:back.State]), landmarks: taken.landmarks}
	}
	taken.goBack(back)
	turn.held, taken.user = taken, turn
	c.touch(taken)
	snapshots := 0
	if interval > 0 {
		for _, other := range waiting {
			if other != taker && other.sequence == nil && other.Mode == mode {
				shared = append(shared, commonPrefix(other.Tokens, tokens))
			}
		}
		snapshots = taken.planSnapshots(taker.Query, shared, interval)
	}
	c.makeRoom(len(tokens)-len(taken.tokens), snapshots)
	return taken
}

// find prefers the sequence that saves the most, and of those the one that loses the least. It also returns the
// lengths of the common prefixes that cannot be had in full, for want of a snapshot.
func (c *prefixCache) find(mode model.Mode, tokens []int32, limit int) (best match, missed []int) {
	for _, candidate := range slices.Backward(c.sequences) {
		if candidate.mode != mode {
			continue
		}
		shared := commonPrefix(candidate.tokens, tokens)
		m := match{candidate, candidate.sequence.Reach(min(shared, limit)), len(candidate.tokens) - shared}
		if m.reused < min(shared, limit) {
			missed = append(missed, shared)
		}
		if candidate.inUse() {
			m.lost = math.MaxInt
		}
		if best.remembered == nil || m.reused > best.reused || m.reused == best.reused && m.lost < best.lost {
			best = m
		}
		if best.reused == limit && best.lost <= cheapTail {
			break // Each step of a reply ends here, at the first candidate.
		}
	}
	return best, missed
}

func (c *prefixCache) touch(used *remembered) {
	c.sequences = append(without(c.sequences, used), used)
}

// makeRoom forgets old sequences before the new tokens are computed, so that the two never add up. It spares those in
// use, and the latest of each recent mode. Those then give up what snapshots they can.
func (c *prefixCache) makeRoom(tokens, snapshots int) {
	for i := 0; i < len(c.sequences) && (len(c.sequences) > maxSequences || !c.model.HasRoom(tokens, snapshots)); {
		old := c.sequences[i]
		if !old.inUse() && superseded(old.mode, c.sequences[i+1:]) {
			old.truncate(0)
			c.sequences = slices.Delete(c.sequences, i, i+1)
		} else {
			i++
		}
	}
	for i := 0; i < len(c.sequences) && !c.model.HasRoom(tokens, snapshots); i++ {
		c.sequences[i].keepOnlyLandmarks()
	}
}

// superseded reports whether the later sequences have a mode again, or have all the modes that are spared.
func superseded(mode model.Mode, later []*remembered) bool {
	modes := map[model.Mode]bool{}
	for _, r := range later {
		if modes[r.mode] = true; r.mode == mode || len(modes) == sparedModes {
			return true
		}
	}
	return false
}

// restart empties every sequence, so that the calls which hold one read their tokens again.
func (c *prefixCache) restart() {
	for _, r := range c.sequences {
		r.sequence, r.tokens = c.model.NewSequence(r.mode), nil
		r.keepOnlyLandmarks()
	}
}

func (c *prefixCache) flush() {
	c.sequences = slices.DeleteFunc(c.sequences, func(old *remembered) bool {
		if old.inUse() {
			return false
		}
		old.truncate(0)
		return true
	})
}

func commonPrefix(a, b []int32) int {
	const block = 64 // compared as memory
	length := 0
	for length+block <= min(len(a), len(b)) && *(*[block]int32)(a[length:]) == *(*[block]int32)(b[length:]) {
		length += block
	}
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
