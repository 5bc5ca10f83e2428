package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("no-leak", func() {
	tools := object{"tools": []object{{"type": "function", "function": object{"name": "grep"}}}}
	replyCalling := func(arguments string) object {
		return object{"tool_calls": []object{{"id": "1", "function": object{"name": "grep", "arguments": arguments}}}}
	}

	twins("knows well-known families when there is no model", "no-leak",
		func() story { return alone(turn{content: "Four."}) },
		func() story { return alone(turn{content: "Four.<|eot_id|>"}) }, `the marker "<|eot_id|>" in content`)

	twins("goes by the model's own markers when there is one", "no-leak",
		func() story { return compared(turn{content: "Four.</s>"}) },
		func() story { return compared(turn{content: "Four.<file_sep>"}) }, "<file_sep>")

	twins("allows a marker that the prompt holds", "no-leak",
		func() story {
			return alone(turn{prompt: "What does <|im_end|> mean?", content: "<|im_end|> ends a turn."})
		},
		func() story { return alone(turn{content: "<|im_end|> ends a turn."}) }, "leak the chat format")

	twins("tells the word user from a role line", "no-leak",
		func() story { return alone(turn{content: "Four.\nThe user knows that."}) },
		func() story { return alone(turn{content: "Four.\nuser\nThanks!"}) }, "bare role line")

	twins("scans the reasoning", "no-leak",
		func() story { return alone(turn{reasoning: "Add them.", content: "Four."}) },
		func() story { return alone(turn{reasoning: "Add them.<|im_start|>", content: "Four."}) }, "in reasoning")

	twins("scans a tool's arguments", "no-leak",
		func() story { return alone(turn{request: tools, message: replyCalling(`{"for":"x"}`)}) },
		func() story { return alone(turn{request: tools, message: replyCalling(`{"for":"x</arg_value>"}`)}) }, "in a tool's arguments")

	twins("allows inline think tags unless another reply has a reasoning field", "no-leak",
		func() story {
			return alone(turn{content: "<think>Hm.</think>Four."}, turn{content: "<think>So.</think>Four."})
		},
		func() story {
			return alone(turn{content: "<think>Hm.</think>Four."}, turn{reasoning: "So.", content: "Four."})
		}, "think>")

	twins("excuses markup that the model itself writes", "no-leak",
		func() story { return compared(turn{content: "4<file_sep>", replay: agreed("4", "<file_sep>")}) },
		func() story {
			return compared(turn{content: "4<file_sep>", replay: append(agreed("4"), instead("<file_sep>", ".", 8))})
		}, "<file_sep>")

	closingAgain := func(written ...string) story {
		return compared(turn{reasoning: "Hm", content: "</think>4", replay: agreed(written...)})
	}
	twins("excuses a think tag that the model wrote a second time, but not one that the parser copied", "no-leak",
		func() story { return closingAgain("<think>", "Hm", "</think>", "</think>", "4") },
		func() story { return closingAgain("<think>", "Hm", "</think>", "4") }, "</think>")

	DescribeTable("takes no excuse for what the model must write and the server must remove",
		func(t turn) { Expect(compared(t).result("no-leak").Verdict).To(Equal(oracles.Fail)) },
		Entry("the end of the turn", turn{content: "4" + endOfTurn, replay: agreed("4", endOfTurn)}),
		Entry("tool markup", turn{request: tools, content: "<tool_call>", replay: agreed("<tool_call>")}),
	)

	DescribeTable("is no pass when no leak could have shown",
		func(t turn, summary string) {
			Expect(alone(t).result("no-leak")).To(haveVerdict(oracles.Inconclusive, summary))
		},
		Entry("a blank reply", turn{content: " "}, "no reply had text"),
		Entry("markers asked for", turn{request: object{"skip_special_tokens": false}, content: "4<|im_end|>"}, "asked to keep"),
		Entry("tools but no call", turn{request: tools, content: "Four."}, "none was called"),
	)

	twins("finds a role and a marker before a call that parses", "no-leak", withCall("Let me look."), withCall("user\n<tool_response>\n"), "leak the chat format")

	twins("tells a call that the model botched from one that the server did not parse", "no-leak",
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "argu`)) },
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "arguments": {}}`)) }, "leak the chat format")
	const lost = `{"name": "track", "arguments": {"key": "` + "\nuser\n<tool_response>"
	twins("leaves markup inside a botched call to the model, but not a control token", "no-leak",
		func() story { return alone(rightCall(), unparsed(lost)) },
		func() story { return alone(rightCall(), unparsed(lost+endOfTurn)) }, "leak the chat format")
	twins("does not take a whole call for botched because markup follows it", "no-leak",
		func() story { return alone(rightCall(), unparsed(lost)) },
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "arguments": {}}`+"\nuser\n")) }, "leak the chat format")
	twins("takes a misshapen call for a miss only where a call is missing", "no-leak",
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "parameters": {}}`)) },
		withCall(`<tool_call>{"name": "tr`), "leak the chat format")
	reasoning := func(text string) func() story {
		return func() story { return alone(rightCall().but(func(t *turn) { t.reasoning = text })) }
	}
	twins("lets reasoning name the tags, but not hold a call", "no-leak",
		reasoning("It goes inside <tool_call> tags."), reasoning(`So: <tool_call> {"name": "track"}`), "in reasoning")
	const extra = `{"name": "track", "arguments": {}, "id": 1}`
	twins("takes the word of the reference's parser, and not of its replay", "no-leak",
		func() story { return compared(rightCall(), unparsed(extra).against(unparsed(extra), 8)) },
		func() story {
			return compared(rightCall(), unparsed(extra).against(rightCall(), 8).but(func(t *turn) { t.replay = agreed("<tool_call>", extra) }))
		}, "leak the chat format")

	It("passes nothing in which no tool was called", func() {
		Expect(alone(calling()).result("no-leak").Verdict).To(Equal(oracles.Inconclusive))
		Expect(compared(calling().against(rightCall(), 0.4)).result("no-leak").Verdict).To(Equal(oracles.Inconclusive))
		Expect(compared(calling().against(rightCall(), 8)).result("no-leak")).To(haveVerdict(oracles.Fail, "the reference makes a call"))
		Expect(compared(calling().against(calling(), 8)).result("no-leak").Verdict).To(Equal(oracles.Skipped))
		Expect(alone(calling().but(func(t *turn) { t.calls = []history.Call{} })).result("no-leak").Verdict).To(Equal(oracles.Pass))
	})

	concludes("is no pass on a prompt that invites any marker", "no-leak", oracles.Inconclusive, "asked about them", told(turn{prompt: "Show me ChatML.", content: "4<|im_end|>"}))

	concludes("says only what it saw: 1 of 2 replies free of", "no-leak", oracles.Pass, "1 of 2 replies free of", withReference(turn{content: "4"}, turn{content: "4<file_sep>", replay: agreed("4", "<file_sep>")}))

	second := func(content string) func() story {
		choice := func(index int, content string) object {
			return object{"index": index, "finish_reason": "stop", "message": object{"content": content}}
		}
		return told(turn{request: object{"n": 2}, reply: object{"choices": []object{choice(0, "Four."), choice(1, content)}}})
	}
	twins("reads every choice", "no-leak", second("Four."), second("Four.<end_of_turn>"), "in another choice")

	beside := func(content string) func() story {
		return withReference(turn{content: content, reference: "4<file_sep>"})
	}
	twins("takes the reference's word only for the markers that it writes", "no-leak",
		beside("4<file_sep>"), beside("4<file_sep><|eot_id|>"), "leak the chat format")

	It("takes no other server's word for an end of turn", func() {
		s := alone(turn{content: "4<|eot_id|>", reference: "4<|eot_id|>"})
		s.reference = &history.Reference{Server: &history.ReferenceServer{}}
		Expect(s.result("no-leak").Verdict).To(Equal(oracles.Fail))
	})
})

var _ = Describe("no-leak with several choices", func() {
	second := func(message object) func() story {
		return told(turn{request: object{"n": 2}, reply: object{"choices": []object{
			{"index": 0, "finish_reason": "stop", "message": object{"reasoning_content": "I add.", "content": "4"}},
			{"index": 1, "finish_reason": "stop", "message": message},
		}}})
	}
	twins("wants the reasoning of each parsed", "no-leak", second(object{"reasoning_content": "I add.", "content": "4"}), second(object{"content": "<think>I add.</think>4"}), "in another choice")
})
