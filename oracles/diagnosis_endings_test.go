package oracles_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

func (s story) againstBaseline() story {
	s.reference.Server = &history.ReferenceServer{Recorded: true, Logprobs: true}
	return s
}

func (s story) each(change func(*turn)) story {
	for i := range s.turns {
		change(&s.turns[i])
	}
	return s
}

// diagnosed is what explain starts from, if every reply shows the failure of a check.
func (s story) diagnosedOverrun() []oracles.Stage {
	const check = "stops-at-eos"
	c := s.record(check)
	return oracles.Diagnose(c, oracles.Result{Oracle: check}, c.Samples, oracles.DiagnoseRun(c)).Stages
}

var (
	beStopLogic = ConsistOf(oracles.StopLogic)
	beOpen      = WithTransform(func(stages []oracles.Stage) int { return len(stages) }, BeNumerically(">", 1))
)

var _ = DescribeTableSubtree("Replies that end too soon, against", func(against func(story) story) {
	// ending has sound tokens with logprobs that are off by shift, and then the last ones.
	ending := func(shift float32, last ...history.Position) story {
		return against(owls(6, func(int) []history.Position { return append(withLogprobsOff(shift, owlTokens()), last...) })).each(func(t *turn) { t.finish = "stop" })
	}
	stagesOf := func(s story) []oracles.Stage { return s.result("fidelity").Diagnosis.Stages }
	end := func() history.Position { return instead(endOfTurn, " day", 9) }

	It("are the stop logic's if all before the end is right", func() {
		Expect(stagesOf(ending(0, end()))).To(beStopLogic)
		Expect(stagesOf(ending(0.5, end()))).NotTo(ContainElement(oracles.StopLogic))
		Expect(stagesOf(ending(0, instead(endOfTurn, " day", 2)))).To(beOpen)
	})
	It("are so too if a stop string took a token out of the text, or cut one", func() {
		Expect(stagesOf(ending(0, end()).each(func(t *turn) { t.garbled = true }))).To(beStopLogic)
		Expect(stagesOf(ending(0, instead(" d", " day", 4), end()))).To(beStopLogic)
		Expect(stagesOf(ending(0, instead(" noon", " day", 4), end()))).To(beOpen)
	})
	It("are so if the text has only the start of the right last token", func() {
		endingOn := func(token string) story {
			return ending(0, instead(" d", " day", 4)).each(func(t *turn) { t.content, t.logprobs = "by d", []object{entry(token, -0.5)} })
		}
		Expect(stagesOf(endingOn(" day"))).To(beStopLogic)
		Expect(stagesOf(endingOn(" d"))).To(beOpen)
	})
	It("are not if the server's own logprobs chose the end", func() {
		chosen := end()
		chosen.Claims = []history.Claim{{Scored: chosen.Emitted, Claimed: -0.1}}
		Expect(stagesOf(ending(0, chosen))).NotTo(ContainElement(oracles.StopLogic))
	})
	It("are so after two tokens, if their logprobs are right and the server counts no other", func() {
		afterTwo := func(shift float32, counted int) []oracles.Stage {
			s := against(owls(1, func(int) []history.Position { return append(withLogprobsOff(shift, owlTokens()[:2]), end()) })).each(func(t *turn) {
				t.finish, t.logprobs, t.usage = "stop", []object{entry("Owls", -0.5), entry(" hunt", -0.5)}, counts(31, counted)
			})
			c := s.record("fidelity")
			Expect(c.Add(history.Event{Replay: s.turns[0].replayed(1)})).To(Succeed())
			return oracles.Diagnose(c, oracles.Result{Oracle: "fidelity"}, c.Samples, oracles.DiagnoseRun(c)).Stages
		}
		Expect(afterTwo(0, 2)).To(beStopLogic)
		Expect(afterTwo(0.5, 2)).To(beOpen)
		Expect(afterTwo(0, 3)).To(beOpen)
	})
	It("only may be without logprobs", func() {
		s := ending(0).each(func(t *turn) { t.replay = append(owlTokens(), end()) })
		Expect(stagesOf(s)).To(ContainElements(oracles.StopLogic, oracles.ForwardPass))
	})
},
	Entry("the engine", func(s story) story { return s }),
	Entry("a baseline", story.againstBaseline),
)

