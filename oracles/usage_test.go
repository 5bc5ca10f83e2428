package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
)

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
