package model

import "github.com/inferdiff/inferdiff/reference-engine/internal/state"

// Sequence holds the keys and values of the tokens seen so far. It is not safe for concurrent use.
type Sequence struct {
	model *Model
	mode  Mode
	cache *state.Cache
}

// NewSequence starts an empty sequence. Its memory grows with it, and lies outside the Go heap: call Release.
func (m *Model) NewSequence(mode Mode) *Sequence {
	return &Sequence{model: m, mode: mode, cache: m.pages.NewCache()}
}

// CacheBytesWith returns the memory that all of the model's sequences would take with so many more tokens.
func (m *Model) CacheBytesWith(tokens int) int64 { return m.pages.BytesWith(tokens) }

// Fork returns a sequence that starts as at most the first n tokens, whose memory it shares. From then on neither
// affects the other, but they must not be used at the same time.
func (s *Sequence) Fork(n int) *Sequence {
	return &Sequence{model: s.model, mode: s.mode, cache: s.cache.Fork(n)}
}

// Len returns the number of tokens held.
func (s *Sequence) Len() int { return s.cache.Len() }

// Truncate keeps at most the first n tokens, and returns how many it kept.
func (s *Sequence) Truncate(n int) int {
	s.cache.Truncate(n)
	return s.Len()
}

// KeepPath reduces the tree that Forward has just added after start tokens to the given nodes, each a child of the last.
func (s *Sequence) KeepPath(start int, nodes []int) {
	s.model.mutex.Lock()
	defer s.model.mutex.Unlock()
	s.cache.KeepPath(start, nodes)
}

// Release frees the sequence's memory, and leaves it empty.
func (s *Sequence) Release() { s.cache.Truncate(0) }
