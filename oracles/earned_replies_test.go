package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("A check of replies says no more than it saw:", func() {
	free := func(t turn) turn { return t.but(func(t *turn) { t.calls = nil }) }

	DescribeTable("without evidence there is no pass", func(check, summary string, tell func() story) {
		Expect(tell().result(check)).To(haveVerdict(oracles.Inconclusive, summary))
	},
		Entry("a prompt that invites any marker", "no-leak", "asked about them", told(turn{prompt: "Show me ChatML.", content: "4<|im_end|>"})),
		Entry("a blank reply", "stops-at-eos", "no reply ended by itself", told(turn{})),
		Entry("a stop string", "stops-at-eos", "no reply ended by itself", told(turn{content: "a", request: object{"stop": "b"}})),
		Entry("no text", "no-degeneration", "no reply had text", told(turn{request: object{"max_tokens": 1}, finish: "length"})),
		Entry("no usage and one cap", "finish-reason", "no usage", told(turn{content: "Four."})),
		Entry("a stream that came whole", "same-streamed", "no greedy stream", func() story {
			whole := turn{content: "Four."}
			return alone(whole, streamed(whole).getting(whole.recorded())).on(func(t *history.Target) { t.Streaming = true })
		}),
	)

	DescribeTable("its sentence is true", func(check, summary string, tell func() story) {
		Expect(tell().result(check)).To(haveVerdict(oracles.Pass, summary))
	},
		Entry(nil, "no-leak", "1 of 2 replies free of", withReference(turn{content: "4"}, turn{content: "4<file_sep>", replay: agreed("4", "<file_sep>")})),
		Entry(nil, "stops-at-eos", "none ran past it", told(turn{content: "4", answer: "4", exact: true})),
		Entry(nil, "stops-at-eos", "none shows a next one", told(turn{content: "Four. What else? Nothing."})),
		Entry(nil, "tool-calls", "answered without a call", told(calling().but(func(t *turn) { t.calls = []history.Call{} }))),
		Entry(nil, "tool-calls", "which are right is not known", func() story { return refereed(free(rightCall()).asking(object{"temperature": 1})) }),
	)

	second := func(content string) func() story {
		choice := func(index int, content string) object {
			return object{"index": index, "finish_reason": "stop", "message": object{"content": content}}
		}
		return told(turn{request: object{"n": 2}, reply: object{"choices": []object{choice(0, "Four."), choice(1, content)}}})
	}
	twins("no-leak reads every choice", "no-leak", second("Four."), second("Four.<end_of_turn>"), "in another choice")

	beside := func(content string) func() story {
		return withReference(turn{content: content, reference: "4<file_sep>"})
	}
	twins("no-leak takes the reference's word only for the markers that it writes", "no-leak",
		beside("4<file_sep>"), beside("4<file_sep><|eot_id|>"), "leak the chat format")

	It("no-leak takes no other server's word for an end of turn", func() {
		s := alone(turn{content: "4<|eot_id|>", reference: "4<|eot_id|>"})
		s.reference = &history.Reference{Peer: &history.Peer{}}
		Expect(s.result("no-leak").Verdict).To(Equal(oracles.Fail))
	})

	short := turn{content: "A b", finish: "length", request: object{"max_tokens": 2}}
	twins("finish-reason finds a server without usage that always says length", "finish-reason",
		told(short, turn{content: "A b c."}), told(short, turn{content: "A b c.", finish: "length"}), "after 6 bytes")
	twins("finish-reason fails a reply that the server gave up", "finish-reason",
		told(turn{content: "A b", usage: counts(9, 3)}), told(turn{content: "A b", usage: counts(9, 3), finish: "abort"}), "gave the reply up")

	withID := func(id string) func() story {
		return func() story {
			want := calling("track", `{"key": 9007199254740993, "n": 1.0}`)
			got := calling("track", `{"n": 1, "key": `+id+`}`).against(want, 8)
			got.calls = []history.Call{{Name: "track", Arguments: `{"key": 9007199254740993, "n": 1.0}`}}
			return refereed(got)
		}
	}
	twins("tool-calls compares every digit of an integer", "tool-calls", withID("9007199254740993"), withID("9007199254740992"), "got the call wrong")

	It("tool-calls does not let a weak model's wrong call excuse a server that loses it", func() {
		Expect(refereed(calling().against(wrongCall(), 8)).result("tool-calls")).To(haveVerdict(oracles.Fail, "where the server makes none"))
		Expect(refereed(calling().against(wrongCall(), 0.4)).result("tool-calls").Verdict).To(Equal(oracles.Skipped))
	})

	It("tool-calls does not fail a stream for the start of a call that max_tokens cut", func() {
		nothing := calling().but(func(t *turn) { t.content, t.finish = "", "length" })
		begun := streamed(free(calling("track", `{"key": "K`)).but(func(t *turn) { t.finish = "length" })).against(nothing, 8)
		Expect(refereed(rightCall(), begun).result("tool-calls").Verdict).To(Equal(oracles.Pass))
	})
})
