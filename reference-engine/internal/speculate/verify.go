package speculate

import (
	"context"
	"errors"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
)

// Origin is the path by which a token left Verify.
type Origin int

// The origins. A block is any number of Accepted tokens and then one of another origin.
const (
	Plain      Origin = iota // there was no draft
	Accepted                 // the draft had it
	Correction               // it replaces the first token that the draft had wrong
	Bonus                    // it follows a draft that was right to its end
)

// Choice is a token that the model chose.
type Choice struct {
	ID       int32
	Logprobs *score.Position // nil unless wanted
	Origin   Origin
}

// Block is what one pass yields.
type Block struct {
	Choices []Choice // at least one
	Reused  int      // tokens of the sequence that did not have to be computed
}

// Verifier checks the drafts of one reply.
type Verifier struct {
	Turn   *scheduler.Turn
	Mode   model.Mode
	Prompt int // its length
	// Choose is called once for each token of a block, in order.
	Choose func(logits []float32) Choice
	// Observe is that of the Settings.
	Observe func(mode model.Mode, states [][]float32)
}

// Verify runs sequence and its draft, which may be empty, through the model in one pass, and follows the draft for as
// long as the model chooses its tokens. Of a tree, only that path stays in the cache. The rejected end of a chain is
// rolled back by the turn's next pass, which keeps only the prefix that it shares with this one. A recurrent model
// rolls back to the start of a draft that it has not accepted whole, and reads the accepted part again in that pass.
func (v Verifier) Verify(ctx context.Context, sequence []int32, draft Draft) (Block, error) {
	var choices []Choice
	var path []int
	reached := model.Root
	query := scheduler.Query{Mode: v.Mode, Prompt: v.Prompt, Guesses: len(draft.Tokens), Path: func() []int { return path }}
	query.Tokens, query.Parents, query.LogitsFrom = sequence, draft.Parents, len(sequence)-1
	if len(draft.Tokens) > 0 {
		query.Tokens = slices.Concat(sequence, draft.Tokens)
	}
	query.Visit = func(index int, logits []float32) {
		if index-len(sequence) != reached {
			return
		}
		choice := v.Choose(logits)
		switch child, hasChildren := draft.child(reached, choice.ID); {
		case len(draft.Tokens) == 0:
			choice.Origin = Plain
		case child >= 0:
			choice.Origin, reached, path = Accepted, child, append(path, child)
		case hasChildren:
			choice.Origin = Correction
		default:
			choice.Origin = Bonus
		}
		choices = append(choices, choice)
	}
	if v.Observe != nil {
		query.States = func(states [][]float32) { v.Observe(v.Mode, model.AlongPath(states, len(sequence), path)) }
	}
	reused, err := v.Turn.Logits(ctx, query)
	// A drafted token that the model would never have written must not fail the reply.
	if errors.Is(err, scheduler.ErrNonFinite) && len(draft.Tokens) > 0 {
		if len(choices) == 0 {
			return v.Verify(ctx, sequence, Draft{})
		}
		err = nil
	}
	return Block{Choices: choices, Reused: reused}, err
}