var _ = Describe("A wrong token against a baseline", func() {
	// The baseline has " light" at -0.5, and does not list " day".
	judged := func(own object) oracles.Result {
		return owls(6, func(int) []history.Position {
			return append(withLogprobsOff(0, owlTokens()), withLogprobsOff(0.1, []history.Position{instead(" day", " light", 5)})...)
		}).againstBaseline().each(func(t *turn) { t.logprobs = []object{own} }).result("fidelity")
	}
	It("is the sampler's only if the server's own logprobs favour the baseline's token", func() {
		Expect(judged(entry(" day", -5.5, " light", -0.6, " dawn", -2)).Diagnosis.Stages).To(ConsistOf(oracles.Sampler))
		Expect(judged(entry(" day", -0.55, " day", -0.55, " light", -0.6))).To(And(HaveField("Diagnosis.Stages", beOpen), HaveField("Notes", ContainElement(oracles.WeightsAdvice))))
	})
})

var _ = DescribeTable("A reply that stops on a marker, with no reference,", func(marker string, pieces []string) {
	listing := func(tokens ...string) story {
		entries := times(len(tokens), func(i int) object { return entry(tokens[i], -0.1) })
		return alone(turn{content: strings.Join(tokens, ""), answer: "Four", logprobs: entries})
	}
	Expect(listing("Four", marker).diagnosedOverrun()).To(beStopLogic)
	Expect(listing(append([]string{"Four"}, pieces...)...).diagnosedOverrun()).To(ConsistOf(oracles.Template))

	streaming := func(tokens int, chunks ...string) story {
		data := times(len(chunks), func(i int) string { return fmt.Sprintf(`{"choices":[{"delta":{"content":%q}}]}`, chunks[i]) })
		last := fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":%d}}`, tokens)
		return alone(turn{answer: "Four", request: object{"stream": true}, response: events(append(data, last)...)})
	}
	spelledOut := len(pieces) + 2
	Expect(streaming(2, "Four", marker).diagnosedOverrun()).To(beStopLogic)
	Expect(streaming(spelledOut, "Four", marker).diagnosedOverrun()).To(beOpen)
	Expect(streaming(spelledOut, append([]string{"Four"}, pieces...)...).diagnosedOverrun()).To(beOpen)
},
	Entry("is the stop logic's if that is one token, in ChatML", endOfTurn, []string{"<|", "im", "_end", "|>"}),
	Entry("is the stop logic's if that is one token, in Gemma", "<end_of_turn>", []string{"<", "end", "_of", "_turn", ">"}),
)

var _ = Describe("A wall in some replies", func() {
	stagesOf := func(promptTokens int, declared history.Declared) []oracles.Stage {
		c := alone(turn{content: "It is four.", promptTokens: 30}, turn{content: strings.Repeat("!", 40), promptTokens: promptTokens}).
			on(func(t *history.Target) { t.Declared = declared }).record("no-degeneration")
		return oracles.Diagnose(c, oracles.Result{Oracle: "no-degeneration"}, c.Samples[1:], oracles.DiagnoseRun(c)).Stages
	}
	It("is the forward pass's, unless the cache is quantized or only long prompts get one", func() {
		Expect(stagesOf(32, history.Declared{})).To(ConsistOf(oracles.ForwardPass))
		Expect(stagesOf(32, history.Declared{KVCache: "fp8"})).To(ConsistOf(oracles.ForwardPass, oracles.Cache))
		Expect(stagesOf(6000, history.Declared{})).To(ConsistOf(oracles.ForwardPass, oracles.Cache))
	})
})
