package speculate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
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

var withHeads = []string{"qwen3_5", "qwen3_5_moe", "qwen3_next", "glm4moe", "glm4moelite"}

func loadWithHead(ctx context.Context, weights string) *model.Model {
	GinkgoHelper()
	source, err := checkpoint.Open(tinymodels.Path(weights))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	m, err := model.Load(ctx, source, model.Options{Threads: 1, Head: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(m.Close)
	return m
}

// watchedHead records a head's logprobs, and then makes it so sure that no draft ends early.
type watchedHead struct {
	scheduler.Model
	rows     int // the most in a pass, unless it is 0
	computed int
	logprobs [][]float32
}

func (w *watchedHead) BatchRows() int {
	if w.rows > 0 {
		return w.rows
	}
	return w.Model.BatchRows()
}

func (w *watchedHead) Forward(ctx context.Context, feeds []scheduler.Feed) error {
	feeds = slices.Clone(feeds)
	for i, feed := range feeds {
		w.computed += len(feed.Tokens)
		feeds[i].Visit = func(index int, logits []float32) {
			model.LogSoftmax(logits, logits)
			w.logprobs = append(w.logprobs, slices.Clone(logits))
			logits[sample.Best(logits, 1)[0]] += 5
			feed.Visit(index, logits)
		}
	}
	return w.Model.Forward(ctx, feeds)
}

// headed is a model and its head, each with an empty prefix cache.
type headed struct {
	target   *scheduler.Scheduler
	head     *watchedHead
	settings speculate.Settings
}

func newHeaded(current func() *model.Model) headed {
	head := &watchedHead{Model: speculate.NewHead(current, 1<<20)}
	drafter := &speculate.DraftModel{Scheduler: scheduler.New(head, 4), VocabSize: 67, ContextLength: 512, IsHead: true}
	return headed{scheduler.New(&cramped{Model: current()}, 4), head, speculate.Settings{Tokens: 3, Model: drafter}}
}

func always(m *model.Model) func() *model.Model { return func() *model.Model { return m } }

// after returns the head's draft once the model has read all but the last token, and chosen that one.
func (d headed) after(ctx context.Context, mode model.Mode, sequence []int32) (guesses []int32, logprobs [][]float32) {
	GinkgoHelper()
	last, before := len(sequence)-1, len(d.head.logprobs)
	settings, end, err := d.settings.Begin(ctx, last)
	Expect(err).NotTo(HaveOccurred())
	defer end()
	Expect(d.target.Do(ctx, func(turn *scheduler.Turn) error {
		choose := func([]float32) speculate.Choice { return speculate.Choice{ID: sequence[last]} }
		_, err := speculate.Verifier{Turn: turn, Mode: mode, Choose: choose, Observe: settings.Observe}.Verify(ctx, sequence[:last], speculate.Draft{})
		return err
	})).To(Succeed())
	draft, err := settings.Draft(ctx, sequence, 99)
	Expect(err).NotTo(HaveOccurred())
	return draft.Tokens, d.head.logprobs[before:]
}

func (d headed) logprobsAfter(ctx context.Context, mode model.Mode, sequence []int32) [][]float32 {
	GinkgoHelper()
	_, logprobs := d.after(ctx, mode, sequence)
	Expect(logprobs).To(HaveLen(d.settings.Tokens))
	return logprobs
}

// sometimes lets a drafter guess every other time, and records where it has left the guess to the next one.
type sometimes struct {
	speculate.Drafter
	asked int
	left  [][]int32
}

func (s *sometimes) Draft(ctx context.Context, sequence []int32, limit int, alternatives bool) ([][]int32, error) {
	if s.asked++; s.asked%2 == 1 || limit < 3 {
		return s.Drafter.Draft(ctx, sequence, limit, alternatives)
	}
	s.left = append(s.left, slices.Clone(sequence))
	return nil, nil
}

// lateStart has an empty guess for every fifth length of sequence, so that the next drafter is asked one token later.
type lateStart int

func (l lateStart) Draft(_ context.Context, sequence []int32, _ int, _ bool) ([][]int32, error) {
	if len(sequence)%5 == int(l)%5 {
		return [][]int32{{}}, nil
	}
	return nil, nil
}

var _ = Describe("An MTP head", func() {
	for _, name := range withHeads {
		for _, weights := range []string{name + "/safetensors", name + "/model.gguf"} {
			It("has the logprobs that transformers' blocks give "+weights, func(ctx context.Context) {
				var drafts []struct {
					Sequence, Guesses []int32
					Logprobs          [][]float32
				}
				text, err := os.ReadFile(tinymodels.Path(path.Join(name, "expected-mtp.json"))) // from tools/expected/mtp.py
				Expect(err).NotTo(HaveOccurred())
				Expect(json.Unmarshal(text, &drafts)).To(Succeed())
				Expect(drafts).NotTo(BeEmpty())
				d, largest := newHeaded(always(loadWithHead(ctx, weights))), float32(0)
				for _, want := range drafts {
					guesses, logprobs := d.after(ctx, model.Mode{}, want.Sequence)
					Expect(guesses).To(Equal(want.Guesses))
					got := slices.Concat(logprobs...)
					for i, logprob := range slices.Concat(want.Logprobs...) {
						largest = max(largest, got[i]-logprob, logprob-got[i])
					}
				}
				AddReportEntry("largest logprob error", largest, ReportEntryVisibilityFailureOrVerbose)
				Expect(largest).To(BeNumerically("<", 1e-4))
			})
		}
	}

	DescribeTableSubtree("beside", func(weights string) {
		var m *model.Model
		var plain written
		BeforeEach(func(ctx context.Context) {
			m = loadWithHead(ctx, weights)
			plain = write(ctx, scheduler.New(&cramped{Model: m}, 1), speculate.Settings{})
		})

		DescribeTable("has the bits of a fresh one, and reads the prompt once,", func(ctx context.Context, nodes int) {
			d, other := newHeaded(always(m)), &sometimes{Drafter: seer{plain.text, rand.New(rand.NewPCG(1, 0))}}
			d.settings.TreeNodes, d.settings.Drafters = nodes, []speculate.Drafter{other}
			Expect(write(ctx, d.target, d.settings).logits).To(Equal(plain.logits))
			Expect(len(other.left)).To(BeNumerically(">", 2))
			var want [][]float32
			for _, sequence := range other.left {
				want = append(want, newHeaded(always(m)).logprobsAfter(ctx, model.Mode{}, sequence)...)
			}
			Expect(d.head.logprobs).To(Equal(want))
			Expect(d.head.computed).To(BeNumerically("<=", promptLength+replyLength+len(want)))

			By("reading the states that the reply has left in the model's cache")
			later := newHeaded(always(m))
			later.target = d.target
			Expect(later.logprobsAfter(ctx, model.Mode{}, plain.text)).To(Equal(newHeaded(always(m)).logprobsAfter(ctx, model.Mode{}, plain.text)))
		}, Entry("after chains", 0), Entry("after trees", 8))

		It("has the bits of a fresh one, whatever was cached and however it is divided", func(ctx context.Context) {
			used, long := newHeaded(always(m)), slices.Concat(plain.text, plain.text)
			guesses, _ := used.after(ctx, model.Mode{}, long[:40])
			for _, query := range []struct {
				mode     model.Mode
				sequence []int32
			}{
				{sequence: slices.Concat(long[:40], guesses)},
				{sequence: long}, {sequence: long},
				{sequence: slices.Concat(long[:135], long[:5])},
				{sequence: slices.Concat(long[:1], long[2:9])},
				{sequence: slices.Concat(long[9:10], long[2:9])},
				{model.Mode{Window: 3}, long},
			} {
				fresh := newHeaded(always(m))
				fresh.head.rows = 1 + len(query.sequence)/100*50
				Expect(used.logprobsAfter(ctx, query.mode, query.sequence)).To(Equal(fresh.logprobsAfter(ctx, query.mode, query.sequence)))
			}
		})
	}, Entry("recurrent layers", "qwen3_5_moe/model.gguf"), Entry("attention alone", "glm4moelite/safetensors"))

	It("that is mostly right has drafts rejected at each position and accepted whole, alone or in a batch", func(ctx context.Context) {
		const weights = "qwen3_5-mtp/safetensors"
		source, err := checkpoint.Open(tinymodels.Path(weights))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(source.Close)
		headless, err := model.Load(ctx, source, model.Options{Threads: 1})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(headless.Close)
		Expect(headless.Head()).To(BeNil())
		plain := write(ctx, scheduler.New(&cramped{Model: headless}, 1), speculate.Settings{})

		d, yields := newHeaded(always(loadWithHead(ctx, weights))), map[string]bool{}
		count := func(blocks [][]speculate.Choice) {
			for _, block := range blocks {
				yields[fmt.Sprint(len(block)-1, block[len(block)-1].Origin == speculate.Bonus)] = true
			}
		}
		var ways []speculate.Settings
		var alone []written
		for _, shape := range [][2]int{{1, 0}, {2, 0}, {3, 0}, {4, 0}, {5, 0}, {4, 8}} {
			d.settings.Tokens, d.settings.TreeNodes = shape[0], shape[1]
			got := write(ctx, d.target, d.settings)
			Expect(got.logits).To(Equal(plain.logits))
			count(got.verified[1:])
			ways, alone = append(ways, d.settings), append(alone, got)
		}
		// Drafts that start one token later meet write's second-best choices at another position.
		d.settings.TreeNodes, d.settings.Drafters = 0, []speculate.Drafter{lateStart(promptLength + 4)}
		late := write(ctx, d.target, d.settings)
		Expect(late.logits).To(Equal(plain.logits))
		count(slices.DeleteFunc(late.verified, func(block []speculate.Choice) bool { return len(block) == 1 }))
		for accepted := range 4 {
			Expect(yields).To(And(HaveKey(fmt.Sprint(accepted, false)), HaveKey(fmt.Sprint(accepted+1, true))))
		}

		var replies sync.WaitGroup
		for i, settings := range ways[2:] {
			replies.Go(func() {
				defer GinkgoRecover()
				got := write(ctx, d.target, settings)
				Expect(got.logits).To(Equal(plain.logits))
				Expect(got.verified).To(Equal(alone[2+i].verified))
			})
		}
		replies.Wait()
	})

	It("has no guess while its model is closed, and follows it to another device", func(ctx context.Context) {
		const weights = "qwen3_5/safetensors"
		current, moved, sequence := loadWithHead(ctx, weights), loadWithHead(ctx, weights), []int32{5, 6, 7, 8}
		d := newHeaded(func() *model.Model { return current })
		want := d.logprobsAfter(ctx, model.Mode{}, sequence)
		current.Close()
		d.target = newHeaded(always(moved)).target
		guesses, _ := d.after(ctx, model.Mode{}, sequence)
		Expect(guesses).To(BeEmpty())
		current = moved
		Expect(d.logprobsAfter(ctx, model.Mode{}, sequence)).To(Equal(want))
	})
})
