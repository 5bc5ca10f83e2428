package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("intact-text", func() {
	const check = "intact-text"
	pieces := []object{withBytes("a \xe4\xbd", -1), withBytes("\xa0 b", -1)}
	twins("takes parts of characters in entries, but not in the text that they spell", check,
		told(turn{content: "a 你 b", logprobs: pieces}), told(turn{content: "a \uFFFD\uFFFD b", logprobs: pieces}), "are broken")
	raw := func(text, finish string) func() story {
		return told(streamOf(chunk("a", `{"content":"`+text+`"}`, finish)))
	}
	twins("allows one broken character at the cap, but no invalid UTF-8", check, raw("你\uFFFD", "length"), raw("你\xe4\xbd b", "stop"), "not valid UTF-8")
	twins("leaves invalid UTF-8 in any other case to framing", "framing", raw("café", "stop"), raw("caf\xe9", "stop"), "not valid UTF-8")
	It("does not blame the server for what may be the model's, or pass with nothing wide to see", func() {
		Expect(alone(turn{content: "a \uFFFD b"}).result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(alone(turn{content: "a b"}).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})
})
