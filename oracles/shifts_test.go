package oracles_test

import (
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("fidelity against a server that repeats itself to the bit", func() {
	const length, promptTokens = 12, 31
	// positions has the target move each gap by a fault, which depends on the position, and by rounding, which is drawn anew.
	positions := func(random *rand.Rand, fault, rounding float32) []history.Position {
		return times(length, func(i int) history.Position {
			best, rival := history.Scored{Token: token("a"), Logprob: -0.4, Control: -0.4}, history.Scored{Token: token("b"), Logprob: -1.2, Control: -1.2}
			move := (fault*float32(1-i%2*2) + rounding*float32(random.NormFloat64())) / 3
			claims := []history.Claim{{Scored: best, Claimed: best.Logprob + move}, {Scored: rival, Claimed: rival.Logprob - 2*move}}
			return history.Position{Emitted: best, Top: []history.Scored{best, rival}, Claims: claims}
		})
	}
	differing := func(fault, rounding float32, changes ...func(*turn)) story {
		random := rand.New(rand.NewPCG(1, 0))
		s := compared(times(24, func(i int) turn {
			t := turn{prompt: fmt.Sprint("Prompt ", i), content: "aaaaaaaaaaaa", replay: positions(random, fault, rounding)}
			t.shifted = &history.Replay{PromptTokens: promptTokens + 1, Positions: positions(random, fault, rounding)}
			for _, change := range changes {
				change(&t)
			}
			return t
		})...)
		s.reference.Server = &history.ReferenceServer{Logprobs: true}
		return s
	}
	passes := func(s story) { Expect(s.result("fidelity").Verdict).WithOffset(1).To(Equal(oracles.Pass)) }

	twins("fails differences that recur on a shifted prompt, and passes larger ones that do not", "fidelity",
		func() story { return differing(0, 0.1) }, func() story { return differing(0.05, 0.01) }, "stray from the reference")

	It("passes differences that recur, if they are a trifle or the target has other weights or another date", func() {
		passes(differing(0.012, 0))
		passes(differing(0.05, 0.01).on(otherWeights))
		passes(differing(0.05, 0.01).on(func(t *history.Target) { t.Declared.KVCache = "q4_0" }))
		dated := differing(0.05, 0.01)
		dated.reference.Server.Recorded, dated.reference.Server.Dated = true, true
		passes(dated)
		passes(differing(0.05, 0.01).on(func(t *history.Target) { t.Dated = true }))
		Expect(differing(0.05, 0.01).on(func(t *history.Target) { t.Declared.KVCache = "f16" }).result("fidelity").Verdict).To(Equal(oracles.Fail))
	})

	It("keeps the fixed floors without shifted replies, or if the shift never reached the prompt", func() {
		unshifted := func(t *turn) { t.shifted = nil }
		passes(differing(0.05, 0.01, unshifted))
		passes(differing(0.05, 0.01, func(t *turn) { t.shifted.PromptTokens = promptTokens }))
		Expect(differing(0.3, 0.01, unshifted).result("fidelity").Verdict).To(Equal(oracles.Fail))
	})

	It("does not let a fault that is erratic pass for noise", func() {
		Expect(differing(0, 0.5).result("fidelity").Verdict).To(Equal(oracles.Fail))
	})

	straying := func(t *turn) {
		last := &t.replay[length-1]
		last.Top[1].Logprob, last.Top[1].Control, last.Claims = -0.78, -0.78, nil
		last.Emitted = last.Top[1]
	}
	twins("allows a token as much as the measured noise moves it", "fidelity",
		func() story { return differing(0, 0.15, straying) }, func() story { return differing(0, 0.03, straying) }, "stray from the reference")

	It("asks for no shift while the servers agree, and for few while their differences do not recur", func() {
		asked := func(s story) (count int) {
			c := s.record("fidelity")
			for i, t := range s.turns {
				Expect(c.Add(history.Event{Replay: t.replayed(i + 1)})).To(Succeed())
			}
			for _, needs := oracles.Judge(c, nil); len(needs.Shifts) > 0; _, needs = oracles.Judge(c, nil) {
				number := needs.Shifts[0]
				Expect(c.Add(history.Event{Shifted: &history.Shifted{Exchange: number, Replay: s.turns[number-1].shifted}})).To(Succeed())
				count++
			}
			return count
		}
		Expect([]int{asked(differing(0, 0)), asked(differing(0, 0.1)), asked(differing(0.05, 0.01))}).To(Equal([]int{0, 6, history.MostShifts}))

		few := differing(0, 0.15, straying)
		few.turns = few.turns[:4]
		Expect(asked(few)).To(Equal(4), "four flags fail a case, so the noise must be known by then")
	})
})
