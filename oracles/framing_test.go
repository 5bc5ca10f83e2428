package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/oracles"
)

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

	bare := func(arguments, finish string) func() story {
		return told(calling("track", arguments).but(func(t *turn) { t.request, t.finish = orderTool(object{"type": "object"}), finish }))
	}
	twins("wants an empty object for a call with no arguments", check, bare("{}", "tool_calls"), bare("", "tool_calls"), "cannot parse as JSON")
	concludes("unless the limit cut it", check, oracles.Pass, "", bare("", "length"))
	concludes("or the model may have broken it", check, oracles.Pass, "", told(calling("track", "")))

	several := func(texts ...string) turn {
		list := times(len(texts), func(i int) object {
			return object{"index": i, "message": object{"content": texts[i]}, "finish_reason": "stop"}
		})
		return turn{request: object{"n": len(texts)}, reply: object{"choices": list}}
	}
	twins("an empty first choice", "framing", told(several("4", "4")), told(several("", "4")), "a choice is empty")
	twins("choices that are all empty, where one alone is not", "framing",
		told(several(""), several("", "")), told(several("4"), several("", "")), "every choice is empty")

	three := turn{request: object{"n": 3, "temperature": 0.01}, optional: true}
	nearlyGreedy := func(texts ...string) turn {
		return three.but(func(t *turn) {
			t.reply = object{"choices": times(len(texts), func(i int) object {
				return object{"index": i, "finish_reason": "stop", "message": object{"content": texts[i]}}
			})}
		})
	}
	twins("still finds an empty choice just above temperature 0", "framing", told(nearlyGreedy("4", "4", "4")), told(nearlyGreedy("4", "", "4")), "a choice is empty")
	concludes("allows an empty choice under a top_k of 1, which a server may ignore", "framing", oracles.Pass, "",
		told(nearlyGreedy("4", "", "4").asking(object{"n": 3, "temperature": 1.5, "top_k": 1})))

	concludes("is no pass on several choices that were refused", "framing", oracles.Skipped, "", told(three.getting(refusal("n must be 1")), turn{content: "4"}))

	concludes("is no pass on a call that never came", "framing", oracles.Inconclusive, "", told(calling()))

	concludes("is no pass on a call that the model cannot make", "framing", oracles.Skipped, "", withReference(calling()))
})
