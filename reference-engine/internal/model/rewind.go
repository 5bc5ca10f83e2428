package model

// Rewind is a sequence with recurrent layers that goes back, to serve a query that parts from it. All are lengths.
type Rewind struct {
	Held   int // of the sequence
	Shared int // of what the query could take from it, if no layer were recurrent
	Prompt int // at the last snapshot in its prompt
	// Keys and State are how far the attention layers and the recurrent ones will have read. Both start as the last
	// snapshot that the query shares. Keys must stay within Shared and State, and State must be at a snapshot.
	Keys, State int
	// Rejected is set if all that the query leaves out is a draft of its own reply.
	Rejected bool
}

// TruncateKeys keeps the keys and values of the first n tokens, and leaves the recurrent layers as they are.
func (s *Sequence) TruncateKeys(n int) {
	s.cache.TruncateKeys(n)
	s.states = s.states[:min(n, len(s.states))]
}
