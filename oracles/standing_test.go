package oracles_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

func told(turns ...turn) func() story { return func() story { return alone(turns...) } }

func counts(prompt, completion int) object {
	return object{"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
}

func streamOf(data ...string) turn {
	return turn{request: object{"stream": true}, response: events(data...)}
}

func chunk(id, delta, finish string) string {
	return fmt.Sprintf(`{"id":%q,"choices":[{"index":0,"delta":%s,"finish_reason":%q}]}`, id, delta, finish)
}

func callDelta(index int, id, name, arguments string) string {
	return fmt.Sprintf(`{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}`, index, id, name, arguments)
}

var _ = Describe("framing", func() {
	const check, four = "framing", `{"content":"4"}`
	text, end := chunk("a", four, ""), chunk("a", "{}", "stop")
	twins("lets keep-alives have any id, but not text", check,
		told(streamOf(chunk("keepalive", "{}", ""), text, end, `{"id":"a","choices":[],"usage":{"prompt_tokens":3},"extra":1}`)),
		told(streamOf(text, chunk("b", four, ""), end)), "the id changes")
	twins("wants one finish reason", check, told(streamOf(text, end, chunk("a", "{}", ""))), told(streamOf(text, end, end)), "two finish reasons")
	twins("wants no text after it", check, told(streamOf(text, chunk("a", four, "stop"))), told(streamOf(end, text)), "text follows the finish")
	twins("wants the mode that was asked for", check,
		told(streamOf(text, end)), told(turn{response: events(text, end)}), "a stream answers")

	choices := func(texts ...string) func() story {
		list := times(len(texts), func(i int) object {
			return object{"index": i, "message": object{"content": texts[i]}, "finish_reason": "stop"}
		})
		return told(turn{request: object{"n": 2}, reply: object{"choices": list}})
	}
	twins("wants every choice", check, choices("4", "Four"), choices("4"), "1 choice for a request of 2")
	twins("wants text in every choice", check, choices("4", "4"), choices("4", ""), "a choice is empty")

	calls := func(deltas ...string) func() story {
		return told(streamOf(chunk("a", `{"tool_calls":[`+strings.Join(deltas, ",")+`]}`, "tool_calls")))
	}
	opening := callDelta(0, "c1", "track", `{"k`)
	twins("joins two entries of one index in one chunk, but wants a name for each call", check,
		calls(opening, callDelta(0, "", "", `ey":1}`)), calls(opening, callDelta(1, "", "", `ey":1}`)), "has no name")
	twins("wants an id of its own for each call", check,
		calls(opening, callDelta(1, "c2", "track", "{}")), calls(opening, callDelta(1, "c1", "track", "{}")), "share an id")
})

var _ = Describe("ordinary-client", func() {
	const check = "ordinary-client"
	withArguments := func(arguments any) func() story {
		return told(turn{message: object{"tool_calls": []object{{"id": "c", "function": object{"name": "f", "arguments": arguments}}}}})
	}
	twins("wants arguments as a string", check, withArguments("{}"), withArguments(object{}), "go-openai cannot read")

	after := func(prefix string) func() story {
		t := streamOf(chunk("a", `{"content":"4"}`, "stop"))
		t.response.Body = append(history.Bytes(prefix), t.response.Body...)
		return told(t)
	}
	twins("bears any number of comments, but not an event on two lines", check,
		after(strings.Repeat(": alive\n\n", 500)), after("data: {\"choices\":\ndata: []}\n\n"), "go-openai cannot read")
})

var _ = Describe("finish-reason", func() {
	const check = "finish-reason"
	call := func(arguments string) object {
		return object{"tool_calls": []object{{"id": "c", "function": object{"name": "f", "arguments": arguments}}}}
	}
	twins("lets a call end with stop, but not prose with tool_calls", check,
		told(turn{message: call("{}")}), told(turn{content: "Four.", finish: "tool_calls"}), "there is no call")
	twins("wants length for a call that the cap cut", check,
		told(turn{message: call(`{"k`), finish: "length", usage: counts(9, 40)}),
		told(turn{message: call(`{"k`), finish: "tool_calls", usage: counts(9, 40)}), "the cap cut the call")
	early := func(context int) func() story {
		return func() story {
			return alone(turn{content: "Fo", finish: "length", usage: counts(1020, 4)}).on(func(t *history.Target) { t.ContextLength = context })
		}
	}
	twins("takes a full context for a reason, but not a roomy one", check, early(1024), early(4096), "short of the cap")

	capped := func(size int, finish string) turn {
		return turn{content: strings.Repeat("a ", size), finish: finish, request: object{"max_tokens": size}}
	}
	twins("lets one end fall on the cap, but not two of the same text", check,
		told(capped(9, "length"), capped(2, "length"), capped(3, "stop")),
		told(capped(9, "length"), capped(2, "stop"), capped(3, "stop")), "stop where the cap cut")
})

var _ = Describe("usage", func() {
	const check = "usage"
	using := func(more object) turn { return turn{content: "Four.", usage: merged(counts(30, 3), more)} }
	cached := func(tokens int) turn { return using(object{"prompt_tokens_details": object{"cached_tokens": tokens}}) }
	twins("wants a total that adds up, if there is one", check, told(using(object{"total_tokens": nil})), told(using(object{"total_tokens": 3})), "the total is off")
	twins("wants no part above its whole", check, told(using(object{"reasoning_tokens": 3})), told(using(object{"reasoning_tokens": 4})), "the reasoning counts more")
	twins("lets the cached count vary, but not the prompt's", check,
		told(cached(0), cached(29)), told(cached(0), using(counts(1, 3))), "the same prompt is counted differently")
	twins("lets the end of the turn go uncounted, but not the text", check,
		told(cached(0), using(counts(30, 2))), told(using(counts(30, 9)), using(counts(30, 2))), "the same reply is counted differently")
	running := func(last int) func() story {
		with := func(finish string, tokens int) string {
			return strings.TrimSuffix(chunk("a", `{"content":"4"}`, finish), "}") + `,"usage":` + string(encode(counts(30, tokens))) + "}"
		}
		return told(streamOf(with("", 1), with("stop", last)))
	}
	twins("reads running totals", check, running(2), running(0), "counts no tokens")
})

var _ = Describe("no-cross-talk", func() {
	const check = "no-cross-talk"
	owner := turn{prompt: "Say RCZ4S.", secrets: []string{"RCZ4S"}, content: "RCZ4S"}
	twins("lets a reply hold the values of its own prompt, shared or not, but no others", check,
		told(owner, turn{prompt: "Say RCZ4S and X4S6C.", secrets: []string{"X4S6C"}, content: "RCZ4S X4S6C"}),
		told(owner, turn{prompt: "Say X4S6C.", secrets: []string{"X4S6C"}, reasoning: "It is RCZ4S.", content: "X4S6C"}), "from another request")

	It("knows the values of other cases", func() {
		c := alone(turn{content: "QK04C"}).record("no-leak")
		c.Secrets["QK04C"] = "earlier"
		results, _ := oracles.Judge(c, nil)
		Expect(results).To(ContainElement(haveVerdict(oracles.Fail, "from another request")))
	})
})

var _ = Describe("The checks that hold for every reply", func() {
	judged := func(turns ...turn) []string {
		results, _ := oracles.Judge(alone(turns...).record("no-degeneration"), nil)
		return times(len(results), func(i int) string { return results[i].Oracle + " " + string(results[i].Verdict) })
	}
	It("show only when they fail", func() {
		Expect(judged(turn{content: "Four."})).To(ConsistOf("no-degeneration pass"))
		Expect(judged(turn{content: "Four.<|im_end|>", finish: "tool_calls", usage: counts(0, 3)})).To(
			ConsistOf("no-degeneration pass", "finish-reason fail", "usage fail", "no-leak fail"))
	})

	It("leave a sampled model its role lines, but not a control token", func() {
		hot := object{"temperature": 1.5}
		Expect(judged(turn{content: "Four.\nuser\nMore", request: hot})).To(ConsistOf("no-degeneration pass"))
		Expect(judged(turn{content: "Four.<|im_start|>", request: hot})).To(ContainElement("no-leak fail"))
	})

	It("pass over a reply that we left and the error that an invalid request gets, but not a dropped connection", func() {
		sound, left := turn{content: "Four."}, turn{hangUp: true, abandoned: true, response: events(chunk("a", `{"content":"!"}`, ""))}
		Expect(judged(sound, left, turn{invalid: true, response: &history.Response{Status: 500}})).To(ConsistOf("no-degeneration pass"))
		dropped := &history.Response{Failure: &history.Failure{Message: "reset", ByServer: true}}
		Expect(judged(sound, turn{invalid: true, response: dropped})).To(ConsistOf("well-formed fail"))
	})

	It("do not let a case pass whose client never got to hang up", func() {
		Expect(judged(turn{content: "Four.", hangUp: true})).To(ConsistOf("well-formed skipped"))
	})
})
