package scheduler_test

import (
	"context"
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// recurrent is a model that has nothing but state, and room for so many snapshots of it. It computes no logits.
type recurrent struct {
	pool     *state.Pool
	room     int
	computed int
	before   func() // if set, it is called at the start of each pass
}

type recurrentSequence struct{ *state.Cache }

func (s recurrentSequence) Fork(length int) scheduler.Sequence {
	return recurrentSequence{s.Cache.Fork(length)}
}

func (s recurrentSequence) Truncate(length int) int {
	s.Cache.Truncate(length)
	return s.Len()
}

func (r *recurrent) NewSequence(model.Mode) scheduler.Sequence {
	return recurrentSequence{r.pool.NewCache()}
}

func (*recurrent) BatchRows() int { return model.BatchRows }

func (*recurrent) SnapshotInterval() int { return 500 }

func (r *recurrent) snapshots() int { return int(r.pool.BytesWith(0, 0) / 4) } // Each is one float32.

func (r *recurrent) HasRoom(_, snapshots int) bool { return r.snapshots()+snapshots <= r.room }

func (r *recurrent) Forward(_ context.Context, feeds []scheduler.Feed) error {
	if r.before != nil {
		r.before()
	}
	for _, feed := range feeds {
		cache := feed.Sequence.(recurrentSequence)
		if err := cache.Grow(state.Growth{Count: len(feed.Tokens), Parents: feed.Parents}); err != nil {
			return err
		}
		cache.Settle()
		r.computed += len(feed.Tokens)
	}
	return nil
}

// text returns runs of equal tokens, from pairs of a token and a length.
func text(pairs ...int) (tokens []int32) {
	for pair := range slices.Chunk(pairs, 2) {
		tokens = append(tokens, slices.Repeat([]int32{int32(pair[0])}, pair[1])...)
	}
	return tokens
}

var _ = Describe("With recurrent state, the prefix cache", func() {
	var (
		ctx    = context.Background()
		s      *scheduler.Scheduler
		memory *recurrent
	)
	BeforeEach(func() {
		backend, err := cpu.New(cpu.Options{Threads: 1})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(backend.Close)
		memory = &recurrent{pool: state.NewPool(backend, state.Layout{States: []state.Shape{{Layers: 1, Size: 1}}}), room: 99}
		s = scheduler.New(memory, 8)
	})
	// reply writes ten tokens of 0 after a prompt, and returns how much of the prompt it did not compute.
	reply := func(prompt []int32) (reused int) {
		defer GinkgoRecover()
		Expect(s.Do(ctx, func(turn *scheduler.Turn) error {
			for written := range 10 {
				tokens := slices.Concat(prompt, make([]int32, written))
				found, err := turn.Logits(ctx, scheduler.Query{Prompt: len(prompt), Input: model.Input{Tokens: tokens, LogitsFrom: len(tokens) - 1}})
				if err != nil {
					return err
				}
				if written == 0 {
					reused = found
				}
			}
			return nil
		})).To(Succeed())
		return reused
	}
	// replies also checks that the counts are true.
	replies := func(prompts ...[]int32) (reused []int) {
		GinkgoHelper()
		for i, prompt := range prompts {
			memory.computed = 0
			reused = append(reused, reply(prompt))
			Expect(memory.computed).To(Equal(len(prompt) - reused[i] + 9))
		}
		return reused
	}

	DescribeTableSubtree("with room for", func(room, firstToPart int) {
		BeforeEach(func() { memory.room = room })

		It("resumes a prompt that is sent again", func() {
			Expect(replies(text(1, 20), text(1, 20), text(2, 700), text(2, 700), text(2, 700))).To(Equal([]int{0, 19, 0, 691, 691}))
		})

		It("resumes a chat after its reply, or before the end of a prompt that the next turn rewrites", func() {
			Expect(replies(text(1, 300), text(1, 300, 0, 10, 2, 90), text(1, 300, 0, 10, 2, 86, 3, 50))).To(Equal([]int{0, 309, 391}))
		})

		It("learns where a system prompt ends", func() {
			Expect(replies(text(1, 800, 2, 200), text(1, 800, 3, 20), text(1, 800, 3, 20, 0, 10, 4, 300), text(1, 797, 5, 60), text(1, 800, 6, 9))).
				To(Equal([]int{0, firstToPart, 829, 792, 792}))
			Expect(memory.snapshots()).To(BeNumerically("<=", max(room, 3)))
		})
	}, EntryDescription("%[1]d snapshots,"), Entry(nil, 99, 500), Entry(nil, 0, 0))

	It("counts snapshots against its memory, and frees them all", func() {
		memory.room = 9 // Each of these has one at 500, one near the end of its prompt, and one at its own.
		memory.before = func() { Expect(memory.snapshots()).To(BeNumerically("<=", memory.room)) }
		for _, first := range []int{1, 2, 3, 4} {
			reply(text(first, 600))
		}
		Expect(replies(text(4, 600), text(3, 600), text(1, 600))).To(Equal([]int{591, 591, 0}))
		s.Flush()
		Expect(memory.snapshots()).To(BeZero())
	})

	It("reads a system prompt once for requests that arrive together", func() {
		gate, reused := make(chan struct{}), make([]int, 4)
		memory.before = func() { <-gate }
		var callers sync.WaitGroup
		for i, prompt := range [][]int32{text(9, 1), text(1, 300, 2, 150), text(1, 300, 3, 150), text(1, 300, 4, 150)} {
			callers.Go(func() { reused[i] = reply(prompt) })
			Eventually(s.Waiting).Should(Equal(i + 1))
		}
		close(gate)
		callers.Wait()
		Expect(reused).To(Equal([]int{0, 0, 292, 292}))
	})

	It("rolls a draft back no further than its start, whether it came at once or token by token", func() {
		turn, err := s.Begin(ctx)
		Expect(err).NotTo(HaveOccurred())
		memory.room = 0
		ask := func(guesses int, tokens []int32) (int, error) {
			return turn.Logits(ctx, scheduler.Query{Prompt: 100, Guesses: guesses, Input: model.Input{Tokens: tokens, LogitsFrom: len(tokens) - 1}})
		}
		Expect(ask(5, text(1, 150, 2, 5))).To(BeZero())
		Expect(ask(0, text(1, 150, 2, 3, 3, 1))).To(Equal(150))
		Expect(ask(1, text(1, 150, 2, 3, 3, 2))).To(Equal(154))
		Expect(ask(2, text(1, 150, 2, 3, 3, 3))).To(Equal(155))
		Expect(ask(0, text(1, 150, 2, 3, 3, 2, 4, 1))).To(Equal(154))
	})
})
