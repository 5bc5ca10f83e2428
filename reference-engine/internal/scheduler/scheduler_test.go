package scheduler_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

func TestScheduler(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "scheduler")
}

// Tokens with a meaning to digits.
const (
	blank    = 0
	failing  = -1
	poisoned = -2
)

var errForward = errors.New("forward failed")

// digits is a model whose one logit spells the tokens so far, so that a stale or missing one shows.
type digits struct {
	model  *counter
	tokens []int32
}

func (d *digits) forward(input model.Input) error {
	tokens, from, visit := input.Tokens, input.LogitsFrom, input.Visit
	for index, token := range tokens {
		d.tokens = append(d.tokens, token)
		var logit float32
		for _, digit := range d.tokens {
			if digit != blank {
				logit = 10*logit + float32(digit)
			}
		}
		switch token {
		case failing:
			return errForward
		case poisoned:
			logit = float32(math.Inf(-1))
		}
		if index >= from {
			visit(index, []float32{logit})
		}
	}
	return nil
}

func (d *digits) Truncate(length int) int {
	if length < len(d.tokens) {
		d.tokens = d.tokens[:length-length%max(1, d.model.rewindsTo)]
	}
	return len(d.tokens)
}

func (*digits) Reach(length int) int { return length }

func (*digits) KeepSnapshots([]int) {}

func (*digits) KeepPath(int, []int) { Fail("digits knows no trees") }

func (d *digits) Fork(length int) scheduler.Sequence {
	fork := d.model.add(slices.Clone(d.tokens))
	fork.Truncate(length)
	return fork
}

// counter makes sequences of digits, and has room for so many tokens in all.
type counter struct {
	room      int
	rewindsTo int // if set, a sequence can go back only to a multiple of this
	sequences []*digits
	passes    [][]int // the number of tokens in each feed
	before    func()  // if set, it is called at the start of each pass
}

func (c *counter) Forward(_ context.Context, feeds []scheduler.Feed) (err error) {
	if c.before != nil {
		c.before()
	}
	var sizes []int
	for _, feed := range feeds {
		sizes = append(sizes, len(feed.Tokens))
		sequence := feed.Sequence.(*digits)
		defer func(length int) {
			if err != nil {
				sequence.Truncate(length)
			}
		}(len(sequence.tokens))
		if err := sequence.forward(feed.Input); err != nil {
			return err
		}
	}
	c.passes = append(c.passes, sizes)
	return nil
}

func (c *counter) add(tokens []int32) *digits {
	c.sequences = append(c.sequences, &digits{model: c, tokens: tokens})
	return c.sequences[len(c.sequences)-1]
}

func (c *counter) NewSequence(model.Mode) scheduler.Sequence { return c.add(nil) }

func (*counter) BatchRows() int { return model.BatchRows }

func (*counter) SnapshotInterval() int { return 0 }

func (c *counter) HasRoom(tokens, _ int) bool {
	for _, sequence := range c.sequences {
		tokens += len(sequence.tokens)
	}
	return tokens <= c.room
}

type pass struct {
	reused int
	logits map[int]float32
}

