package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("token-cap", func() {
	const check = "token-cap"
	capped := func(name string, size int, text string, usage object) turn {
		return turn{content: text, finish: "length", usage: usage, request: object{"max_tokens": nil, name: size}}
	}
	for _, name := range []string{"max_tokens", "max_completion_tokens"} {
		twins("holds the count to "+name+", whatever the text", check,
			told(capped(name, 3, "", counts(9, 3))), told(capped(name, 3, "a b", counts(9, 4))), "4 tokens for a "+name+" of 3")
	}
	twins("counts words where there is no usage", check,
		told(capped("max_tokens", 3, "unbelievably long words", nil)), told(capped("max_tokens", 3, "a b c d", nil)), "4 words")
	twins("wants no less of a text for a higher cap, near ties aside", check,
		told(capped("max_tokens", 3, "a b c", nil), capped("max_tokens", 4, "a x", nil)),
		told(capped("max_tokens", 3, "a b c", nil), capped("max_tokens", 4, "a b", nil)), "got less of the same text")
	It("is no pass if no cap was reached", func() {
		Expect(alone(turn{content: "Four."}).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	listing := func(size int, pieces ...string) turn {
		return cappedAt(size, strings.Join(pieces, ""), "length", size).but(func(t *turn) {
			t.logprobs = times(len(pieces), func(i int) object { return entry(pieces[i], -1) })
		})
	}
	twins("fewer entries than tokens, unless a character took several", "token-cap",
		told(listing(4, "a", " 你")), told(listing(4, "a", " b")), "4 tokens are counted and 2 have")
	reasoner := func(turns ...turn) func() story {
		return func() story { return alone(turns...).on(func(t *history.Target) { t.Reasons = true }) }
	}
	twins("the same from a model that may hide an empty thought", "token-cap",
		reasoner(listing(4, "a", " b")), reasoner(listing(1, "a"), listing(4, "a", " b")), "4 tokens are counted")
})
