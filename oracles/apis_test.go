package oracles_test

import (
	"cmp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
)

func usageOf(prompt, completion int) object {
	return object{"prompt_tokens": prompt, "completion_tokens": completion}
}

// via has the turn answered through another API, with more members in the reply.
func (t turn) via(api wire.API, more object) turn {
	input, output := t.usage["prompt_tokens"].(int), t.usage["completion_tokens"].(int)
	counts := object{"input_tokens": input, "output_tokens": output, "total_tokens": input + output}
	body := object{"id": "r", "type": "message", "role": "assistant", "content": []object{{"type": "text", "text": t.content}}, "stop_reason": cmp.Or(t.finish, "end_turn"), "usage": counts}
	if api == wire.Responses {
		item := object{"id": "m", "type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": t.content}}}
		body = object{"id": "r", "status": "completed", "output": []object{item}, "usage": counts}
	}
	t.response = &history.Response{API: api, Status: 200, Body: encode(merged(body, more)), Sent: history.Bytes(`{"translated":true}`)}
	return t
}

var _ = DescribeTableSubtree("same-on-every-api", func(api wire.API) {
	const check = "same-on-every-api"
	chat := turn{content: "It is 4", usage: usageOf(60, 4), logprobs: []object{entry("It", -0.01, "It", -0.01, "A", -7), entry(" is", -0.01, " is", -0.01, " was", -7), entry(" 4", -0.01, " 4", -0.01, " 5", -7)}}
	beside := func(first turn, content string, prompt int) func() story {
		return func() story {
			return alone(first, turn{content: content, usage: usageOf(prompt, 4)}.via(api, nil))
		}
	}
	twins("wants chat's reply where chat was sure of it", check, beside(chat, "It is 4", 60), beside(chat, "It is 5", 60), "by more than a near tie")
	twins("allows another wording of the prompt, but no loss", check, beside(chat, "It is 4", 55), beside(chat, "It is 4", 30), "30 tokens fewer")
	concludes("does not pass replies to other prompts", check, oracles.Skipped, "words these prompts otherwise", beside(chat, "It is 5", 62))

	asked := func(prompts int) func() story {
		return func() (s story) {
			for _, word := range []string{"one", "two", "six", "ten"}[:prompts] {
				question := turn{prompt: "Say " + word, answer: word, content: word}
				s.turns = append(s.turns, question)
				question.content, question.usage = "What?", usageOf(9, 2)
				s.turns = append(s.turns, question.via(api, nil))
			}
			return s
		}
	}
	concludes("bears a few misses with no counts to go by", check, oracles.Skipped, "cannot be compared", asked(3))
	concludes("but not a miss of every answer", check, oracles.Fail, "4 prompts get the right reply through chat", asked(4))

	torn := chat
	torn.logprobs = append(chat.logprobs[:2:2], entry(" 4", -0.6, " 4", -0.6, " 5", -0.8))
	concludes("does not fail a near tie", check, oracles.Inconclusive, "near tie", beside(torn, "It is 5", 60))

	thinking := turn{reasoning: "Two and two.", content: "4", usage: usageOf(60, 4)}
	twins("lets reasoning be hidden, but not turn into text", check, beside(thinking, "4", 60), beside(thinking, "Two and two.\n4", 60), "reasoning arrives as text")

	It("shows the bytes that were sent", func() {
		Expect(beside(chat, "It is 5", 60)().result(check).Evidence[0]).To(And(HaveField("API", api), HaveField("Request", MatchJSON(`{"translated":true}`))))
	})
}, Entry("on Responses", wire.Responses), Entry("on Messages", wire.Messages))

