package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("finish-reason", func() {
	const check = "finish-reason"
	call := func(arguments string) object {
		return object{"tool_calls": []object{{"id": "c", "function": object{"name": "f", "arguments": arguments}}}}
	}
	twins("lets a call end with stop, but not prose with tool_calls", check,
		told(turn{message: call("{}")}), told(turn{content: "Four.", finish: "tool_calls"}), "there is no call")
	twins("wants length for a call that the cap cut", check,
		told(turn{message: call(`{"k`), finish: "length", usage: counts(9, 40)}),
		told(turn{message: call(`{"k`), finish: "tool_calls", usage: counts(9, 40)}), "max_tokens cut the call")
	early := func(context int) func() story {
		return func() story {
			return alone(turn{content: "Fo", finish: "length", usage: counts(1020, 4)}).on(func(t *history.Target) { t.ContextLength = context })
		}
	}
	twins("takes a full context for a reason, but not a roomy one", check, early(1024), early(4096), "short of max_tokens")

	capped := func(size int, finish string) turn {
		return turn{content: strings.Repeat("a ", size), finish: finish, request: object{"max_tokens": size}}
	}
	twins("lets one end fall on the cap, but not two of the same text", check,
		told(capped(9, "length"), capped(2, "length"), capped(3, "stop")),
		told(capped(9, "length"), capped(2, "stop"), capped(3, "stop")), "stop where max_tokens cut")

	concludes("is no pass on no usage and one cap", "finish-reason", oracles.Inconclusive, "no usage", told(turn{content: "Four."}))

	short := turn{content: "A b", finish: "length", request: object{"max_tokens": 2}}
	twins("finds a server without usage that always says length", "finish-reason",
		told(short, turn{content: "A b c."}), told(short, turn{content: "A b c.", finish: "length"}), "after 6 bytes")
	twins("fails a reply that the server gave up", "finish-reason",
		told(turn{content: "A b", usage: counts(9, 3)}), told(turn{content: "A b", usage: counts(9, 3), finish: "abort"}), "gave the reply up")

	nameOnly := calling("track", "").but(func(t *turn) { t.usage = counts(9, 40) })
	twins("a call that the cap cut just after its name", "finish-reason",
		told(nameOnly.asking(orderTool(object{"type": "object"}))), told(nameOnly), "max_tokens cut the call")
	cut := func(finish string) turn { return calling("track", `{"key`).but(func(t *turn) { t.finish = finish }) }
	twins("a cut call in a stream that has no usage", "finish-reason",
		told(cut("length"), streamed(cut("length"))), told(cut("length"), streamed(cut("tool_calls"))), "max_tokens cut the call")
})
