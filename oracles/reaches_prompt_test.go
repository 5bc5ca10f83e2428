package oracles_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("reaches-prompt", func() {
	const check, sentence = "reaches-prompt", "The old mill by the river was sold last year to a family from the north."
	hi, brief := object{"role": "user", "content": "Hi"}, object{"role": "system", "content": "Be brief."}
	// sent is a conversation that the server counts so, and the reference so.
	sent := func(server, reference int, messages ...object) turn {
		return turn{request: object{"messages": messages}, usage: counts(server, 1), promptTokens: reference, optional: true}
	}
	refused := func(t turn) turn {
		t.response = &history.Response{Status: 400, Body: history.Bytes(`{"error":{"message":"no such shape"}}`)}
		return t
	}
	offering := func(server, reference int, property object) turn {
		t := sent(server, reference, hi)
		t.request["tools"] = []object{{"type": "function", "function": object{"name": "f", "parameters": object{"properties": object{"a": property}}}}}
		return t
	}
	inParts := object{"role": "user", "content": []object{{"type": "text", "text": "Hi"}}}

	added := func(count int) func() story {
		return told(sent(10, 0, hi), sent(count, 0, hi, object{"role": "assistant", "content": sentence}))
	}
	twins("tells a turn from its bare markers", check, added(32), added(15), "the text of the assistant message (messages[1].content) does not reach the prompt")
	form := func(count int) func() story { return told(sent(10, 0, hi), sent(count, 0, inParts)) }
	twins("wants the same count of another form", check, form(10), form(21), "a longer prompt as messages[0].content[0] than as messages[0].content")

	late := func(server, reference int) func() story {
		return withReference(sent(20, 17, brief, hi), sent(server, reference, brief, hi, object{"role": "system", "content": sentence}))
	}
	twins("lets a server merge a late system message into the first", check, late(37, 39), late(20, 39), "(messages[2].content) does not reach")
	concludes("does not blame it for what the template drops", check, oracles.Skipped, "so does the reference's", late(20, 17))
	concludes("nor for what it may drop", check, oracles.Skipped, "not every chat template", func() story { return alone(late(20, 0)().turns...) })

	described := func(count int) func() story {
		return withReference(offering(50, 60, object{"default": "Short."}), offering(count, 69, object{"default": "Short. <b> && <i>"}))
	}
	twins("holds a text to the reference's growth, however the tools are spaced", check, described(59), described(80), "is not written into the prompt as the template writes it")
	nested := func(count int) func() story {
		return told(offering(50, 0, object{"type": "object"}), offering(count, 0, object{"type": "object", "properties": object{"street_of_the_old_mill_by_the_river": object{}}}))
	}
	twins("wants nested properties with no reference", check, nested(66), nested(53), "a nested property")

	It("leaves alone reasoning from before the last question, which servers may drop", func() {
		dialogue := func(reasoning string) []object {
			return []object{hi, {"role": "assistant", "content": "Hello", "reasoning_content": reasoning}, hi}
		}
		Expect(compared(sent(20, 20, dialogue("")...), sent(20, 45, dialogue(sentence)...)).result(check)).To(haveVerdict(oracles.Inconclusive, "no counted request"))
	})

	concludes("is no pass while a refusal may be the server's", check, oracles.Skipped, "may not take",
		told(sent(10, 0, hi), sent(10, 0, inParts), refused(sent(0, 0, hi, object{"role": "user", "content": sentence}))))

	notFound := sent(0, 0, inParts, inParts)
	notFound.response = &history.Response{Status: 404, Body: history.Bytes(`{"error":"no such shape"}`)}
	DescribeTable("takes a 404 for a refusal only if the route goes on answering", func(s story, verdict oracles.Verdict) {
		results, _ := s.judgedInFull(check)
		Expect(oracles.Overall(results)).To(Equal(verdict))
	},
		Entry("where that is allowed", alone(sent(10, 0, hi, hi), notFound, sent(10, 0, hi, inParts)).with(`{"may_refuse":true}`), oracles.Pass),
		Entry("where it is not", alone(sent(10, 0, hi, hi), notFound, sent(10, 0, hi, inParts)), oracles.Fail),
		Entry("but not at the end", alone(sent(10, 0, hi, hi), sent(10, 0, hi, inParts), notFound).with(`{"may_refuse":true}`), oracles.Error),
	)

	DescribeTable("fails a refusal", func(s story, fails bool) {
		results, _ := s.judgedInFull(check)
		Expect(slices.ContainsFunc(results, func(r oracles.Result) bool { return r.Verdict == oracles.Fail })).To(Equal(fails))
	},
		Entry("of another form of what was served", alone(sent(10, 0, hi), refused(sent(0, 0, inParts))), true),
		Entry("unless the check allows it", alone(sent(10, 0, hi), refused(sent(0, 0, inParts))).with(`{"may_refuse":true}`), false),
		Entry("of a shape that the template takes", compared(sent(10, 10, hi), refused(sent(0, 32, hi, object{"role": "user", "content": sentence}))), true),
		Entry("but not of one that it refuses", compared(sent(10, 10, hi), refused(sent(0, 0, hi, object{"role": "user", "content": sentence}))), false),
		Entry("or drops", compared(sent(10, 10, hi), refused(sent(0, 10, hi, object{"role": "system", "content": sentence}))), false),
	)
})
