package oracles_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// strayLetter is a symptom that a weak model shows too.
const strayLetter = "It is four 水."

// roundsTaken plays the runner on rounds of fresh prompts, and returns how many the check asks for, and its verdict.
func roundsTaken(check string, tell func(...turn) story, play func(round int) []turn) (int, oracles.Verdict) {
	GinkgoHelper()
	var turns []turn
	for round := 0; ; round++ {
		Expect(round).To(BeNumerically("<", 8), "the check asks for more rounds than there are")
		for _, t := range play(round) {
			t.round, t.prompt = round, fmt.Sprint(t.prompt, " in round ", round)
			turns = append(turns, t)
		}
		if result, needs := tell(turns...).judged(check); !needs.Round {
			return round + 1, result.Verdict
		}
	}
}

var _ = Describe("A server that shows only text, for a model that reasons,", func() {
	// The replay ends at once, as the server may have hidden the tag that the model opens with.
	saysOther := func(content, tag string, lead float64) turn {
		return turn{answer: "4", content: content, fromText: true, replay: []history.Position{instead(content, tag, 20)}}.against(turn{content: "It is 4."}, lead)
	}
	right := turn{prompt: "Another", answer: "4", content: "4"}
	declaring := func(declared history.Declared) func(*history.Target) {
		return func(t *history.Target) { t.Declared = declared }
	}

	DescribeTableSubtree("in", func(tag string) {
		verdict := func(check string, change func(*history.Target), turns ...turn) oracles.Verdict {
			s := compared(turns...).on(change)
			s.reference.Markers = append(s.reference.Markers, tag)
			return s.result(check).Verdict
		}
		asItIs := func(*history.Target) {}

		It("fails a miss where the reference is sure of its answer, and not at a near tie, with other weights or when sampling", func() {
			Expect(verdict("known-answer", asItIs, saysOther("name", tag, 8))).To(Equal(oracles.Fail))
			Expect(verdict("known-answer", asItIs, saysOther("name", tag, 1))).To(Equal(oracles.Inconclusive))
			Expect(verdict("known-answer", otherWeights, saysOther("name", tag, 8))).To(Equal(oracles.Inconclusive))
			Expect(verdict("known-answer", asItIs, saysOther("name", tag, 8).asking(object{"temperature": 1}))).To(Equal(oracles.Inconclusive))
		})

		It("asks for a lead that the measured rounding cannot undo", func() {
			noisy := func(lead float64) turn {
				t := saysOther("name", tag, lead)
				for i := range t.replay[0].Top {
					t.replay[0].Top[i].Control += float32(i%2) * 2
				}
				return t
			}
			int4 := declaring(history.Declared{Quantization: "int4"})
			Expect(verdict("known-answer", int4, noisy(5))).To(Equal(oracles.Inconclusive))
			Expect(verdict("known-answer", int4, noisy(12))).To(Equal(oracles.Fail))
		})

		It("leaves alone the start of the right reply, cut by max_tokens", func() {
			cut := func(content string) turn {
				return saysOther(content, tag, 8).but(func(t *turn) { t.finish = "length" })
			}
			Expect(verdict("known-answer", asItIs, cut("It is"))).To(Equal(oracles.Inconclusive))
			Expect(verdict("known-answer", asItIs, cut("name"))).To(Equal(oracles.Fail))
		})

		It("fails many misses where the reference is right but unsure, unless rounding is declared", func() {
			unsure := fresh(7, func() turn { return saysOther("name", tag, 1) })
			Expect(verdict("known-answer", asItIs, unsure...)).To(Equal(oracles.Fail))
			Expect(verdict("known-answer", asItIs, append(unsure[:3:3], right)...)).To(Equal(oracles.Inconclusive))
			Expect(verdict("known-answer", declaring(history.Declared{KVCache: "q4_0"}), unsure...)).To(Equal(oracles.Inconclusive))
		})

		It("fails a mild degeneration in the same way", func() {
			Expect(verdict("no-degeneration", asItIs, saysOther(strayLetter, tag, 8))).To(Equal(oracles.Fail))
			Expect(verdict("no-degeneration", asItIs, saysOther(strayLetter, tag, 1))).To(Equal(oracles.Inconclusive))
		})
	}, Entry("ChatML", "<think>"), Entry("Mistral's format", "[THINK]"))
})

