package scenarios

import "slices"

// CountTokens names the check for which the runner also sends each request to its API's route for counting.
const CountTokens = "count-tokens"

// These go on with a conversation after the server's reply, whatever that was: with the reply in it, or with its id.
const (
	NextTurn   Derivation = "next-turn"
	PreviousID Derivation = "previous-id"
)

// Continues reports whether the derivation adds turns.
func (d Derivation) Continues() bool { return d == NextTurn || d == PreviousID }

// NamesReply reports whether the request goes on by previous_response_id.
func (r Request) NamesReply() bool {
	return r.FromReply == PreviousID || r.After != nil && r.After.ByID
}

// Names reports whether any of the case's steps names an API.
func (c Case) Names(api string) bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.delivery.API == api })
}
