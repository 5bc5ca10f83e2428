package oracles_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("known-answer", func() {
	const check = "known-answer"
	right := turn{answer: "4", content: "It is 4."}
	wrong := func(reference string, margin float32) turn {
		return turn{answer: "4", content: "5", reference: reference, replay: []history.Position{instead("5", "4", margin)}}
	}

	twins("fails a miss only when the reference gets it right", check,
		func() story { return compared(right, wrong("6", 3)) },
		func() story { return compared(right, wrong("4", 3)) }, "the reference gets right")

	twins("fails a miss only when it is more than a near tie", check,
		func() story { return compared(right, wrong("4", 0.1)) },
		func() story { return compared(right, wrong("4", 3)) }, "by more than noise")

	twins("goes by the replay alone if the reference only scores", check,
		func() story { return compared(right, wrong("4", 0.1)).layerByLayer() },
		func() story { return compared(right, wrong("6", 3)).layerByLayer() }, "text that the model would not write")

	cutAt := func(limit int) story {
		return compared(right, turn{
			request: object{"max_tokens": limit}, answer: "4", content: "It is", finish: "length", reference: "It's 4", replay: agreed("It", " is"),
		})
	}
	It("excuses an answer that the cap cut off, but not one that claims a cap that is far away", func() {
		Expect(cutAt(2).result(check).Verdict).To(Equal(oracles.Pass))
		Expect(cutAt(40).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("can be told not to trust a reference that misses too", func() {
		miss := wrong("6", 0)
		miss.prompt = "And 3+1?"
		s := compared(right, miss)
		Expect(s.result(check).Verdict).To(Equal(oracles.Pass))
		Expect(s.with(`{"trust_reference":false}`).result(check)).To(haveVerdict(oracles.Inconclusive, "or the file is damaged"))
		Expect(s.with(`{"trust_reference":false,"at_least":0.5}`).result(check).Verdict).To(Equal(oracles.Pass))
	})

	It("skips a task that the model cannot do on the reference either", func() {
		result := compared(wrong("6", 0)).result(check)
		Expect(result).To(haveVerdict(oracles.Skipped, "on the reference either"))
		Expect(result.Lacks).To(Equal(history.FeatureSkill))
	})

	It("lets a reference on other weights excuse a near miss, but never convict", func() {
		Expect(compared(right, wrong("4", 2.5)).on(otherWeights).result(check).Verdict).To(Equal(oracles.Pass))
		Expect(compared(right, wrong("4", 3.5)).on(otherWeights).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("leaves a miss with no control unsettled, unless the scenario allows for some", func() {
		miss := wrong("", 0)
		miss.prompt = "And 3+1?"
		Expect(alone(right, miss).result(check)).To(haveVerdict(oracles.Inconclusive, "only 1 of 2"))
		Expect(alone(right, miss).with(`{"at_least":0.5}`).result(check)).To(haveVerdict(oracles.Pass, "1 of 2"))
		Expect(alone(miss).with(`{"at_least":0}`).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("counts a repeated prompt as missed if any of its replies misses", func() {
		Expect(alone(right, right, right).result(check).Verdict).To(Equal(oracles.Pass))
		Expect(alone(right, wrong("", 0), right).result(check)).To(haveVerdict(oracles.Inconclusive, "only 2 of 3"))
	})

	It("fails without a reference on a clear gap to the sentinels, and on nothing less", func() {
		rounds := func(n, easyMisses int) story {
			return alone(times(2*n, func(i int) turn {
				t := map[bool]turn{true: right, false: wrong("", 0)}[i%2 == 0 && i/2 >= easyMisses]
				t.prompt, t.round, t.sentinel = fmt.Sprint("Question ", i), i/2, i%2 == 0
				return t
			})...)
		}
		result, needs := rounds(2, 0).judged(check)
		Expect(result.Verdict).To(Equal(oracles.Inconclusive))
		Expect(needs.Round).To(BeTrue())
		Expect(rounds(8, 0).result(check)).To(haveVerdict(oracles.Fail, "8 of 8 requests miss their answer, against 0 of the 8"))
		Expect(rounds(8, 3).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	// poisoned has rounds of a sentinel, a hard step and a later sentinel, of which only the last may miss.
	poisoned := func(rounds int, later turn) story {
		return alone(times(3*rounds, func(i int) turn {
			t := []turn{right, right, later}[i%3]
			t.prompt, t.round, t.sentinel = fmt.Sprint("Question ", i), i/3, i%3 != 1
			return t
		})...).with(`{"at_least":0.3}`)
	}
	twins("fails easy requests that miss only after the hard ones", check,
		func() story { return poisoned(8, right) }, func() story { return poisoned(8, wrong("", 0)) }, "8 of 8 requests miss")

	It("does not let one group's right answers make up another's share", func() {
		Expect(poisoned(2, wrong("", 0)).result(check)).To(haveVerdict(oracles.Inconclusive, "only 4 of 6"))
	})

	DescribeTable("matches answers",
		func(answer string, exact bool, content string, verdict oracles.Verdict) {
			Expect(alone(turn{answer: answer, exact: exact, content: content}).result(check).Verdict).To(Equal(verdict))
		},
		Entry("in any case", "Tokyo", false, "It is TOKYO.", oracles.Pass),
		Entry("as a whole number", "4", false, "It is 14.", oracles.Inconclusive),
		Entry("after a false start", "4", false, "Not 14 but 4", oracles.Pass),
		Entry("as a whole word", "Au", false, "Because", oracles.Inconclusive),
		Entry("inside Chinese text", "北京", false, "是北京市", oracles.Pass),
		Entry("exactly, but for spacing", "a b", true, " a\nb.", oracles.Pass),
		Entry("exactly, with nothing more", "a b", true, "a b c", oracles.Inconclusive),
		Entry("after inline reasoning", "a b", true, "<think>Hm</think>\n\na b", oracles.Pass),
		Entry("not inside the reasoning", "4", false, "<think>It is 4", oracles.Inconclusive),
	)

	It("is no pass when no answer is known", func() {
		Expect(alone(turn{content: "4"}).result(check)).To(haveVerdict(oracles.Inconclusive, "no request has a known answer"))
	})
})

var _ = Describe("known-answer, on JSON,", func() {
	answering := func(content string) story {
		return alone(turn{content: content, answer: `{"a": 1, "b": true}`, exact: true})
	}
	It("leaves the layout and a code fence to the model, but no value", func() {
		Expect(answering("```json\n{\n  \"b\": true,\n  \"a\": 1\n}\n```").result("known-answer").Verdict).To(Equal(oracles.Pass))
		Expect(answering(`{"a": "1", "b": true}`).result("known-answer").Verdict).To(Equal(oracles.Inconclusive))
	})
})