var _ = Describe("tool-calls, on a weak model,", func() {
	const check = "tool-calls"
	keyed := func(arguments string) turn {
		return calling("track", arguments).but(func(t *turn) { t.secrets = []string{"K7"} })
	}

	It("passes the reference's own wrong call only if it shows that the model saw its tools", func() {
		saw, guessed := keyed(`{"key": "K7", "order": "123"}`), keyed(`{"key": "YOUR_KEY", "order": "0123"}`)
		Expect(compared(saw.against(saw, 8)).result(check)).To(haveVerdict(oracles.Pass, "1 the same wrong ones as the reference"))
		Expect(compared(guessed.against(guessed, 8)).result(check).Verdict).To(Equal(oracles.Skipped))
		Expect(compared(saw.against(guessed, 8)).result(check).Verdict).To(Equal(oracles.Skipped))
	})

	// Ollama's first number for the seed 1 picks a token of under 1% each time.
	It("takes the misses of one seed for one draw, and those of many seeds for many", func() {
		missing := func(step int) oracles.Verdict {
			seed := 1
			return compared(fresh(8, func() turn {
				seed += step
				return wrongCall().against(rightCall(), 2).asking(object{"temperature": 0.6, "seed": seed})
			})...).result(check).Verdict
		}
		Expect(missing(0)).To(Equal(oracles.Inconclusive))
		Expect(missing(1)).To(Equal(oracles.Fail))
	})

	It("passes a server that misses no more often than the reference, on other prompts", func() {
		ours := fresh(3, func() turn { return wrongCall().against(rightCall(), 0.4) })
		others := func(theirs turn) []turn {
			return fresh(3, func() turn { return rightCall().against(theirs, 0.4).but(func(t *turn) { t.prompt = "Another " }) })
		}
		Expect(compared(slices.Concat(ours, others(wrongCall()))...).result(check).Verdict).To(Equal(oracles.Pass))
		Expect(compared(slices.Concat(ours, others(rightCall()))...).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("Rounds", func() {
	in := func(step string, t turn) turn {
		t.step, t.prompt, t.sentinel = step, step, step == "easy"
		return t
	}
	rightIf := func(right bool) turn { return map[bool]func() turn{true: rightCall, false: wrongCall}[right]() }
	answer := func(right bool) turn {
		return turn{answer: "4", content: map[bool]string{true: "4", false: "5"}[right]}
	}
	stray := func(sound bool) turn {
		return turn{content: map[bool]string{true: "It is four.", false: strayLetter}[sound]}
	}

	DescribeTable("go on only while they could decide",
		func(check string, play func(round int) []turn, rounds int, verdict oracles.Verdict) {
			taken, got := roundsTaken(check, alone, play)
			Expect(got).To(Equal(verdict))
			Expect(taken).To(Equal(rounds))
		},
		Entry("a step that always misses, beside a sound one and no control", "tool-calls",
			func(int) []turn { return []turn{in("a", rightCall()), in("b", wrongCall())} }, 2, oracles.Inconclusive),
		Entry("a step that slips once", "tool-calls",
			func(round int) []turn { return []turn{in("a", rightIf(round > 0))} }, 4, oracles.Pass),
		Entry("a step that always misses, after a sound sentinel", "tool-calls",
			func(int) []turn { return []turn{in("easy", rightCall()), in("a", wrongCall())} }, 8, oracles.Fail),
		Entry("a step that always misses, after a sentinel that often does", "tool-calls",
			func(round int) []turn { return []turn{in("easy", rightIf(round%2 == 0)), in("a", wrongCall())} }, 2, oracles.Inconclusive),
		Entry("a stream that always misses", "tool-calls",
			func(int) []turn { return []turn{in("a", rightCall()), in("a", streamed(wrongCall()))} }, 7, oracles.Fail),
		Entry("answers that are as poor as the sentinels'", "known-answer",
			func(int) []turn { return []turn{in("easy", answer(false)), in("a", answer(false))} }, 1, oracles.Inconclusive),
		Entry("answers that are always wrong after a sound sentinel", "known-answer",
			func(int) []turn { return []turn{in("easy", answer(true)), in("a", answer(false))} }, 7, oracles.Fail),
		Entry("one mild degeneration", "no-degeneration",
			func(round int) []turn { return []turn{in("easy", stray(true)), in("a", stray(round > 0))} }, 2, oracles.Inconclusive),
		Entry("a lasting one", "no-degeneration",
			func(int) []turn { return []turn{in("easy", stray(true)), in("a", stray(false))} }, 7, oracles.Fail),
		Entry("many prompts, of which none gives a call to judge", "framing",
			func(int) []turn { return fresh(6, func() turn { return calling() }) }, 3, oracles.Inconclusive),
	)
})
