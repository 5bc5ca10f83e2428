package oracles_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("head-drafts", func() {
	const check, tokens = "head-drafts", 41
	// counts are the accepted and the proposed tokens of one reply.
	type counts [2]int
	passage := strings.Join(times(32, func(i int) string { return fmt.Sprint("word", i) }), " ")
	replied := func(prompt, content string, c counts, right int) turn {
		t := turn{prompt: prompt, content: content, usage: object{"prompt_tokens": 300, "completion_tokens": tokens}, request: object{"max_tokens": 999}}
		if t.guesses = (history.Guesses{Tokens: tokens - 1, Right: right}); c[1] > 0 {
			t.reply = object{"timings": object{"draft_n_accepted": c[0], "draft_n": c[1]}}
		}
		return t
	}
	drafting := func(inCopy, inProse counts) story {
		s := compared()
		for i := range 3 {
			s.turns = append(s.turns, replied(fmt.Sprint(i, " Repeat: ", passage), passage, inCopy, 38), replied(fmt.Sprint(i, " Write."), "Once upon a time.", inProse, 28))
		}
		s.reference.Head = true
		return s
	}
	changed := func(s story, change func(*turn)) story {
		for i := range s.turns {
			change(&s.turns[i])
		}
		return s
	}
	sound := func() story { return drafting(counts{29, 33}, counts{24, 48}) }
	dead := func() story { return drafting(counts{0, 117}, counts{1, 114}) }

	twins("fails a head that drafts in vain", check, sound, dead, "0 of 351 drafted tokens are accepted in copies and 3 of 342 in prose, and the reference's MTP head guesses 95% and 70%")
	twins("fails one that keeps a small part of its skill, with counts in the usage", check, sound, func() story {
		return changed(sound(), func(t *turn) {
			t.reply, t.usage["completion_tokens_details"] = nil, object{"accepted_prediction_tokens": 5, "rejected_prediction_tokens": 30}
		})
	}, "damaged or wrongly computed")

	DescribeTable("passes a sound head", func(inCopy, inProse counts) {
		Expect(drafting(inCopy, inProse).result(check).Verdict).To(Equal(oracles.Pass))
	},
		Entry("with drafts of one token", counts{19, 21}, counts{16, 24}),
		Entry("with long drafts whose ends are wasted", counts{25, 240}, counts{17, 368}),
		Entry("with a threshold that lets few through", counts{20, 21}, counts{7, 8}),
	)

	DescribeTable("neither fails nor passes another drafter", func(inCopy, inProse counts) {
		Expect(drafting(inCopy, inProse).result(check)).To(And(haveVerdict(oracles.Skipped, "may have another drafter"), HaveField("Lacks", history.FeatureMTP)))
	},
		Entry("n-grams that are silent in prose", counts{32, 48}, counts{}),
		Entry("n-grams that are right in stock phrases", counts{32, 48}, counts{6, 7}),
		Entry("n-grams that always guess", counts{32, 48}, counts{0, 160}),
		Entry("n-grams that seldom guess, and wrongly", counts{0, 48}, counts{0, 8}),
		Entry("heads that cannot copy", counts{1, 117}, counts{15, 75}),
		Entry("a weak draft model", counts{12, 28}, counts{9, 31}),
	)

	It("does not let reasoning drown what n-grams get in a copy", func() {
		s := changed(drafting(counts{32, 900}, counts{0, 900}), func(t *turn) {
			t.reasoning, t.usage["completion_tokens"] = strings.Repeat("Let me think. ", 200), 900
		})
		Expect(s.result(check).Verdict).To(Equal(oracles.Skipped))
	})

	It("blames the weights if their head fails in the reference too, and passes nothing by such a head", func() {
		useless := func(t *turn) { t.guesses.Right = 1 }
		Expect(changed(dead(), useless).result(check)).To(haveVerdict(oracles.Fail, "the head fails in the reference too, so look at the weights"))
		Expect(changed(sound(), useless).result(check).Verdict).To(Equal(oracles.Skipped))
		unread := func(t *turn) { t.guesses = history.Guesses{Problem: "mtp.fc.weight holds NaN"} }
		Expect(changed(dead(), unread).result(check)).To(haveVerdict(oracles.Fail, "mtp.fc.weight holds NaN"))
		Expect(changed(sound(), unread).result(check).Verdict).To(Equal(oracles.Skipped))
	})

	It("asks for more replies before it asks the reference, and fails nothing without a copy", func() {
		s := dead()
		s.turns = s.turns[:2]
		_, needs := oracles.Judge(s.record(check), nil)
		Expect(needs).To(And(HaveField("Round", true), HaveField("Guesses", BeEmpty())))
		Expect(changed(dead(), func(t *turn) { t.content = "I would rather not." }).result(check)).To(haveVerdict(oracles.Skipped, "copy the prompt"))
	})

	It("asks for nothing without drafts or a head", func() {
		headless := dead()
		headless.reference.Head = false
		for reason, s := range map[string]story{"no drafted tokens": drafting(counts{}, counts{}), "no MTP head": headless, "pass --weights": alone(dead().turns...)} {
			results, needs := oracles.Judge(s.record(check), nil)
			Expect(results[0]).To(haveVerdict(oracles.Skipped, reason))
			Expect(needs).To(BeZero())
		}
	})
})
