package oracles_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("same-prefill", func() {
	const check = "same-prefill"
	// scored has a reply of one token, at -0.1, to each of several prompts, and what the server then gives that token.
	scored := func(change func(*turn), prefill ...float64) func() story {
		return func() story {
			return alone(times(len(prefill), func(i int) turn {
				t := turn{prompt: fmt.Sprint("prompt ", i), content: "4", logprobs: []object{entry("4", -0.1, "4", -0.1, "5", -3)}}
				t.reply, t.choice = object{"prompt_token_ids": []int{1, 10 + i}}, object{"token_ids": []int{4}}
				t.rescore = &history.Response{Status: 200, Body: encode(object{"choices": []object{{"logprobs": object{"token_logprobs": []any{nil, -9, prefill[i]}}}}})}
				if change != nil {
					change(&t)
				}
				return t
			})...).on(func(t *history.Target) { t.TokenIDs = true })
		}
	}
	sound := []float64{-0.1, -0.1, -0.1, -0.1, -0.1, -0.1}

	twins("allows for quantized kernels", check, scored(nil, -0.5, -0.9), scored(nil, -4, -6), "not those that it gives the same tokens in a prompt")
	twins("lets one prompt in eight stray", check, scored(nil, append(sound, -0.1, -4)...), scored(nil, append(sound, -4, -4)...), "2 of 8")

	It("wants more prompts after one that strays", func() {
		result, needs := scored(nil, -0.1, -4)().judged(check)
		Expect(result).To(haveVerdict(oracles.Inconclusive, "1 of 2 prompts"))
		Expect(needs.Round).To(BeTrue())
	})

	It("scores the same tokens once", func() {
		s := scored(nil, -0.1)()
		s.turns = append(s.turns, s.turns[0])
		_, needs := oracles.Judge(s.record(check), nil)
		Expect(needs.Rescores).To(ConsistOf(1))
	})

	DescribeTable("neither passes nor fails", func(change func(*turn), verdict oracles.Verdict, summary string) {
		Expect(scored(change, -4, -6)().result(check)).To(haveVerdict(verdict, summary))
	},
		Entry("a sampled reply", func(t *turn) { t.request = object{"temperature": 0.1} }, oracles.Skipped, "no greedy reply"),
		Entry("a penalized one", func(t *turn) { t.request = object{"frequency_penalty": 1} }, oracles.Skipped, "no greedy reply"),
		Entry("logprobs taken after the sampler", func(t *turn) { t.logprobs = []object{entry("4", 0, "4", 0, "5", -9999)} }, oracles.Skipped, "raw logprob"),
		Entry("a server with no route", func(t *turn) { t.rescore = &history.Response{Status: 404} }, oracles.Skipped, "no route"),
		Entry("a route that hangs", func(t *turn) { t.rescore = &history.Response{Failure: &history.Failure{Message: "timeout"}} }, oracles.Error, "timeout"),
		Entry("a step that asks for no logprobs", func(t *turn) { t.logprobs = nil }, oracles.Inconclusive, "ask for them"),
	)
})
