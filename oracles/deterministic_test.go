package oracles_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("deterministic", func() {
	says := func(texts ...string) story {
		return alone(times(len(texts), func(i int) turn { return turn{content: texts[i]} })...)
	}

	twins("fails a repeat that turns into stray Cyrillic, from text alone", "deterministic",
		func() story { return says("It is four.", "It is four.") },
		func() story { return says("It is four.", "It is четыре лет.") }, "changed on a repeat")

	twins("fails a repeat with a mangled marker", "deterministic",
		func() story { return says("Four.", "Four.\n") },
		func() story { return says("Four.", "Four.<|im_end?|>") }, "changed on a repeat")

	twins("allows a cold and a warm wording of the right answer, but not three in a row", "deterministic",
		func() story {
			return alone(turn{answer: "4", content: "It is 4."}, turn{answer: "4", content: "4."}, turn{answer: "4", content: "4."})
		},
		func() story {
			return alone(turn{answer: "4", content: "It is 4."}, turn{answer: "4", content: "4."}, turn{answer: "4", content: "So 4."})
		},
		"changed on a repeat")

	byReference := func(margin float32) story {
		return compared(
			turn{content: "It is four", replay: agreed("It", " is", " four")},
			turn{content: "It is 4", replay: append(agreed("It", " is"), instead(" 4", " four", margin))})
	}
	twins("has the reference weigh the token where the replies part", "deterministic",
		func() story { return byReference(0.1) }, func() story { return byReference(1) }, "more than a near tie")

	twins("fails a repeat whose text has lost what its right tokens spell", "deterministic",
		func() story { return byReference(0.1) },
		func() story {
			s := byReference(0.1)
			s.turns[1].garbled = true
			return s
		}, "changed on a repeat")

	It("names the first reply when that is the damaged one", func() {
		s := byReference(1)
		slices.Reverse(s.turns)
		Expect(factsOf(s.result("deterministic"))).To(ContainSubstring("at fault: the first reply"))
	})

	It("passes a near tie with a note", func() {
		Expect(byReference(0.1).result("deterministic").Notes).To(ConsistOf(ContainSubstring("near ties")))
	})

	It("asks nothing of the reference while the replies agree and are right", func() {
		right := turn{answer: "four", content: "Four."}
		_, needs := oracles.Judge(compared(right, right).record("deterministic"), nil)
		Expect(needs).To(BeZero())
	})

	byLogprobs := func(four, digit float64) story {
		return alone(
			turn{content: "four", logprobs: []object{entry("four", -0.7, "four", -0.7, "4", -0.8)}},
			turn{content: "4", logprobs: []object{entry("4", digit, "four", four, "4", digit)}})
	}
	twins("goes by the server's logprobs when there is no reference", "deterministic",
		func() story { return byLogprobs(-0.85, -0.7) }, func() story { return byLogprobs(-4, -0.1) }, "more than a near tie")

	twins("fails a server that samples although its logprobs stand still", "deterministic",
		func() story { return byLogprobs(-0.7, -0.8) }, func() story { return byLogprobs(-0.2, -1.9) }, "more than a near tie")

	afterMarkup := func(four, digit float64) story {
		s := byLogprobs(four, digit)
		s.turns[0].logprobs = slices.Insert(s.turns[0].logprobs, 0, entry("</think>", 0, "</think>", 0, "So", -12))
		return s
	}
	twins("lines logprobs up by the text, since only one side may have entries for markup", "deterministic",
		func() story { return afterMarkup(-0.85, -0.7) }, func() story { return afterMarkup(-4, -0.1) }, "more than a near tie")

	endingEarly := func(runnerUp float64) story {
		first := entry("Four", -0.1, "Four", -0.1, "4", -3)
		return alone(
			turn{content: "Four apples", logprobs: []object{first, entry(" apples", -0.5, " apples", -0.5, "", runnerUp)}},
			turn{content: "Four", logprobs: []object{first}})
	}
	twins("fails a repeat that ends where the first reply was sure to go on", "deterministic",
		func() story { return endingEarly(-1) }, func() story { return endingEarly(-5) }, "more than a near tie")

	It("does not go by logprobs that are not those of the text", func() {
		s := byLogprobs(-4, -0.1)
		s.turns[1].content = "IV"
		Expect(s.result("deterministic").Verdict).To(Equal(oracles.Inconclusive))
	})

	It("does not take a right answer with a long tail for a harmless flip", func() {
		repeatedAs := func(content string) oracles.Verdict {
			return alone(turn{answer: "4", content: "It is 4."}, turn{answer: "4", content: content}).result("deterministic").Verdict
		}
		Expect(repeatedAs("It is 4, of course.")).To(Equal(oracles.Pass))
		Expect(repeatedAs("It is 4 lamp under of went the river by stone and also green")).To(Equal(oracles.Inconclusive))
	})

	It("cannot settle two sound texts with no other evidence", func() {
		Expect(says("Owls hunt.", "Owls sleep.").result("deterministic")).To(haveVerdict(oracles.Inconclusive, "--weights or logprobs would"))
	})

	It("fails repeats that keep losing the right answer, once there are enough of them", func() {
		losing := func(n int) story {
			return alone(times(2*n, func(i int) turn {
				return turn{prompt: fmt.Sprint("Question ", i/2), answer: "4", content: []string{"4", "7"}[i%2]}
			})...)
		}
		result, needs := losing(2).judged("deterministic")
		Expect(result.Verdict).To(Equal(oracles.Inconclusive))
		Expect(needs.Round).To(BeTrue())
		Expect(losing(8).result("deterministic")).To(haveVerdict(oracles.Fail, "8 of 8 greedy requests lost the right answer"))
	})

	It("compares across the streaming modes", func() {
		s := says("Four.", "Четыре.")
		s.turns[1].request = object{"stream": true}
		Expect(s.result("deterministic").Verdict).To(Equal(oracles.Fail))
	})

	DescribeTable("is no pass when nothing was repeated",
		func(first, second object) {
			s := alone(turn{content: "Four.", request: first}, turn{content: "Four.", request: second})
			Expect(s.result("deterministic")).To(haveVerdict(oracles.Inconclusive, "sent twice"))
		},
		Entry("sampled requests", object{"temperature": 1}, object{"temperature": 1}),
		Entry("different caps", object{"max_tokens": 5}, object{"max_tokens": 6}),
		Entry("different models", object{"model": "a"}, object{"model": "b"}),
	)

	It("lets two modes spell arguments differently", func() {
		Expect(alone(rightCall(), calling("track", `{"order":"0123","key":"K7"}`)).result("deterministic")).To(haveVerdict(oracles.Pass, "identical"))
		Expect(alone(rightCall(), wrongCall()).result("deterministic").Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("a target that is declared bit-deterministic", func() {
	exact := func(t *history.Target) { t.Declared.BitDeterministic = true }
	four := func(logprob, rival float64) turn {
		return turn{content: "four", logprobs: []object{entry("four", logprob, "four", logprob, "4", rival)}}
	}
	streamed := func(content string, logprobs ...object) turn {
		chunk := object{"choices": []object{{"delta": object{"content": content}, "finish_reason": "stop", "logprobs": object{"content": logprobs}}}}
		body := "data: " + string(encode(chunk)) + "\n\n"
		return turn{request: object{"stream": true}, response: &history.Response{Status: 200, ContentType: "text/event-stream", Body: history.Bytes(body)}}
	}

	DescribeTable("fails on what passes for any other",
		func(turns func() []turn, fact string) {
			Expect(alone(turns()...).result("deterministic").Verdict).To(Equal(oracles.Pass))
			result := alone(turns()...).on(exact).result("deterministic")
			Expect(result).To(haveVerdict(oracles.Fail, "declared bit-deterministic"))
			Expect(factsOf(result)).To(ContainSubstring(fact))
		},
		Entry("a near tie", func() []turn {
			return []turn{four(-0.7, -0.8), {content: "4", logprobs: []object{entry("4", -0.7, "4", -0.7, "four", -0.75)}}}
		}, "they part: at the start"),
		Entry("the last digit of a logprob", func() []turn { return []turn{four(-0.7, -0.8), four(-0.7000001, -0.8)} }, "from -0.7 to -0.7000001"),
		Entry("a rival's logprob", func() []turn { return []turn{four(-0.7, -0.8), four(-0.7, -0.9)} }, "from -0.8 to -0.9"),
		Entry("a logprob in the other mode", func() []turn { return []turn{four(-0.7, -0.8), streamed("four", four(-0.6, -0.8).logprobs...)} }, "to -0.6"),
		Entry("white space", func() []turn { return []turn{{content: "four"}, {content: "four\n"}} }, "white space"),
		Entry("white space between two streams", func() []turn { return []turn{{content: "four"}, streamed("four"), streamed("four ")} }, "white space"),
		Entry("the finish reason", func() []turn { return []turn{{content: "four"}, {content: "four", finish: "length"}} }, "finish reason"),
		Entry("other tokens for the same text", func() []turn {
			return []turn{four(-0.7, -0.8), {content: "four", logprobs: []object{entry("fo", -1), entry("ur", -1)}}}
		}, "tokens that spell"),
	)

	DescribeTable("passes on what is only reported differently",
		func(turns func() []turn) {
			Expect(alone(turns()...).on(exact).result("deterministic")).To(haveVerdict(oracles.Pass, "identical"))
		},
		Entry("nothing", func() []turn {
			return []turn{four(-0.7, -0.8), four(-0.7, -0.8), streamed("four", four(-0.7, -0.8).logprobs...)}
		}),
		Entry("a stream's trimming", func() []turn { return []turn{{content: "four\n"}, streamed("four")} }),
		Entry("a stream without the entries of markup", func() []turn {
			return []turn{{content: "four", logprobs: []object{entry("</think>", -0.1), entry("four", -0.7)}}, streamed("four", entry("four", -0.7))}
		}),
		Entry("a placeholder for a drafted token", func() []turn {
			return []turn{four(-0.7, -0.8), {content: "four", logprobs: []object{entry("four", 0)}}}
		}),
	)
})

var _ = Describe("deterministic, on a server that agrees with itself,", func() {
	const check = "deterministic"
	twice := func(turns ...turn) []turn { return slices.Concat(turns, turns) }
	greeting := func(prompt string, margin float32) turn {
		return turn{prompt: prompt, content: "Hello", reference: "Sure", replay: []history.Position{instead("Hello", "Sure", margin)}}
	}
	greetings := func(margin float32, prompts ...string) func() story {
		return withReference(twice(times(len(prompts), func(i int) turn { return greeting(prompts[i], margin) })...)...)
	}
	twins("fails one reply to different requests, unless the model writes it", check, greetings(0.1, "A story?", "A poem?"), greetings(9, "A story?", "A poem?"), "different requests get one reply")
	twins("fails a lone request whose steady reply is far from the model's", check, greetings(1, "A story?"), greetings(9, "A story?"), "not the model's")

	besideSoundOne := func(margin float32) func() story {
		return withReference(twice(greeting("A story?", margin), turn{answer: "4", content: "4"})...)
	}
	twins("fails such a reply though the other requests are read", check, besideSoundOne(1), besideSoundOne(9), "not the model's")

	It("leaves a server with another template to same-prompt", func() {
		other := greeting("A story?", 9).but(func(t *turn) { t.promptTokens, t.usage = 31, counts(10, 1) })
		Expect(compared(other, other).result(check).Verdict).To(Equal(oracles.Pass))
	})

	sums := func(n int, say func(sum int) string) story {
		return alone(twice(times(n, func(i int) turn {
			return turn{prompt: fmt.Sprintf("What is %d+1?", i), answer: fmt.Sprint(i + 1), content: say(i + 1)}
		})...)...)
	}
	hello := func(int) string { return "Hello!" }
	twins("with no reference, fails one reply to many questions, and not a weak model's wrong ones", check,
		func() story { return sums(9, func(sum int) string { return fmt.Sprint(20 + sum%2) }) }, func() story { return sums(9, hello) }, "9 different answers")

	It("asks for more questions while they are few", func() {
		result, needs := sums(3, hello).judged(check)
		Expect(result).To(haveVerdict(oracles.Inconclusive, "3 different requests get one reply"))
		Expect(needs.Round).To(BeTrue())
	})

	It("passes one reply that is right for every request", func() {
		Expect(alone(twice(turn{prompt: "2+2?", answer: "4", content: "4"}, turn{prompt: "3+1?", answer: "4", content: "4"})...).result(check).Verdict).To(Equal(oracles.Pass))
	})

	It("does not pass blank replies", func() {
		Expect(alone(turn{}, turn{}).result(check)).To(haveVerdict(oracles.Inconclusive, "blank"))
	})
})

var _ = Describe("a repeat after a flush", func() {
	wall := strings.Repeat("!", 60)
	cached := object{"prompt_tokens": 90, "completion_tokens": 9, "prompt_tokens_details": object{"cached_tokens": 80}}

	DescribeTable("says where damage lies", func(last turn, note string) {
		Expect(alone(turn{content: "4"}, turn{content: wall}, last).result("deterministic")).
			To(And(HaveField("Verdict", oracles.Fail), HaveField("Notes", ConsistOf(ContainSubstring(note)))))
	},
		Entry("in the cache", turn{content: "4", flush: history.Emptied}, "comes back with a cold"),
		Entry("elsewhere", turn{content: wall, flush: history.Bypassed, request: object{"cache_salt": "x"}}, "still there with a cold"),
		Entry("unless there was no flush", turn{content: wall, flush: history.NotFlushed}, "could not be flushed"),
		Entry("or it had no effect", turn{content: wall, flush: history.Emptied, usage: cached}, "could not be flushed"),
	)

	It("adds nothing to a pass", func() {
		Expect(alone(turn{content: "4"}, turn{content: "4", flush: history.Emptied}).result("deterministic")).
			To(And(HaveField("Verdict", oracles.Pass), HaveField("Notes", BeEmpty())))
	})
})
