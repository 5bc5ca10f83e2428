package speculate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

const (
	// doubtful is the logprob below which a token ends a draft, since what followed it would probably be wasted.
	doubtful = -math.Ln2
	// hopeless is the logprob below which a token is not worth a node of a tree.
	hopeless  = -5
	runnersUp = 3
)

// DraftModel is a smaller model that has the same tokenizer, or the model's own MTP head.
type DraftModel struct {
	Scheduler     *scheduler.Scheduler
	VocabSize     int  // the rows that both models have, since padding may differ
	ContextLength int  // the draft model's
	IsHead        bool // the scheduler serves what NewHead returns
}

// errCannotFollow ends a draft, and not the reply.
var errCannotFollow = errors.New("the drafter cannot follow the sequence")

// modelDrafter drafts for one reply. Its best guess is greedy, and its alternatives each end in a runner-up.
type modelDrafter struct {
	*DraftModel
	// read visits the logits after tokens, of which the last few are this draft's guesses: none, and then one more each time.
	read func(ctx context.Context, tokens []int32, guesses int, visit func(int, []float32)) error
}

// modelReader asks a draft model for one reply's logits.
type modelReader struct {
	turn   *scheduler.Turn
	prompt int // its length
}

func (r modelReader) read(ctx context.Context, tokens []int32, guesses int, visit func(int, []float32)) error {
	_, err := r.turn.Logits(ctx, scheduler.Query{
		Input:  model.Input{Tokens: tokens, LogitsFrom: len(tokens) - 1, Visit: visit},
		Prompt: r.prompt, Guesses: guesses,
	})
	return err
}

type branch struct {
	tokens  []int32
	logprob float64 // of its last token
}

// Draft implements Drafter. It has no guess where the draft model cannot follow, or overflows.
func (d modelDrafter) Draft(ctx context.Context, sequence []int32, limit int, alternatives bool) ([][]int32, error) {
	if int(slices.Max(sequence)) >= d.VocabSize {
		return nil, nil
	}
	candidates := 1
	if alternatives {
		candidates += runnersUp
	}
	extended, sure := append(make([]int32, 0, len(sequence)+limit), sequence...), true
	var branches []branch
	extend := func(_ int, logits []float32) {
		best, total := sample.Best(logits[:d.VocabSize], candidates), model.LogSumExp(logits, 1)
		for _, id := range best[1:] {
			if logprob := float64(logits[id]) - total; logprob >= hopeless {
				branches = append(branches, branch{append(slices.Clone(extended[len(sequence):]), id), logprob})
			}
		}
		extended, sure = append(extended, best[0]), float64(logits[best[0]])-total >= doubtful
	}
	for sure && len(extended) < min(len(sequence)+limit, d.ContextLength+1) {
		err := d.read(ctx, extended, len(extended)-len(sequence), extend)
		if errors.Is(err, scheduler.ErrNonFinite) || errors.Is(err, errCannotFollow) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	if len(extended) == len(sequence) {
		return nil, nil
	}
	guesses := [][]int32{extended[len(sequence):]}
	slices.SortStableFunc(branches, func(a, b branch) int { return cmp.Compare(b.logprob, a.logprob) })
	for _, b := range branches {
		guesses = append(guesses, b.tokens)
	}
	return guesses, nil
}
