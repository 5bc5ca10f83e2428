package oracles_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("batched", func() {
	// judge takes batches of streams that were all sent at once, each given by when its text began and ended, in ms.
	judge := func(options string, batches ...[][2]time.Duration) (oracles.Result, oracles.Needs) {
		c := alone().on(func(t *history.Target) { t.Streaming = true }).with(options).record("batched")
		for _, batch := range batches {
			for _, span := range batch {
				exchange := streamed(turn{content: "Once"}).exchange(len(c.Samples) + 1)
				exchange.Concurrent, exchange.Response.Elapsed = len(batch), time.Minute
				exchange.Response.FirstToken, exchange.Response.LastToken = span[0]*time.Millisecond, span[1]*time.Millisecond
				Expect(c.Add(history.Event{Exchange: exchange})).To(Succeed())
			}
		}
		results, needs := oracles.Judge(c, nil)
		return results[0], needs
	}
	together, twoSlots, inTurn := [][2]time.Duration{{1, 9}, {2, 9}, {3, 9}}, [][2]time.Duration{{1, 9}, {2, 9}, {10, 19}}, [][2]time.Duration{{1, 4}, {5, 8}, {9, 12}}

	DescribeTable("goes by streams that interleave", func(verdict oracles.Verdict, summary string, batches ...[][2]time.Duration) {
		result, needs := judge("", batches...)
		Expect(result).To(haveVerdict(verdict, summary))
		Expect(needs.Round).To(Equal(verdict == oracles.Inconclusive && len(batches) > 0))
	},
		Entry("all at once", oracles.Pass, "3 of 3", together),
		Entry("in flight together, and served in turn", oracles.Inconclusive, "at most 1 of 3", inTurn),
		Entry("one short of the batch", oracles.Inconclusive, "at most 2 of 3", twoSlots, twoSlots),
		Entry("all at once in a later round", oracles.Pass, "3 of 3", inTurn, twoSlots, together),
		Entry("a server with two slots", oracles.Pass, "the server's limit", twoSlots, twoSlots, twoSlots, twoSlots),
		Entry("a server with one", oracles.Skipped, "one request at a time", inTurn, inTurn, inTurn, inTurn),
		Entry("and a client that once fell behind", oracles.Skipped, "one request at a time", inTurn, twoSlots, inTurn, inTurn),
		Entry("a slow one, sooner", oracles.Skipped, "in 2 batches", [][2]time.Duration{{1, 900}, {901, 1800}}, [][2]time.Duration{{1, 900}, {901, 1800}}),
		Entry("no batch", oracles.Inconclusive, "use concurrent"),
	)

	It("can be content with fewer", func() {
		result, _ := judge(`{"at_least":2}`, twoSlots)
		Expect(result.Verdict).To(Equal(oracles.Pass))
	})
})

var _ = Describe("cache-hit", func() {
	cached := func(tokens int) turn {
		return turn{content: "4", usage: merged(counts(300, 1), object{"prompt_tokens_details": object{"cached_tokens": tokens}})}
	}
	DescribeTable("wants most of a repeated prompt found in the cache", func(verdict oracles.Verdict, turns ...turn) {
		Expect(alone(turns...).result("cache-hit").Verdict).To(Equal(verdict))
	},
		Entry("a hit", oracles.Pass, cached(0), cached(256)), Entry("none", oracles.Skipped, cached(0), cached(0)),
		Entry("the template's opening", oracles.Skipped, cached(3), cached(3)), Entry("no repeat", oracles.Inconclusive, cached(256)),
	)

	It("as a case's subject, leaves the other checks able to fail it and not to pass it", func() {
		overall := func(turns ...turn) oracles.Verdict {
			c := alone(turns...).record("deterministic", "cache-hit")
			c.Plan.Checks[1].Subject = true
			results, _ := oracles.Judge(c, nil)
			return oracles.Overall(results)
		}
		Expect(overall(cached(0), cached(256))).To(Equal(oracles.Pass))
		Expect(overall(cached(0), cached(0))).To(Equal(oracles.Skipped))
		Expect(overall(cached(0), cached(0).but(func(t *turn) { t.content = "4<|im_end?|>" }))).To(Equal(oracles.Fail))
	})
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
		Expect(refereed(other, other).result(check).Verdict).To(Equal(oracles.Pass))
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

var _ = Describe("tool-choice: required", func() {
	const check = "tool-choice"
	required := object{"tool_choice": "required", "max_tokens": 400}
	answered := calling().but(func(t *turn) { t.content = "2+2 equals 4." })
	capped := func(content string) turn {
		return calling().asking(required).but(func(t *turn) { t.content, t.finish = content, "length" })
	}
	wanted := rightCall().but(func(t *turn) { t.prompt = "Where is my order?" })
	twins("fails a reply that runs on to max_tokens in place of the call", check,
		told(answered, wanted, rightCall().asking(required), wanted.asking(required)),
		told(answered, wanted, capped("2+2 equals 4."+strings.Repeat("\u200b", 345)), wanted.asking(required)), "runs on to max_tokens")

	DescribeTable("is not shown by", func(turns ...turn) { Expect(alone(turns...).result(check).Verdict).To(Equal(oracles.Inconclusive)) },
		Entry("a call that the model makes unasked", wanted, wanted.asking(required)),
		Entry("a call with no free request to compare it with", wanted.asking(required)),
		Entry("a call beside a reply that ran out", wanted.asking(required), capped("Let me see.")),
		Entry("a call that the cap cut, in any family's tags", answered, capped("[TOOL_CALLS]track[ARGS]{\"key\": \""+strings.Repeat("K", 300))),
	)
})

var _ = Describe("A check that has not seen what it is about", func() {
	three := turn{request: object{"n": 3, "temperature": 0.01}, optional: true}
	choices := func(texts ...string) turn {
		return three.but(func(t *turn) {
			t.reply = object{"choices": times(len(texts), func(i int) object {
				return object{"index": i, "finish_reason": "stop", "message": object{"content": texts[i]}}
			})}
		})
	}
	twins("framing still finds an empty choice just above temperature 0", "framing", told(choices("4", "4", "4")), told(choices("4", "", "4")), "a choice is empty")

	secret := turn{content: "Yes.", secrets: []string{"red fox", "old owl"}}
	DescribeTable("does not pass", func(check string, verdict oracles.Verdict, tell func() story) {
		Expect(tell().result(check).Verdict).To(Equal(verdict))
	},
		Entry("several choices that were refused", "framing", oracles.Skipped, told(three.getting(refusal("n must be 1")), turn{content: "4"})),
		Entry("a call that never came", "framing", oracles.Inconclusive, told(calling())),
		Entry("a call that the model cannot make", "framing", oracles.Skipped, withReference(calling())),
		Entry("no random value but the request's own", "no-cross-talk", oracles.Inconclusive, told(secret, secret)),
		Entry("a stop string that never came near", "stop-strings", oracles.Inconclusive,
			told(turn{content: "red green"}, turn{content: "red green", request: object{"stop": "###"}})),
	)
})