var _ = Describe("Scheduler", func() {
	var s *scheduler.Scheduler
	var memory *counter
	BeforeEach(func() {
		memory = &counter{room: 1000}
		s = scheduler.New(memory, 1)
	})

	run := func(rounding model.Rounding, from int, tokens ...int32) (pass, error) {
		ctx, p := context.Background(), pass{logits: map[int]float32{}}
		err := s.Do(ctx, func(turn *scheduler.Turn) (err error) {
			p.reused, err = turn.Logits(ctx, scheduler.Query{Mode: model.Mode{Rounding: rounding}, Input: model.Input{
				Tokens: tokens, LogitsFrom: from, Visit: func(index int, logits []float32) { p.logits[index] = logits[0] },
			}})
			return err
		})
		return p, err
	}

	// hold takes the turn until the returned function is called.
	hold := func() (release func()) {
		held, done := make(chan struct{}), make(chan struct{})
		go func() {
			defer GinkgoRecover()
			Expect(s.Do(context.Background(), func(*scheduler.Turn) error {
				close(held)
				<-done
				return nil
			})).To(Succeed())
		}()
		<-held
		return func() { close(done) }
	}

	DescribeTable("reuses what it can of the sequence 1 2 3 4",
		func(from int, tokens []int32, want pass) {
			Expect(run(model.Exact, 3, 1, 2, 3, 4)).To(Equal(pass{0, map[int]float32{3: 1234}}))
			Expect(run(model.Exact, from, tokens...)).To(Equal(want))
		},
		Entry("extended", 4, []int32{1, 2, 3, 4, 5}, pass{4, map[int]float32{4: 12345}}),
		Entry("repeated", 3, []int32{1, 2, 3, 4}, pass{3, map[int]float32{3: 1234}}),
		Entry("shortened", 1, []int32{1, 2}, pass{1, map[int]float32{1: 12}}),
		Entry("forked", 3, []int32{1, 2, 9, 4}, pass{2, map[int]float32{3: 1294}}),
		Entry("unrelated", 1, []int32{9, 2}, pass{0, map[int]float32{1: 92}}),
		Entry("with earlier logits wanted", 1, []int32{1, 2, 3}, pass{1, map[int]float32{1: 12, 2: 123}}),
	)

	It("computes again what a sequence loses by rewinding further than it was asked to", func() {
		memory.rewindsTo = 2
		Expect(run(model.Exact, 4, 1, 2, 3, 4, 5)).To(Equal(pass{0, map[int]float32{4: 12345}}))
		Expect(run(model.Exact, 4, 1, 2, 3, 9, 9)).To(Equal(pass{2, map[int]float32{4: 12399}}))

		long := append([]int32{1, 2, 3}, make([]int32, 200)...) // which is forked, and not cut
		Expect(run(model.Exact, 202, long...)).To(Equal(pass{2, map[int]float32{202: 123}}))
		Expect(run(model.Exact, 3, 1, 2, 3, 7)).To(Equal(pass{2, map[int]float32{3: 1237}}))
	})

	It("flushes a sequence, but not while a turn has it", func(ctx context.Context) {
		Expect(s.Do(ctx, func(turn *scheduler.Turn) error {
			_, err := turn.Logits(ctx, scheduler.Query{Input: model.Input{Tokens: []int32{1, 2}, LogitsFrom: 1, Visit: func(int, []float32) {}}})
			s.Flush()
			return err
		})).To(Succeed())
		Expect(run(model.Exact, 2, 1, 2, 3)).To(Equal(pass{2, map[int]float32{2: 123}}))
		s.Flush()
		Expect(memory.HasRoom(memory.room, 0)).To(BeTrue())
		Expect(run(model.Exact, 2, 1, 2, 3)).To(Equal(pass{0, map[int]float32{2: 123}}))
	})

	Describe("with long sequences", func() {
		// reuse runs 300 tokens, which are blank but for two, and returns how many were not computed.
		reuse := func(rounding model.Rounding, first, middle int32) int {
			GinkgoHelper()
			tokens := make([]int32, 300)
			tokens[0], tokens[150] = first, middle
			p, err := run(rounding, 299, tokens...)
			Expect(err).NotTo(HaveOccurred())
			Expect(p.logits).To(Equal(map[int]float32{299: float32(10*first + middle)}))
			return p.reused
		}

		It("keeps each through short requests and forks", func() {
			Expect(reuse(model.Exact, 1, 1)).To(BeZero())
			for digit := range int32(9) {
				Expect(run(model.Exact, 1, 1, digit+1)).To(Equal(pass{1, map[int]float32{1: float32(11 + digit)}}))
			}
			Expect(reuse(model.Exact, 1, 2)).To(Equal(150))
			Expect(reuse(model.Exact, 1, 1)).To(Equal(299))
			Expect(reuse(model.Exact, 1, 2)).To(Equal(299))
			Expect(memory.sequences).To(HaveLen(3), "the short requests should share one sequence")
		})

		It("forgets the least recently used, to stay within its memory", func() {
			var reused []int
			for _, first := range []int32{1, 2, 3, 1, 4, 1, 3, 2} {
				reused = append(reused, reuse(model.Exact, first, 1))
				Expect(memory.HasRoom(0, 0)).To(BeTrue())
			}
			Expect(reused).To(Equal([]int{0, 0, 0, 299, 0, 299, 299, 0}))
		})

		It("keeps the latest of each rounding even with no room", func() {
			memory.room = 0
			Expect([]int{reuse(model.Exact, 1, 1), reuse(model.Int8, 1, 1), reuse(model.Exact, 1, 1), reuse(model.Int8, 1, 1)}).
				To(Equal([]int{0, 0, 299, 299}))
			Expect([]int{reuse(model.Exact, 2, 1), reuse(model.Exact, 1, 1)}).To(Equal([]int{0, 0}))
		})

		It("but only of the last few modes, of which explain tries a hundred", func() {
			memory.room = 0
			for mode := range model.Rounding(20) {
				reuse(mode, 1, 1)
			}
			memory.room = 4 * 300
			Expect(memory.HasRoom(0, 0)).To(BeTrue())
			Expect(reuse(16, 1, 1)).To(Equal(299))
		})
	})

	It("keeps the roundings apart", func() {
		Expect(run(model.Exact, 2, 1, 2, 3)).To(Equal(pass{0, map[int]float32{2: 123}}))
		Expect(run(model.Int8, 2, 1, 2, 4)).To(Equal(pass{0, map[int]float32{2: 124}}))
		Expect(run(model.Exact, 3, 1, 2, 3, 4)).To(Equal(pass{3, map[int]float32{3: 1234}}))
	})

	It("trusts nothing that a failed pass left behind", func() {
		Expect(run(model.Exact, 1, 1, 2)).To(Equal(pass{0, map[int]float32{1: 12}}))
		_, err := run(model.Exact, 3, 1, 7, 8, failing)
		Expect(err).To(MatchError(errForward))
		Expect(run(model.Exact, 2, 1, 2, 3)).To(Equal(pass{1, map[int]float32{2: 123}}))
	})

	It("shows no logits from the first non-finite one on", func() {
		p, err := run(model.Exact, 0, 1, poisoned, 3)
		Expect(err).To(MatchError(scheduler.ErrNonFinite))
		Expect(err).To(MatchError(HaveSuffix("-Inf for token 0 after position 1")))
		Expect(p.logits).To(Equal(map[int]float32{0: 1}))
	})

	It("lets a waiting request give up", func() {
		defer hold()()
		ctx, cancel := context.WithCancel(context.Background())
		result := make(chan error)
		go func() { result <- s.Do(ctx, func(*scheduler.Turn) error { return nil }) }()
		Consistently(result, "20ms").ShouldNot(Receive())
		cancel()
		Eventually(result).Should(Receive(MatchError(context.Canceled)))
	})

	It("closes only after the running work, and then refuses more", func() {
		release, closed := hold(), make(chan struct{})
		go func() {
			s.Close()
			close(closed)
		}()
		Consistently(closed, "20ms").ShouldNot(BeClosed())
		release()
		Eventually(closed).Should(BeClosed())
		_, err := run(model.Exact, 0, 1)
		Expect(err).To(MatchError(scheduler.ErrClosed))
	})
})
