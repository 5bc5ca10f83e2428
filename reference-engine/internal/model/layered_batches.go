package model

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// strand is a reading in a sweep. It computes its tokens from shared on, and has those before from its parent.
type strand struct {
	Reading
	rank int // in its job

	parent *strand // nil if shared is 0
	shared int
	forks  []int // the positions at which others branch off
	parts  []part
}

// part is some of a strand's tokens, at some rows of a batch.
type part struct {
	strand   *strand
	from, to int
	batch    *batch
	row      int
}

func (p part) tokens() []int32 { return p.strand.Tokens[p.from:p.to] }

// batch is one pass through each layer.
type batch struct {
	mode  Mode
	parts []part
	rows  int
	// finished are the strands whose caches no later batch needs.
	finished []*strand
	// carried has what passes from one layer to the next.
	carried []kernels.State
}

// sharable returns how many tokens a reading could take from another. It computes all whose logits it wants.
func sharable(other, r Reading) (length int) {
	for length < min(len(other.Tokens), r.LogitsFrom, len(r.Tokens)-1) && other.Tokens[length] == r.Tokens[length] {
		length++
	}
	return length
}

// makeBatches divides the strands of one mode among passes of up to so many rows.
func makeBatches(strands []*strand, rows int) (batches []*batch) {
	slices.SortStableFunc(strands, func(a, b *strand) int { return slices.Compare(a.Tokens, b.Tokens) })
	open := func() *batch {
		if len(batches) == 0 || batches[len(batches)-1].rows == rows {
			batches = append(batches, &batch{mode: strands[0].Mode})
		}
		return batches[len(batches)-1]
	}
	lastNeed := map[*strand]*batch{}
	for i, s := range strands {
		if i > 0 {
			s.branchOff(strands[i-1], open())
		}
		if s.parent != nil {
			lastNeed[s.parent] = open()
		}
		for from := s.shared; from < len(s.Tokens); {
			b := open()
			next := part{s, from, min(len(s.Tokens), from+rows-b.rows), b, b.rows}
			s.parts, b.parts, b.rows = append(s.parts, next), append(b.parts, next), b.rows+next.to-from
			from, lastNeed[s] = next.to, b
		}
	}
	for _, s := range strands {
		lastNeed[s].finished = append(lastNeed[s].finished, s)
	}
	return batches
}

// branchOff finds the strand's parent among the one before it and its ancestors. A fork copies its unfilled page, which
// is no use before the pass has written it, so within a batch only whole pages are shared.
func (s *strand) branchOff(before *strand, first *batch) {
	for shared, owner := sharable(before.Reading, s.Reading), before; shared > 0; {
		for owner.shared >= shared {
			owner = owner.parent
		}
		written := owner.shared
		for _, p := range owner.parts {
			if p.batch != first {
				written = p.to
			}
		}
		if shared <= written || shared%kernels.PageLen == 0 {
			s.parent, s.shared, owner.forks = owner, shared, append(owner.forks, shared)
			return
		}
		shared = max(written, shared/kernels.PageLen*kernels.PageLen)
	}
}
