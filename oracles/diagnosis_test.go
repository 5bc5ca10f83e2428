package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = DescribeTable("A failure of fidelity names", func(rope, cache, weights float64, summary string) {
	suspects := []history.Suspect{
		{Name: "too low a base", Likeness: rope},
		{Name: "a small cache", Declare: "kv_cache=q4_0", Likeness: cache},
		{Name: "small weights", Declare: "quantization=int4", Likeness: weights},
	}
	c := owls(4, func(int) []history.Position { return nil }).record("fidelity")
	for _, s := range c.Samples {
		s.Replay = &history.Replay{Exchange: s.Number, Complete: true, Positions: withLogprobsOff(0.5, owlTokens()), MoreSuspects: true}
	}
	results, needs := oracles.Judge(c, nil)
	for ; needs.FromReference(); results, needs = oracles.Judge(c, nil) {
		Expect(needs.Replays).To(HaveLen(3))
		for _, number := range needs.Replays {
			replay := c.Sample(number).Replay
			replay.Suspects = suspects[:len(replay.Suspects)+1]
			replay.MoreSuspects = len(replay.Suspects) < len(suspects)
		}
	}
	Expect(results[0]).To(haveVerdict(oracles.Fail, summary))
},
	Entry("the rounding that moves the logprobs in the same way", 0.4, 0.0, 0.99, "small weights (if that is meant, pass --declare quantization=int4), so look at the weights"),
	Entry("a RoPE base that does", 0.9, 0.0, 0.0, "too low a base, so look at the forward pass"),
	Entry("no stage if nothing does", 0.2, 0.5, 0.1, "the logprobs are off, which singles out no stage"),
)

var _ = Describe("A count of the prompt", func() {
	// counted has the server count prompts of growing length, of which the reference makes 31 tokens each.
	counted := func(count func(i, bytes int) int) story {
		return compared(times(6, func(i int) turn {
			prompt := "Owls" + strings.Repeat(" hoo-hoo", 1+i)
			return turn{
				prompt: prompt, content: "Owls hunt", finish: "length", promptTokens: 31,
				replay: append(owlTokens(), instead(" day", " light", 4)),
				usage:  object{"prompt_tokens": count(i, len(prompt)), "completion_tokens": 40},
			}
		})...)
	}
	DescribeTable("leaves of a failure of fidelity", func(count func(i, bytes int) int, stages OmegaMatcher) {
		Expect(counted(count).result("fidelity").Diagnosis.Stages).To(stages)
	},
		Entry("the template, if it is off by much", func(int, int) int { return 52 }, ConsistOf(oracles.Template)),
		Entry("the template or the tokenizer, if it is over by much that follows the text", func(i, _ int) int { return 52 + i*i }, ConsistOf(oracles.Template, oracles.Tokenizer)),
		Entry("the template or the tokenizer, if it is off by one", func(int, int) int { return 32 }, ConsistOf(oracles.Template, oracles.Tokenizer)),
		Entry("the tokenizer, if it is off for some texts", func(i, _ int) int { return 31 + min(i, 1) }, ConsistOf(oracles.Tokenizer)),
		Entry("neither, if it is right", func(int, int) int { return 31 }, Not(ContainElement(BeElementOf(oracles.Template, oracles.Tokenizer)))),
		Entry("every stage, if it is the bytes over four", func(_, bytes int) int { return (bytes + 50) / 4 }, ContainElements(oracles.Template, oracles.ForwardPass, oracles.Sampler)),
	)

	It("is no evidence of the template if it is the bytes over four, but is if it only comes near that", func() {
		Expect(counted(func(_, bytes int) int { return (bytes + 50) / 4 }).result("same-prompt")).To(haveVerdict(oracles.Skipped, "follow the length of the text"))
		Expect(counted(func(i, bytes int) int { return (bytes+50)/4 + i%2 }).result("same-prompt").Verdict).To(Equal(oracles.Fail))
	})
})

// miscounted is a conversation with a system prompt or without, whose count is off by so much.
type miscounted struct {
	system       bool
	text         string
	ours, offset int
}

// offByEach has a text of its own for each offset.
func offByEach(system bool, word string, ours int, offsets ...int) (all []miscounted) {
	for i, offset := range offsets {
		all = append(all, miscounted{system, word + strings.Repeat("!", i), ours + 3*i, offset})
	}
	return all
}

var _ = Describe("The counts of a whole run", func() {
	run := func(all []miscounted) *history.Case {
		return compared(times(len(all), func(i int) turn {
			messages := []object{{"role": "system", "content": "Be brief."}, {"role": "user", "content": all[i].text}}
			return turn{
				content: "Owls hunt", finish: "stop", promptTokens: all[i].ours, request: object{"messages": messages[map[bool]int{false: 1}[all[i].system]:]},
				usage: object{"prompt_tokens": all[i].ours + all[i].offset, "completion_tokens": 3},
			}
		})...).record("fidelity")
	}
	DescribeTable("name the template", func(named, twin []miscounted) {
		Expect(oracles.DiagnoseCounts(run(named)).Stages).To(ConsistOf(oracles.Template))
		Expect(oracles.DiagnoseCounts(run(twin)).Stages).To(BeEmpty())
	},
		Entry("for two tokens whatever the text, but not for one", offByEach(false, "Owls", 20, 2, 2, 2), offByEach(false, "Owls", 20, 1, 1, 1)),
		Entry("for an offset that holds over three texts, but not two", offByEach(false, "Owls", 20, -2, -2, -2), offByEach(false, "Owls", 20, -2, -2)),
		Entry("for an offset that follows the turns, but not the text",
			append(offByEach(false, "Owls", 20, 1, 1), offByEach(true, "Owls", 40, 2, 2)...), append(offByEach(false, "Owls", 20, 1, 1), offByEach(true, "Owls", 40, 1, 2)...)),
		Entry("if the shorter prompts are much further off, but not the longer",
			append(offByEach(false, "Owls", 10, 8, 9), offByEach(true, "Owls", 40, 2, 3)...), append(offByEach(false, "Owls", 10, 2, 3), offByEach(true, "Owls", 40, 8, 9)...)),
		Entry("if short prompts gain what a single long one loses, but not if they gain little",
			append(offByEach(false, "Owls", 10, 7, 7), offByEach(true, "Owls", 40, -5)...), append(offByEach(false, "Owls", 10, 1, 1), offByEach(true, "Owls", 40, -5)...)),
		Entry("if texts of many kinds are counted rightly, but not plain ones alone",
			append(offByEach(false, "Chouette é", 20, 0, 0, 0, 0, 0, 0), offByEach(true, "Owls", 40, 1)...), append(offByEach(false, "Owls", 20, 0, 0, 0, 0, 0, 0), offByEach(true, "Owls", 40, 1)...)),
	)
	It("are off by one only if all are, in one direction", func() {
		Expect(oracles.OffByOne(run(append(offByEach(false, "Owls", 20, 1, 1), offByEach(true, "Owls", 40, 1)...)))).To(BeTrue())
		Expect(oracles.OffByOne(run(append(offByEach(false, "Owls", 20, 1, 1), offByEach(true, "Owls", 40, -1)...)))).To(BeFalse())
	})
})
