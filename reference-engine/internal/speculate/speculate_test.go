package speculate_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

func TestSpeculate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "speculate")
}

// alphabet is a model that follows each letter with the next. It is sure of every letter but x.
type alphabet struct {
	passes    int
	kept      []int
	snapshots []int
}

func (a *alphabet) NewSequence(model.Mode) scheduler.Sequence { return a }
func (a *alphabet) Fork(int) scheduler.Sequence               { return a }
func (a *alphabet) KeepPath(_ int, nodes []int)               { a.kept = nodes }
func (*alphabet) BatchRows() int                              { return model.BatchRows }
func (*alphabet) HasRoom(int, int) bool                       { return true }
func (*alphabet) SnapshotInterval() int                       { return 128 }
func (a *alphabet) KeepSnapshots(lengths []int)               { a.snapshots = lengths }
func (*alphabet) Reach(length int) int                        { return length }
func (*alphabet) Truncate(length int) int                     { return length }

func (a *alphabet) Forward(_ context.Context, feeds []scheduler.Feed) error {
	a.passes++
	for _, feed := range feeds {
		for index := feed.LogitsFrom; index < len(feed.Tokens); index++ {
			logits := make([]float32, 128)
			logits[feed.Tokens[index]+1] = 9
			logits['x'] /= 9
			feed.Visit(index, logits)
		}
	}
	return nil
}

// guesses splits a text at its spaces.
func guesses(text string) (list [][]int32) {
	for _, guess := range strings.Fields(text) {
		list = append(list, []int32(guess))
	}
	return list
}

func chain(text string) speculate.Draft { return speculate.Draft{Tokens: []int32(text)} }

func tree(text string) speculate.Draft { return speculate.Tree(guesses(text), 9) }

var _ = DescribeTable("Verify keeps the agreed part of a draft and adds a token, in one pass",
	func(ctx context.Context, draft speculate.Draft, want string, last speculate.Origin, kept ...int) {
		letters, draws := &alphabet{}, 0
		turn, err := scheduler.New(letters, 1).Begin(ctx)
		Expect(err).NotTo(HaveOccurred())
		block, err := speculate.Verifier{Turn: turn, Choose: func(logits []float32) speculate.Choice {
			draws++
			return speculate.Choice{ID: sample.Best(logits, 1)[0]}
		}}.Verify(ctx, []int32("ab"), draft)
		Expect(err).NotTo(HaveOccurred())

		var choices []speculate.Choice
		for _, id := range want {
			choices = append(choices, speculate.Choice{ID: id, Origin: speculate.Accepted})
		}
		choices[len(choices)-1].Origin = last
		Expect(block.Choices).To(Equal(choices))
		Expect([]int{letters.passes, draws}).To(Equal([]int{1, len(want)}))
		Expect(letters.kept).To(HaveExactElements(kept))
	},
	Entry("with no draft", chain(""), "c", speculate.Plain),
	Entry("with a right one", chain("cde"), "cdef", speculate.Bonus),
	Entry("with one that starts wrong", chain("mno"), "c", speculate.Correction),
	Entry("with one that goes wrong", chain("cmn"), "cd", speculate.Correction),
	Entry("with a tree that has a right path", tree("md cme cde"), "cdef", speculate.Bonus, 2, 5, 6),
	Entry("with a tree that is right in part", tree("md cme cn"), "cd", speculate.Correction, 2),
	Entry("with a tree that is wrong", tree("mc nc"), "c", speculate.Correction),
)

var _ = It("merges guesses into a tree, within its size", func() {
	Expect(speculate.Tree(guesses("abc abd ef"), 5)).To(Equal(speculate.Draft{Tokens: []int32("abcde"), Parents: []int{model.Root, 0, 1, 1, model.Root}}))
})

var _ = DescribeTable("NGram copies",
	func(ctx context.Context, sequence, want string) {
		all := guesses(want)
		Expect(speculate.NGram{}.Draft(ctx, []int32(sequence), 3, true)).To(Equal(all))
		Expect(speculate.NGram{}.Draft(ctx, []int32(sequence), 3, false)).To(Equal(all[:min(1, len(all))]))
	},
	Entry("what followed the last tokens", "ab1234 ab", "123"),
	Entry("from the longest match first", "abc111 bc222 abc", "111 222"),
	Entry("from the latest of equal matches first", "1ab1112ab2223ab", "222 111"),
	Entry("each guess once", "1ab1112ab1113ab", "111"),
	Entry("no further than the sequence goes", "abab", "ab"),
	Entry("nothing for a match of one token", "ab1234 b", ""),
	Entry("nothing from one token", "a", ""),
)

// drafting returns settings with a draft model, ready for a reply.
func drafting(ctx context.Context, settings speculate.Settings) speculate.Settings {
	settings.Tokens, settings.Model = 3, &speculate.DraftModel{Scheduler: scheduler.New(&alphabet{}, 1), VocabSize: 'z' + 1, ContextLength: 6}
	settings, end, err := settings.Begin(ctx, 0)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(end)
	return settings
}

var _ = DescribeTable("DraftModel drafts",
	func(ctx context.Context, sequence, want string) {
		Expect(drafting(ctx, speculate.Settings{}).Draft(ctx, []int32(sequence), 9)).To(HaveField("Tokens", BeEquivalentTo(want)))
	},
	Entry("up to the limit", "ab", "cde"),
	Entry("up to its first doubtful token", "uv", "wx"),
	Entry("up to the end of its context", "abcde", "fg"),
	Entry("nothing past its context", "abcdefgh", ""),
	Entry("nothing after a token that it lacks", "~a", ""),
	Entry("no token that the other model lacks", "z", "\x00"),
)

var _ = It("branches a tree only where the draft model has doubts", func(ctx context.Context) {
	Expect(drafting(ctx, speculate.Settings{TreeNodes: 9}).Draft(ctx, []int32("uv"), 9)).To(Equal(tree("wx w\x00 w\x01 w\x02")))
})

var _ = It("asks the next drafter only if one has no guess, and leaves room for the model's own token", func(ctx context.Context) {
	settings := drafting(ctx, speculate.Settings{Drafters: []speculate.Drafter{speculate.NGram{}}})
	Expect(settings.Draft(ctx, []int32("ab123ab"), 9)).To(Equal(chain("123")))
	Expect(settings.Draft(ctx, []int32("ab"), 3)).To(Equal(chain("cd")))
	Expect(settings.Draft(ctx, slices.Repeat([]int32("ab"), 3), 1)).To(BeZero())
})

var _ = It("keeps a draft model's state from before its guesses, and from the end of the prompt", func(ctx context.Context) {
	letters := &alphabet{}
	drafter := &speculate.DraftModel{Scheduler: scheduler.New(letters, 1), VocabSize: 'z' + 1, ContextLength: 99}
	settings, end, err := speculate.Settings{Tokens: 3, Model: drafter}.Begin(ctx, 3)
	Expect(err).NotTo(HaveOccurred())
	defer end()
	Expect(settings.Draft(ctx, []int32("abcde"), 9)).To(Equal(chain("fgh")))
	Expect(letters.snapshots).To(ContainElements(2, 5))
})
