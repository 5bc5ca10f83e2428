package oracles_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("sampler-settings", func() {
	const check = "sampler-settings"
	// prompts sends each of 8 prompts twice as a greedy request, and then with settings. say gives the reply to those.
	prompts := func(say func(prompt, nth int) string, settings ...object) func() story {
		return told(slices.Concat(times(8, func(i int) []turn {
			greedy := turn{prompt: fmt.Sprint("Story ", i), content: "Once"}
			return append([]turn{greedy, greedy}, times(len(settings), func(nth int) turn {
				return turn{prompt: greedy.prompt, content: say(i, nth), request: settings[nth]}
			})...)
		})...)...)
	}
	same, other := func(int, int) string { return "Once" }, func(int, int) string { return "Long ago" }
	for _, filter := range []object{{"top_k": 1}, {"top_p": 1e-5}, {"min_p": 1}} {
		hot := merged(object{"temperature": 1.5}, filter)
		twins(fmt.Sprint("wants the greedy reply, near ties aside, from ", filter), check,
			prompts(func(i, nth int) string { return []string{"Once", "Once", "Twice", "Long ago"}[max(i%3, 3*nth)] }, hot, object{"temperature": 1.5}),
			prompts(other, hot), "does not give the greedy reply")
		It(fmt.Sprint("does not pass a server that may never sample on ", filter), func() {
			Expect(prompts(same, hot)().result(check)).To(haveVerdict(oracles.Inconclusive, "samples at all"))
		})
	}
	for name, setting := range map[string]object{
		"the temperature": {"temperature": 1}, "logit_bias": {"logit_bias": object{"7": -100}}, "frequency_penalty": {"frequency_penalty": 2},
	} {
		twins("wants some reply changed by "+name, check,
			prompts(func(i, _ int) string { return []string{"Once", "Twice"}[i%2] }, setting), prompts(same, setting), name+" is ignored")
	}
	seed := func(n int) object { return object{"temperature": 1, "seed": n} }
	twins("lets a seed's first reply differ, but not its later ones", check,
		prompts(func(_, nth int) string { return fmt.Sprint(min(nth, 1)) }, seed(1), seed(1), seed(1)),
		prompts(func(_, nth int) string { return fmt.Sprint(nth) }, seed(1), seed(1), seed(1)), "the same seed gives another reply")
	twins("wants seeds to differ", check,
		prompts(func(_, nth int) string { return fmt.Sprint(nth / 2) }, seed(1), seed(1), seed(2), seed(2)),
		prompts(other, seed(1), seed(1), seed(2), seed(2)), "a change of seed changes nothing")

	It("does not blame the server for a prompt that leaves no choice", func() {
		sure := prompts(same, object{"temperature": 1})()
		for i := range sure.turns {
			sure.turns[i].logprobs = []object{entry("Once", -0.01)}
		}
		Expect(sure.result(check).Verdict).To(Equal(oracles.Skipped))
	})

	It("is skipped when no request has a setting, as when there was no token to ban", func() {
		Expect(compared(turn{sentinel: true, reasoning: "Hm.", content: "Once"}).result(check)).To(haveVerdict(oracles.Skipped, "a ban needs the id"))
		Expect(alone(turn{content: "Once"}).result(check)).To(haveVerdict(oracles.Inconclusive, "no request has a setting"))
	})

	It("does not credit a setting with a change that greedy repeats show as often", func() {
		drifting := prompts(func(i, _ int) string { return []string{"Twice", "Once"}[min(i, 1)] }, object{"frequency_penalty": 2})()
		Expect(drifting.result(check).Verdict).To(Equal(oracles.Pass))
		drifting.turns[3].content = "Twice"
		Expect(drifting.result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("fails a banned token at once", func() {
		banned := turn{content: "Long", request: object{"logit_bias": object{"7": -100}}, logprobs: []object{merged(entry("Long", -1), object{"id": 7})}}
		Expect(alone(turn{content: "Once"}, banned).result(check)).To(haveVerdict(oracles.Fail, "a banned token"))
	})

	sure := turn{content: "Once", logprobs: []object{entry("Once", -0.01)}}

	concludes("is no pass on a filter with nothing to filter", "sampler-settings", oracles.Skipped, "", streaming(sure, sure.asking(object{"temperature": 1.5, "top_k": 40}), sure.asking(object{"temperature": 1.5, "top_k": 1})))
})
