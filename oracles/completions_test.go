package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// completed is a greedy plain completion that counts so many prompt tokens. Its choices come backwards, which is sound.
func completed(request object, promptTokens int, texts ...string) history.Exchange {
	request = merged(object{"temperature": 0, "max_tokens": 12}, request)
	var choices []object
	var chunks []string
	for i := len(texts) - 1; i >= 0; i-- {
		choice := object{"index": i, "text": texts[i], "finish_reason": "stop", "logprobs": request["scores"]}
		choices, chunks = append(choices, choice), append(chunks, string(encode(object{"choices": []object{choice}})))
	}
	delete(request, "scores")
	if request["stream"] == true {
		return posted("/v1/completions", request, events(append(chunks, "[DONE]")...))
	}
	usage := object{"prompt_tokens": promptTokens, "completion_tokens": 3, "total_tokens": promptTokens + 3}
	return posted("/v1/completions", request, &history.Response{Status: 200, Body: encode(object{"choices": choices, "usage": usage})})
}

var _ = Describe("completions", func() {
	judged := func(exchanges ...history.Exchange) oracles.Result {
		return alone().followedBy("completions", exchanges...)
	}
	// scored has " 3" ahead by 9 nats, and then " 4" by so many. Servers spell that in two ways.
	scored := func(prompt any, lead float64, asChat bool) history.Exchange {
		scores := object{"tokens": []string{" 3", " 4"}, "token_logprobs": []int{0, 0}, "top_logprobs": []object{{" 3": 0, "x": -9}, {" 4": 0, " 5": -lead}}} //nolint:gocritic // The tokens begin with a space.
		if asChat {
			scores = object{"content": []object{entry(" 3", 0, " 3", 0, "x", -9), entry(" 4", 0, " 4", 0, " 5", -lead)}}
		}
		return completed(object{"prompt": prompt, "logprobs": 2, "scores": scores}, 5, " 3 4")
	}
	lone := func(prompt, text string) history.Exchange { return completed(object{"prompt": prompt}, 5, text) }
	stream := func(text string) history.Exchange { return completed(object{"prompt": "1 2", "stream": true}, 0, text) }

	DescribeTable("weighs a stream that parts by the server's logprobs", func(asChat bool) {
		parting := func(text string, more ...history.Exchange) oracles.Result {
			return judged(append(more, lone("1 2", " 3 4"), stream(" 3 4"), stream(text))...)
		}
		Expect(parting(" 3 5", scored("1 2", 0.2, asChat))).To(HaveField("Verdict", oracles.Pass))
		Expect(parting(" 3 5", scored("1 2", 8, asChat))).To(haveVerdict(oracles.Fail, "no near tie"))
		Expect(parting("3 4", scored("1 2", 0.2, asChat))).To(haveVerdict(oracles.Fail, "no near tie"))
		Expect(parting(" 3 5")).To(HaveField("Verdict", oracles.Inconclusive))
	}, Entry("in parallel lists", false), Entry("in entries", true))

	It("finds each choice of a batch by its index", func() {
		batch := func(stream bool, texts ...string) oracles.Result {
			return judged(lone("a", "A"), lone("b", "B"), lone("c", "C"), completed(object{"prompt": []string{"a", "b", "c"}, "stream": stream}, 15, texts...))
		}
		for _, stream := range []bool{false, true} {
			Expect(batch(stream, "A", "B", "C")).To(haveVerdict(oracles.Pass, "3 texts"))
			Expect(batch(stream, "A", "C", "B")).To(haveVerdict(oracles.Fail, "choice 1 has the text of prompt 2"))
			Expect(batch(stream, "A")).To(haveVerdict(oracles.Fail, "1 choice for a request of 3"))
		}
	})

	It("holds a batch to the sum of its prompts' counts", func() {
		counting := func(tokens int) oracles.Result {
			return alone().followedBy("completion-usage", lone("a", "A"), lone("b", "B"), completed(object{"prompt": []string{"a", "b"}}, tokens, "A", "B"))
		}
		Expect(counting(10)).To(HaveField("Verdict", oracles.Pass))
		Expect(counting(5)).To(haveVerdict(oracles.Fail, "a batch counts 5 prompt tokens, and its prompts alone 10"))
	})

	It("holds a reply to echo, its stop strings and max_tokens", func() {
		echo, stop := object{"prompt": "1 2", "echo": true}, object{"prompt": "1 2", "stop": "4"}
		Expect(judged(completed(echo, 5, "<s>1 2 3"))).To(HaveField("Verdict", oracles.Pass))
		Expect(judged(completed(echo, 5, " 3"))).To(haveVerdict(oracles.Fail, "echo is ignored"))
		Expect(judged(lone("1 2", " 3 4"), completed(stop, 5, " 3 "))).To(HaveField("Verdict", oracles.Pass))
		Expect(judged(lone("1 2", " 3 4"), completed(stop, 5, " 3 4"))).To(haveVerdict(oracles.Fail, "holds a stop string"))
		Expect(judged(completed(object{"prompt": "1", "max_tokens": 2}, 5, " 2 3 4"))).To(haveVerdict(oracles.Fail, "max_tokens of 2"))
	})

	It("holds a rendered prompt to its chat request's reply and count", func() {
		ids := []int{1, 2, 3, 4, 5}
		rendered := func(said string, exchanges ...history.Exchange) oracles.Result {
			chat := turn{content: said, promptTokens: 5, usage: object{"prompt_tokens": 5, "completion_tokens": 3}}
			return compared(chat).followedBy("completions", append(exchanges, scored("P", 8, false))...)
		}
		asIDs := func(text string) history.Exchange { return completed(object{"prompt": ids}, 5, text) }
		Expect(rendered("3 4", lone("P", " 3 4"), asIDs(" 3 4"))).To(haveVerdict(oracles.Pass, "2 texts"))
		Expect(rendered("3 5", lone("P", " 3 4"), asIDs(" 3 4"))).To(haveVerdict(oracles.Fail, "than as chat"))
		Expect(rendered("3 4", lone("P", " 3 4"), asIDs(" 3 5"))).To(haveVerdict(oracles.Fail, "than in its other form"))
		Expect(rendered("3 4", completed(object{"prompt": "P"}, 6, "Other"), asIDs(" 3 4"))).To(haveVerdict(oracles.Pass, "1 text"), "a second BOS")
		Expect(rendered("3 4", completed(object{"prompt": "P"}, 14, " 3 4"))).To(haveVerdict(oracles.Fail, "a prompt of 5 tokens counts 14"))
	})

	It("fails a server that stops serving what it served", func() {
		again := lone("1 2", " 3")
		Expect(judged(lone("1 2", " 3"), stream(" 3"), again)).To(HaveField("Verdict", oracles.Pass))
		again.Response = history.Response{Status: 404, Body: history.Bytes(`{"error": "worker died"}`)}
		Expect(judged(lone("1 2", " 3"), stream(" 3"), again)).To(haveVerdict(oracles.Fail, "worker died"))
	})

	It("passes nothing that it could not compare", func() {
		Expect(judged(lone("1 2", " "), stream(" "))).To(HaveField("Verdict", oracles.Inconclusive))
		Expect(judged(lone("a", "A"), posted("/v1/completions", object{"prompt": []string{"a", "b"}}, refusal("one prompt")))).To(HaveField("Verdict", oracles.Skipped))
		Expect(alone(turn{content: "4"}).followedBy("completions")).To(haveVerdict(oracles.Skipped, "only the bundled engine"))
	})
})
