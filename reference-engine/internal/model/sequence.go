package model

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// Sequence holds what the model remembers of the tokens seen so far. It is not safe for concurrent use.
//
// If the model has recurrent layers, Fork, Truncate and KeepPath go back to the last snapshot of their state, or to
// the start. The tokens that they drop besides give the same bits when they are added again.
type Sequence struct {
	model  *Model
	mode   Mode
	cache  *state.Cache
	states [][]float32 // each token's final one, if the model has a head; forks share them
}

// NewSequence starts an empty sequence. Its memory grows with it, and lies outside the Go heap: call Release.
func (m *Model) NewSequence(mode Mode) *Sequence {
	return &Sequence{model: m, mode: mode, cache: m.pages.NewCache()}
}

// CacheBytesWith returns the memory that all of the model's sequences would take with so many more tokens and snapshots.
func (m *Model) CacheBytesWith(tokens, snapshots int) int64 {
	return m.pages.BytesWith(tokens, snapshots) + m.stateBytesWith(tokens)
}

// SnapshotInterval returns how many tokens' keys and values take about the memory of one snapshot, or 0 if the model
// has no recurrent layers.
func (m *Model) SnapshotInterval() int { return m.network.Layout.State.SnapshotInterval() }

// Fork returns a sequence that starts as at most the first n tokens, whose memory it shares. From then on neither
// affects the other, but they must not be used at the same time.
func (s *Sequence) Fork(n int) *Sequence {
	cache := s.cache.Fork(n)
	return &Sequence{model: s.model, mode: s.mode, cache: cache, states: slices.Clone(s.states[:min(cache.Len(), len(s.states))])}
}

// Len returns the number of tokens held.
func (s *Sequence) Len() int { return s.cache.Len() }

// Reach returns how many of the first n tokens Fork or Truncate would keep.
func (s *Sequence) Reach(n int) int { return s.cache.Reach(n) }

// KeepSnapshots names the lengths to which the sequence must be able to return: those that it will pass, and those
// that have a snapshot. It lets go of the other snapshots. A fork has the snapshots, but must name them again.
func (s *Sequence) KeepSnapshots(lengths []int) { s.cache.KeepSnapshots(lengths) }

// Truncate keeps at most the first n tokens, and returns how many it kept.
func (s *Sequence) Truncate(n int) int {
	s.cache.Truncate(n)
	s.states = slices.Delete(s.states, min(s.Len(), len(s.states)), len(s.states))
	return s.Len()
}

// KeepPath reduces the tree that Forward has just added after start tokens to at most the given nodes, each a child of
// the last.
func (s *Sequence) KeepPath(start int, nodes []int) {
	s.model.mutex.Lock()
	defer s.model.mutex.Unlock()
	if s.cache.KeepPath(start, nodes); s.model.head != nil {
		s.states = AlongPath(s.states, start, nodes)[:s.Len()]
	}
}

// Release frees the sequence's memory, and leaves it empty.
func (s *Sequence) Release() { s.Truncate(0) }
