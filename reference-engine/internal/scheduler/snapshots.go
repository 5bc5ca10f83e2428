package scheduler

import "slices"

const (
	// margin is how far before the end of a prompt, or of what two prompts share, a snapshot is taken. A chat's next
	// turn rewrites the last few tokens, such as an opening <think>, and two questions often begin alike.
	margin = 8
	// worthSnapshot is the fewest tokens that a snapshot must save where prompts part.
	worthSnapshot = 32
)

// landmarks are the lengths to which a sequence with recurrent state is likely to return. It keeps a snapshot at each
// however little memory there is, since without them it would be of no use. 0 is none.
type landmarks struct {
	branch  int // where its prompt parted from another, as at the end of a system prompt
	prompt  int // for another reply to the same prompt, or the chat's next turn
	guesses int // for rolling back a draft
}

func (l landmarks) list() []int { return []int{l.branch, l.prompt, l.guesses} }

// planSnapshots tells a sequence where to take snapshots as it answers a query, and returns how many more it will
// hold. shared has the lengths of what the query has in common with other sequences and queries.
func (r *remembered) planSnapshots(q Query, shared []int, interval int) (added int) {
	held, end := len(r.tokens), q.LogitsFrom
	if q.Prompt > 0 {
		end = q.Prompt - 1
	}
	r.guesses = len(q.Tokens) - max(q.Guesses, len(q.Parents))
	if r.prompt = shortlyBefore(end); r.prompt < held && r.sequence.Reach(r.prompt) != r.prompt {
		r.prompt = r.sequence.Reach(end)
	}
	if r.branch > held {
		r.branch = 0
	}
	for _, length := range shared {
		if branch := shortlyBefore(length); branch >= held+worthSnapshot && branch < r.prompt {
			r.branch = max(r.branch, branch)
		}
	}

	// The regular ones bound what is lost by the first prompt to part from this one.
	lengths := r.list()
	for length := interval; length < r.prompt; length += interval {
		lengths = append(lengths, length)
	}
	r.sequence.KeepSnapshots(lengths)

	lengths = append(lengths, len(q.Tokens))
	slices.Sort(lengths)
	return len(slices.DeleteFunc(slices.Compact(lengths), func(length int) bool { return length <= held }))
}

// keepOnlyLandmarks gives up the regular snapshots.
func (r *remembered) keepOnlyLandmarks() { r.sequence.KeepSnapshots(r.list()) }

// shortlyBefore leaves a short prompt whole, as little is lost if another parts from it earlier.
func shortlyBefore(length int) int {
	if length < worthSnapshot {
		return length
	}
	return length - margin
}
