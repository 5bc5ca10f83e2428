package scheduler

import "github.com/inferdiff/inferdiff/reference-engine/internal/model"

// recurrentSequence is a Sequence whose two kinds of memory can go back separately. See model.Sequence.
type recurrentSequence interface{ TruncateKeys(length int) }

// rewind describes, for a seam, how a sequence goes back for a call. isOwn is set if the call's turn used it last.
func (m match) rewind(taker *call, isOwn bool) model.Rewind {
	held, shared := len(m.tokens), min(commonPrefix(m.tokens, taker.Tokens), taker.LogitsFrom)
	return model.Rewind{
		Held: held, Shared: shared, Prompt: m.sequence.Reach(m.prompt), Keys: m.reused, State: m.reused,
		Rejected: isOwn && m.guesses <= shared && shared < held,
	}
}

func (r *remembered) goBack(to model.Rewind) {
	if r.truncate(to.State); to.Keys < len(r.tokens) {
		r.sequence.(recurrentSequence).TruncateKeys(to.Keys)
		r.tokens = r.tokens[:to.Keys]
	}
}
