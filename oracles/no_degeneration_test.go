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

var _ = Describe("no-degeneration", func() {
	const check = "no-degeneration"
	wall := strings.Repeat("!", 40)
	wallTokens := func() []history.Position { return agreed(strings.Split(wall, "")...) }
	mildLoop := "Owls are birds of prey that live on every continent but one, in woods, deserts and towns." +
		strings.Repeat(" They hunt small mice at night.", 3)

	twins("fails a repeated token", check,
		func() story { return alone(turn{content: "Four!!!"}) },
		func() story { return alone(turn{content: wall, finish: "length"}) }, "repeated token in content")

	padding := turn{content: `{"name":` + strings.Repeat("\n", 200), finish: "length"}
	twins("lets a JSON grammar pad with white space", check,
		told(padding.asking(object{"response_format": object{"type": "json_object"}})), told(padding), "repeated token")

	twins("looks at the reasoning, and lets the cap end it", check,
		func() story { return alone(turn{reasoning: "Two and two make", finish: "length"}) },
		func() story { return alone(turn{reasoning: wall, finish: "length"}) }, "in reasoning")

	twins("fails a phrase that is all of the reply", check,
		func() story { return alone(turn{content: "I am sorry, it is four.", finish: "length"}) },
		func() story { return alone(turn{content: strings.Repeat("I am sorry, ", 10), finish: "length"}) }, "loop")

	twins("fails a script that nobody asked for", check,
		func() story { return alone(turn{prompt: "Say four in Russian.", content: "It is четыре."}) },
		func() story { return alone(turn{content: "It is четыре."}) }, "stray script")

	twins("fails a blank reply, unless a stop string may have made it so", check,
		func() story { return alone(turn{content: "Four."}, turn{request: object{"stop": []string{"Four"}}}) },
		func() story { return alone(turn{content: "\n"}) }, "blank reply")

	twins("fails reasoning that ends with no answer", check,
		func() story { return alone(turn{reasoning: "Add them.", content: "4"}) },
		func() story { return alone(turn{reasoning: "Add them."}) }, "blank reply")

	twins("excuses what the model itself writes", check,
		func() story { return compared(turn{content: wall, finish: "length", replay: wallTokens()}) },
		func() story {
			return compared(turn{content: wall, finish: "length", replay: append([]history.Position{instead("!", "Four", 12)}, wallTokens()...)})
		}, "repeated token")

	twins("takes no excuse from tokens that the text does not match", check,
		func() story { return compared(turn{replay: agreed(endOfTurn)}) },
		func() story { return compared(turn{replay: agreed("Four", endOfTurn), garbled: true}) }, "blank reply")

	byOtherWeights := func(margin float32, content string) story {
		replay := append([]history.Position{instead("!", "Four", margin)}, wallTokens()...)
		return compared(turn{content: content, finish: "length", replay: replay}).on(otherWeights)
	}
	twins("lets a reference on other weights excuse what it roughly agrees with", check,
		func() story { return byOtherWeights(2.5, wall) }, func() story { return byOtherWeights(3.5, wall) }, "repeated token")

	It("does not let a reference on other weights convict a mild symptom", func() {
		Expect(byOtherWeights(9, mildLoop).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	hiddenReasoning := func(tokens int) story {
		return alone(turn{finish: "length", usage: object{
			"prompt_tokens": 9, "completion_tokens": 40, "completion_tokens_details": object{"reasoning_tokens": tokens},
		}})
	}
	twins("lets the cap end reasoning that only the usage shows", check,
		func() story { return alone(append(hiddenReasoning(40).turns, turn{content: "Four."})...) }, func() story { return hiddenReasoning(0) }, "blank reply")

	reasoningTo := func(limit int, answer string) story {
		return compared(turn{
			request: object{"max_tokens": limit}, answer: answer, reasoning: "Two and two make four. But wait", finish: "length",
			replay: []history.Position{instead(" But", "</think>", 5)},
		})
	}
	twins("fails reasoning that uses up a generous cap", check,
		func() story { return reasoningTo(255, "4") }, func() story { return reasoningTo(256, "4") }, "reasoning")

	It("lets a question with no known answer take any amount of reasoning", func() {
		Expect(reasoningTo(256, "").result(check).Verdict).To(Equal(oracles.Pass))
	})

	twins("falls back on the reference's own reply when there are no tokens to replay", check,
		func() story { return compared(turn{finish: "length", reference: " "}) },
		func() story { return compared(turn{finish: "length", reference: "Four."}) }, "blank reply")

	twins("can be told not to trust a reference that may share damaged weights", check,
		func() story { return compared(turn{content: wall, finish: "length", replay: wallTokens()}) },
		func() story {
			return compared(turn{content: wall, finish: "length", replay: wallTokens()}).with(`{"trust_reference":false}`)
		}, "repeated token")

	sampled := func(tail float32) story {
		unlikely := instead("!", "Four", 6)
		unlikely.Tail = tail
		return compared(turn{request: object{"temperature": 1}, content: wall, finish: "length", replay: append([]history.Position{unlikely}, wallTokens()...)})
	}
	twins("holds a sampled reply only to tokens that sampling could not pick", check,
		func() story { return sampled(-5) }, func() story { return sampled(-15) }, "repeated token")

	It("leaves a loop that a weak model might write to the reference", func() {
		looping := turn{content: mildLoop, finish: "length"}
		Expect(alone(looping).result(check)).To(haveVerdict(oracles.Inconclusive, "a weak model does that too"))
		looping.replay = agreed("Owls")
		Expect(compared(looping).result(check).Verdict).To(Equal(oracles.Pass))
		looping.replay = []history.Position{instead("Owls", "Four", 5)}
		Expect(compared(looping).result(check).Verdict).To(Equal(oracles.Fail))
	})

	It("fails such loops without a reference only on a clear gap to the sentinels", func() {
		rounds := func(n int) story {
			return alone(times(2*n, func(i int) turn {
				return turn{prompt: fmt.Sprint("Question ", i), round: i / 2, sentinel: i%2 == 0, content: []string{"Four.", mildLoop}[i%2], finish: "length"}
			})...)
		}
		result, needs := rounds(3).judged(check)
		Expect(result.Verdict).To(Equal(oracles.Inconclusive))
		Expect(needs.Round).To(BeTrue())
		Expect(rounds(8).result(check)).To(haveVerdict(oracles.Fail, "8 of 16 replies"))
	})

	It("fails them when one kind of request always has them, among many that never do", func() {
		efforts := func(loops func(round, kind int) bool) story {
			return alone(times(8*8, func(i int) turn {
				round, kind := i/8, i%8
				t := turn{prompt: fmt.Sprint("Question ", i), round: round, sentinel: kind < 2, variant: fmt.Sprint(kind), content: "Four.", finish: "length"}
				if loops(round, kind) {
					t.content = mildLoop
				}
				return t
			})...)
		}
		Expect(efforts(func(round, kind int) bool { return kind == 2+round%6 }).result(check)).To(haveVerdict(oracles.Inconclusive, "8 of 64"))
		Expect(efforts(func(_, kind int) bool { return kind == 4 }).result(check)).To(haveVerdict(oracles.Fail, "8 of 64"))
	})

	DescribeTable("reads the course of the damage, or of errors, from the sentinels",
		func(damaged []int, course string) {
			around := func(damage func(*turn)) story {
				return alone(times(7, func(i int) turn {
					t := turn{prompt: fmt.Sprint("Question ", i), sentinel: i != 2, finish: "length", content: "Four."}
					if slices.Contains(damaged, i) {
						damage(&t)
					}
					return t
				})...)
			}
			Expect(around(func(t *turn) { t.content = wall }).result(check)).To(haveVerdict(oracles.Fail, course))
			results, _ := oracles.Judge(around(func(t *turn) { t.response = &history.Response{Status: 500} }).record(check), nil)
			Expect(results).To(ContainElement(And(HaveField("Oracle", "well-formed"), haveVerdict(oracles.Fail, course))))
		},
		Entry(nil, []int{2}, "per request"),
		Entry(nil, []int{2, 3, 4, 5, 6}, "the damage lasts"),
		Entry(nil, []int{3, 4, 6}, "the damage lasts"),
		Entry(nil, []int{0, 1, 2, 3, 4, 5, 6}, "from the start"),
		Entry(nil, []int{0}, "only some requests, 1 of 6"),
		Entry(nil, []int{2, 4}, "only some requests, 1 of 4"),
	)

	concludes("is no pass on no text", "no-degeneration", oracles.Inconclusive, "no reply had text", told(turn{request: object{"max_tokens": 1}, finish: "length"}))
})
