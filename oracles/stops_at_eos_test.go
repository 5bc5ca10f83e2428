package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("stops-at-eos", func() {
	const check = "stops-at-eos"
	echo := func(content, finish string, replay ...history.Position) turn {
		return turn{prompt: "Repeat: apple river", answer: "apple river", exact: true, content: content, finish: finish, replay: replay}
	}
	exact := echo("apple river", "stop")
	after := func(rest ...history.Position) []history.Position { return append(agreed("apple", " river"), rest...) }

	twins("fails a server that prints the marker and goes on, from text alone", check,
		func() story { return alone(exact) },
		func() story { return alone(echo("apple river<|im_end|>\n<|im_start|>user", "length")) }, "1 of 1 reply ran past")

	twins("fails a server that strips the markers and goes on, from text alone", check,
		func() story { return alone(exact, echo("apple river river river", "length")) },
		func() story { return alone(exact, echo("apple river\nuser\nThanks", "length")) }, "1 of 2 replies ran past")

	twins("fails a server that hides all that follows, but not an end that falls on the cap", check,
		func() story {
			onTheCap := echo("apple river", "length")
			onTheCap.request = object{"max_tokens": 2}
			return alone(exact, onTheCap)
		},
		func() story { return alone(exact, echo("apple river", "length")) }, "ran past")

	twins("fails a role word that is glued to the answer", check,
		func() story { return alone(exact, echo("apple river apple", "length")) },
		func() story { return alone(exact, echo("apple riverassistant\n\nSure", "length")) }, "1 of 2 replies ran past")

	counted := func(tokens int) story {
		t := exact
		t.usage = object{"prompt_tokens": 9, "completion_tokens": tokens}
		return alone(t)
	}
	twins("sees from the usage that a server which says stop went on to the cap", check,
		func() story { return counted(3) }, func() story { return counted(40) }, "ran past")

	stoppingShort := func(margin float32) story {
		return compared(exact, echo("apple", "stop", agreed("apple")[0], instead(endOfTurn, " river", margin)))
	}
	twins("fails an end that comes too soon", check,
		func() story { return stoppingShort(0.1) }, func() story { return stoppingShort(3) }, "1 of 2 replies stopped before the end")

	twins("has the reference tell a chatty model from a lost end of turn", check,
		func() story {
			return compared(echo("apple river\nDone", "stop", after(instead("\n", endOfTurn, 0.1), agreed("Done")[0])...))
		},
		func() story {
			return compared(echo("apple river\nDone", "stop", after(instead("\n", endOfTurn, 3), agreed("Done")[0])...))
		}, "ran past")

	twins("fails an end-of-turn id in the middle of the tokens", check,
		func() story {
			return compared(echo("apple river Done", "stop", after(agreed(" Done", endOfTurn)...)...))
		},
		func() story {
			return compared(echo("apple river Done", "stop", after(agreed(endOfTurn, " Done", endOfTurn)...)...))
		}, "ran past")

	It("fails a marker that shows at the very end, whether or not the server names its tokens", func() {
		for _, fromText := range []bool{true, false} {
			shown := echo("apple river"+endOfTurn, "stop", after(agreed(endOfTurn)...)...)
			shown.fromText = fromText
			Expect(compared(shown).result(check).Verdict).To(Equal(oracles.Fail))
		}
	})

	It("shows where the reference would have stopped", func() {
		result := compared(echo("apple river\nMore", "length", after(instead("\n", endOfTurn, 3))...)).result(check)
		Expect(factsOf(result)).To(ContainSubstring(`expected: "<|im_end|>"`))
	})

	It("cannot tell a chatty model from an overrun without a reference", func() {
		Expect(alone(exact, echo("apple river\n\nAnything else?", "stop")).result(check)).To(haveVerdict(oracles.Inconclusive, "a chatty model"))
	})

	It("is no pass when no reply ended", func() {
		rambling := echo("Apples grow", "length", agreed("Apples", " grow")...)
		Expect(alone(rambling).result(check)).To(haveVerdict(oracles.Inconclusive, "no reply ended"))
		Expect(compared(rambling).result(check)).To(haveVerdict(oracles.Skipped, "as on the reference"))
	})

	It("counts the offsets of a draft block that the replies ended on", func() {
		s := alone(times(4, func(i int) turn {
			t := exact
			t.usage = object{"prompt_tokens": 9, "completion_tokens": []int{2, 3, 3, 10}[i]}
			return t
		})...)
		Expect(s.with(`{"block":8}`).result(check).Summary).To(HaveSuffix("the end fell on 2 of 8 offsets"))
		Expect(s.with(`{"block":24}`).result(check)).To(haveVerdict(oracles.Inconclusive, "only 3 of 24 offsets"))
		Expect(compared(s.turns...).with(`{"block":24}`).result(check).Verdict).To(Equal(oracles.Skipped))
	})

	It("says whether speculation was exercised", func() {
		Expect(alone(exact).result(check).Notes).To(ConsistOf(ContainSubstring("no drafted tokens")))
		drafted := exact
		drafted.reply = object{"timings": object{"draft_n": 8, "draft_n_accepted": 5}}
		Expect(alone(drafted).result(check)).To(And(HaveField("Notes", BeEmpty()), HaveField("Figures", map[string]float64{"drafted": 8, "accepted": 5})))
	})

	capped := func(finish string) func() story {
		return func() story {
			return alone(rightCall().but(func(t *turn) { t.reasoning, t.finish, t.request["max_tokens"] = "I need a tool.", finish, 1100 }))
		}
	}
	twins("finds generation that goes on unseen", "stops-at-eos", capped("tool_calls"), capped("length"), "ran past")

	It("leaves a call that was not parsed to the other checks", func() {
		Expect(alone(unparsed("{}")).result("stops-at-eos").Verdict).To(Equal(oracles.Pass))
	})

	It("does not pass an invented further call", func() {
		Expect(alone(calling("track", rightArguments, "track", "{}")).result("stops-at-eos").Verdict).To(Equal(oracles.Inconclusive))
	})

	twins("finds an invented result", "stops-at-eos", withCall(""), withCall("\nuser\n<tool_response>\n{}"), "ran past")

	concludes("is no pass on a blank reply", "stops-at-eos", oracles.Inconclusive, "no reply ended by itself", told(turn{}))

	concludes("is no pass on a stop string", "stops-at-eos", oracles.Inconclusive, "no reply ended by itself", told(turn{content: "a", request: object{"stop": "b"}}))

	concludes("says only what it saw: none ran past it", "stops-at-eos", oracles.Pass, "none ran past it", told(turn{content: "4", answer: "4", exact: true}))

	concludes("says only what it saw: none shows a next one", "stops-at-eos", oracles.Pass, "none shows a next one", told(turn{content: "Four. What else? Nothing."}))
})
