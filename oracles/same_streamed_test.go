package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("same-streamed", func() {
	const check = "same-streamed"
	both := func(whole, stream turn) func() story { return told(whole, streamed(stream)) }
	parted, inline := turn{reasoning: "I add.", content: "4"}, turn{content: "<think>I add.</think>4"}
	twins("takes either name for the reasoning, but not the content for it", check,
		both(parted, turn{message: object{"reasoning": "I add.\n"}, content: "\n4"}), both(parted, turn{content: "I add.4"}), "other channels")
	twins("lets both modes keep the tags, but not one", check, both(inline, inline), both(parted, inline), "other channels")
	cut := func(text string) turn { return turn{content: text, finish: "length"} }
	twins("allows a broken character at the cap, but no lost text", check,
		both(cut("Hi 🦄\uFFFD"), cut("Hi 🦄")), both(cut("Hello!"), cut("Hello")), "loses the end")
	twins("fails wide characters that vanish", check,
		both(turn{content: "a 你好 b"}, turn{content: "a 你好 b"}), both(turn{content: "a 你好 b"}, turn{content: "a  b"}), "several bytes")
	choosing := func(text string, lead float64) turn {
		return turn{content: text, logprobs: []object{entry(text, -0.5, text, -0.5, map[string]string{"A": "B", "B": "A"}[text], -0.5-lead)}}
	}
	twins("weighs streams that take another path", check,
		told(choosing("A", 0.1), streamed(choosing("B", 0.1)), streamed(choosing("A", 0.1))), both(choosing("A", 3), choosing("B", 3)), "more than a near tie")

	concludes("is no pass on a stream that came whole", "same-streamed", oracles.Inconclusive, "no greedy stream", func() story {
		whole := turn{content: "Four."}
		return alone(whole, streamed(whole).getting(whole.recorded())).on(func(t *history.Target) { t.Streaming = true })
	})

	for _, tags := range [][2]string{{"<mm:think>", "</mm:think>"}, {"[THINK]", "[/THINK]"}} {
		parted, inline := turn{reasoning: "I add.", content: "4"}, turn{content: tags[0] + "I add." + tags[1] + "4"}
		twins("reasoning streamed as content after "+tags[0], "same-streamed", told(inline, streamed(inline)), told(parted, streamed(inline)), "other channels")
	}

	concludes("is no pass on two blank replies", "same-streamed", oracles.Inconclusive, "", streaming(turn{}, streamed(turn{})))

	call := calling("track", rightArguments)
	beside := func(text string, tokens int) turn {
		return call.but(func(t *turn) { t.content, t.usage = text, counts(10, tokens) })
	}
	twins("fails a call's arguments that also arrive as content", check, both(call, call),
		both(call, beside(strings.NewReplacer("{", "", "}", "", `"`, "", ":", "").Replace(rightArguments), 30)), "also arrives as content")
	twins("fails text beside a call that only one mode reports", check, both(beside("On it.", 30), beside("On it.", 30)), both(beside("On it.", 30), beside("", 30)), "only one mode")
	sure := func(lead float64) func() story {
		whole := call.against(call, lead)
		return withReference(whole, streamed(whole), streamed(beside("On it.", 33).but(func(t *turn) { t.usage = nil })))
	}
	twins("and text that the reference is sure the model does not write", check, sure(0.1), sure(5), "more than a near tie")
})
