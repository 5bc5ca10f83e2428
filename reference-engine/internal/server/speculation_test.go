package server_test

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// guess drafts the tokens of a set reply, whatever has been said so far.
type guess []int32

func (g guess) Draft(_ context.Context, sequence []int32, limit int, _ bool) ([][]int32, error) {
	said := min(len(sequence)-slices.Index(sequence, bot)-1, len(g))
	if said == len(g) {
		return nil, nil
	}
	return [][]int32{g[said:min(said+limit, len(g))]}, nil
}

func guessing(reply string, tokens int) func(*server.Config) {
	return func(config *server.Config) {
		config.Speculation = speculate.Settings{Drafters: []speculate.Drafter{guess(encode(reply))}, Tokens: tokens}
	}
}

const draftCounts = "usage.completion_tokens_details.[accepted_prediction_tokens,rejected_prediction_tokens]"

var _ = Describe("Speculation", func() {
	DescribeTable("ends the reply where the model does, and counts the drafted tokens",
		func(script, draft string, overrides object, text, counts string) {
			toy := saying(script, guessing(draft, 3))
			Expect(toy.complete(chatRoute, overrides).Text).To(Equal(text))
			Expect(toy.post(chatRoute, request(chatRoute, overrides)).get(draftCounts).Raw).To(Equal(counts))
		},
		Entry("at a stop token in the draft", "ab<end>cdef", "ab<end>cdef", nil, "ab", "[2,1]"),
		Entry("at a stop token as the bonus", "abcd<end>ef", "abcd<end>ef", nil, "abcd", "[3,0]"),
		Entry("at a stop token that corrects the draft", "ab<end>cdef", "abXcdef", nil, "ab", "[1,2]"),
		Entry("not at a stop token that only the draft has", "abc<end>", "a<end>", nil, "abc", "[0,1]"),
		Entry("at a stop string in the draft", "abcdef", "abcdef", object{"stop": "bc"}, "a", "[2,1]"),
		Entry("at the cap", "abcdef", "abcdef", object{"max_tokens": 3}, "abc", "[1,0]"),
		Entry("at the end of the context", strings.Repeat("a", 50), strings.Repeat("a", 50), nil, strings.Repeat("a", 36), "[26,0]"),
	)

	It("changes nothing in a reply, whatever the draft and wherever the reply ends", func() {
		pieces := rapid.SampledFrom([]string{"Hello", "ld", "é", "😀", "\n", "<think>", "</think>", "<end>", callG})
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			script := strings.Join(rapid.SliceOfN(pieces, 2, 6).Draw(t, "script"), "")
			draft := strings.Replace(script, rapid.SampledFrom([]string{"?", "ld", "e", ">"}).Draw(t, "mistake"), "x", 1)
			body := request(chatRoute, withTools, object{
				"temperature": rapid.SampledFrom([]float64{0, 0.7}).Draw(t, "temperature"), "seed": rapid.Int64().Draw(t, "seed"),
				"max_tokens": rapid.IntRange(1, 80).Draw(t, "cap"), "stop": rapid.SampledFrom([]string{"?", "ol", "é😀"}).Draw(t, "stop"),
				"parallel_tool_calls": rapid.Bool().Draw(t, "parallel"), "logprobs": true, "top_logprobs": 2, "return_token_ids": true,
			})
			speculating := saying(script, able(dialect.Hermes), guessing(draft, rapid.IntRange(1, 9).Draw(t, "tokens")))
			NewWithT(t).Expect(speculating.complete(chatRoute, body)).To(Equal(saying(script, able(dialect.Hermes)).complete(chatRoute, body)))
		})
	})

	It("fails on non-finite logits only if the plain engine would reach them", func() {
		overflowAfter := func(script string) response {
			toy := saying(script, guessing("abcd", 3))
			toy.tamper = func(_ context.Context, said int, logits []float32) {
				if said == 3 {
					logits[0] = float32(math.NaN())
				}
			}
			return toy.send(http.MethodPost, chatRoute, request(chatRoute))
		}
		Expect(overflowAfter("ab<end>").get("choices.0.message.content").Str).To(Equal("ab"))
		expectError(overflowAfter("abcd"), http.StatusInternalServerError, "non_finite_logits", "NaN")
	})
})
