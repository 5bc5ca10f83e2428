package speculate_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// cramped is a real model whose prefix cache has no room. It counts the tokens that it computes.
type cramped struct {
	*model.Model
	computed int
}

type crampedSequence struct{ *model.Sequence }

func (s crampedSequence) Fork(length int) scheduler.Sequence {
	return crampedSequence{s.Sequence.Fork(length)}
}

func (c *cramped) NewSequence(mode model.Mode) scheduler.Sequence {
	return crampedSequence{c.Model.NewSequence(mode)}
}

func (*cramped) HasRoom(int, int) bool { return false }

func (c *cramped) Forward(ctx context.Context, feeds []scheduler.Feed) error {
	var batch []model.Feed
	for _, feed := range feeds {
		batch = append(batch, model.Feed{Sequence: feed.Sequence.(crampedSequence).Sequence, Input: feed.Input})
		c.computed += len(feed.Tokens)
	}
	return c.Model.Forward(ctx, batch...)
}

// seer knows the text to come, and gets one token of each guess wrong, or none.
type seer struct {
	text   []int32
	random *rand.Rand
}

func (s seer) Draft(_ context.Context, sequence []int32, limit int, _ bool) (guesses [][]int32, _ error) {
	for range 3 {
		guess := slices.Clone(s.text[len(sequence):][:limit])
		if wrong := s.random.IntN(limit + 2); wrong < limit {
			guess[wrong] = (guess[wrong] + 1) % 67
		}
		guesses = append(guesses, guess)
	}
	return guesses, nil
}

const promptLength, replyLength = 120, 24

// written is a prompt with its reply, and the logits from which that was chosen.
type written struct {
	text           []int32
	logits         [][]float32
	verified       [][]speculate.Choice // of each block
	reused, blocks int
}

// write takes the second best token now and then, so that a model which drafts for itself is not always right.
func write(ctx context.Context, s *scheduler.Scheduler, settings speculate.Settings) (w written) {
	GinkgoHelper()
	for i := range int32(promptLength) {
		w.text = append(w.text, i*i%67)
	}
	settings, end, err := settings.Begin(ctx, promptLength)
	Expect(err).NotTo(HaveOccurred())
	defer end()
	turn, err := s.Begin(ctx)
	Expect(err).NotTo(HaveOccurred())
	defer turn.End()
	verifier := speculate.Verifier{Turn: turn, Prompt: promptLength, Observe: settings.Observe, Choose: func(logits []float32) speculate.Choice {
		w.logits = append(w.logits, slices.Clone(logits))
		return speculate.Choice{ID: sample.Best(logits, 2)[len(w.logits)%5/4]}
	}}
	for draft := (speculate.Draft{}); len(w.logits) < replyLength; w.blocks++ {
		block, err := verifier.Verify(ctx, w.text, draft)
		Expect(err).NotTo(HaveOccurred())
		if w.blocks == 0 {
			w.reused = block.Reused
		}
		w.verified = append(w.verified, block.Choices)
		for _, choice := range block.Choices {
			w.text = append(w.text, choice.ID)
		}
		draft, err = settings.Draft(ctx, w.text, replyLength-len(w.logits))
		Expect(err).NotTo(HaveOccurred())
	}
	return w
}

var _ = Describe("Speculation changes no logit, and does not read the prompt again,", func() {
	for _, weights := range append(tinymodels.Unusual(), "qwen3/safetensors") {
		It("with "+weights, func(ctx context.Context) {
			source, err := checkpoint.Open(tinymodels.Path(weights))
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(source.Close)
			m, err := model.Load(ctx, source, model.Options{Threads: 1})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(m.Close)

			target, drafter := &cramped{Model: m}, &cramped{Model: m}
			s := scheduler.New(target, 4)
			plain := write(ctx, s, speculate.Settings{})
			draftModel := &speculate.DraftModel{Scheduler: scheduler.New(drafter, 4), VocabSize: 67, ContextLength: 512}
			ways := func() (all []speculate.Settings) {
				for _, nodes := range []int{0, 8} {
					guesser := seer{plain.text, rand.New(rand.NewPCG(1, 0))}
					all = append(all, speculate.Settings{Tokens: 4, TreeNodes: nodes, Drafters: []speculate.Drafter{guesser}},
						speculate.Settings{Tokens: 4, TreeNodes: nodes, Model: draftModel})
				}
				return all
			}
			for _, settings := range ways() {
				target.computed = 0
				got := write(ctx, s, settings)
				Expect(got.logits).To(Equal(plain.logits))
				Expect(got.blocks).To(BeNumerically("<", replyLength*2/3))
				Expect(got.reused).To(BeNumerically(">=", promptLength-9))
				// Each pass reads its draft, and at most what the last one yielded.
				Expect(target.computed).To(BeNumerically("<=", 9+replyLength+got.blocks*max(settings.Tokens, settings.TreeNodes)))
			}
			Expect(drafter.computed).To(BeNumerically("<", 2*promptLength+2*replyLength))

			var replies sync.WaitGroup
			for _, settings := range ways() {
				replies.Go(func() {
					defer GinkgoRecover()
					Expect(write(ctx, s, settings).logits).To(Equal(plain.logits))
				})
			}
			replies.Wait()
		})
	}
})