var _ = Describe("the stop reasons of Messages", func() {
	stopped := func(reason string, sequence any) func() story {
		return func() story {
			return alone(turn{content: "one two three", usage: usageOf(9, 4)}.via(wire.Messages, nil),
				turn{content: "one ", finish: reason, usage: usageOf(9, 2), request: object{"stop": []string{"two"}}}.via(wire.Messages, object{"stop_sequence": sequence}))
		}
	}
	twins("tell a stop sequence from the end of a turn", "finish-reason", stopped("stop_sequence", "two"), stopped("end_turn", nil), "where a stop sequence ended")
	twins("name the sequence", "finish-reason", stopped("stop_sequence", "two"), stopped("stop_sequence", nil), "names none of the request's")

	calling := func(reason string) func() story {
		return func() story {
			return alone(turn{finish: reason, usage: usageOf(9, 9)}.via(wire.Messages, object{"content": []object{{"type": "tool_use", "id": "c", "name": "f", "input": object{}}}}))
		}
	}
	twins("are tool_use for a call", "finish-reason", calling("tool_use"), calling("end_turn"), "calls a tool")
})

// amended judges turns whose exchanges have more than a turn can say.
func amended(check string, amend func(*history.Exchange), turns ...turn) oracles.Result {
	c := alone().record(check)
	for i, t := range turns {
		exchange := t.exchange(i + 1)
		amend(exchange)
		Expect(c.Add(history.Event{Exchange: exchange})).To(Succeed())
	}
	results, _ := oracles.Judge(c, nil)
	return results[0]
}

var _ = DescribeTable("count-tokens", func(status int, body string, verdict oracles.Verdict, summary string) {
	count := func(x *history.Exchange) { x.Count = &history.Response{Status: status, Body: history.Bytes(body)} }
	Expect(amended("count-tokens", count, turn{content: "4", usage: usageOf(200, 2)}.via(wire.Messages, nil))).To(haveVerdict(verdict, summary))
},
	Entry("allows an estimate", 200, `{"input_tokens":195}`, oracles.Pass, "counted as in the usage"),
	Entry("fails a count without the tools", 200, `{"input_tokens":40}`, oracles.Fail, "counts 40 tokens in a prompt whose usage is 200"),
	Entry("fails a route that breaks", 500, `{}`, oracles.Fail, "gives no input_tokens"),
	Entry("skips a server without the route", 404, ``, oracles.Skipped, "has no /v1/messages/count_tokens"),
)

var _ = DescribeTable("round-trip", func(whole, byID int, verdict oracles.Verdict, summary string) {
	conversation := []object{{"role": "user", "content": "What is 2+2?"}, {"role": "assistant", "content": "4"}, {"role": "user", "content": strings.Repeat("word ", 20)}}
	follow := func(x *history.Exchange) { x.Follows = min(x.Number-1, 1) }
	Expect(amended("round-trip", follow,
		turn{content: "4", usage: usageOf(30, 2)}.via(wire.Responses, nil),
		turn{content: "Yes", usage: usageOf(whole, 2), request: object{"messages": conversation}}.via(wire.Responses, nil),
		turn{content: "Yes", usage: usageOf(byID, 2), request: object{"messages": conversation, "previous_response_id": "r"}}.via(wire.Responses, nil),
	)).To(haveVerdict(verdict, summary))
},
	Entry("passes prompts that grow", 62, 61, oracles.Pass, "2 replies reach"),
	Entry("fails a lost turn", 36, 36, oracles.Fail, "with a reply sent back, the prompt grows by 6"),
	Entry("fails an id that is ignored", 62, 28, oracles.Fail, "with previous_response_id, the prompt grows by -2"),
	Entry("fails an id that brings back a part", 62, 50, oracles.Fail, "shorter than with the whole conversation"),
)

var _ = It("weighs a refusal by what the same API has served", func() {
	refused := func(api wire.API) oracles.Result {
		request := object{"tool_choice": "required"}
		return alone(turn{content: "4", request: request}, turn{request: request, optional: true, response: &history.Response{API: api, Status: 400}}).result("well-formed")
	}
	Expect(refused(wire.Chat)).To(haveVerdict(oracles.Fail, "also served"))
	Expect(refused(wire.Messages).Verdict).NotTo(Equal(oracles.Fail))
})
