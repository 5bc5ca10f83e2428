package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("no-flat-logits", func() {
	const check = "no-flat-logits"
	reply := func(build func(i int) object) story { return alone(turn{content: "text", logprobs: times(10, build)}) }
	live := func(i int) object { return entry("a", -0.1*float64(i+1), "a", -0.1*float64(i+1), "b", -3) }

	twins("fails logprobs that are all minus the log of the vocabulary size", check,
		func() story { return reply(live) },
		func() story { return reply(func(int) object { return entry("!", -11.95, "!", -11.95, "\"", -11.95) }) }, "flat logits")

	twins("knows a uniform distribution over a small vocabulary from an open choice", check,
		func() story {
			return reply(func(i int) object { return entry("a", -4.5, "a", -4.5, "b", -4.6-0.1*float64(i)) })
		},
		func() story { return reply(func(int) object { return entry("!", -6.87, "!", -6.87, "\"", -6.87) }) }, "flat logits")

	twins("needs no top list for a greedy reply", check,
		func() story {
			s := reply(func(int) object { return entry("!", -11.95) })
			s.turns[0].request = object{"temperature": 2}
			return s
		},
		func() story { return reply(func(int) object { return entry("!", -11.95) }) }, "flat logits")

	twins("allows a stray null, but not a reply of them", check,
		func() story {
			return reply(func(i int) object { return map[bool]object{true: entry("a", nil), false: live(i)}[i == 0] })
		},
		func() story { return reply(func(int) object { return entry(".", nil, ".", nil, ",", nil) }) }, "not numbers")

	twins("fails a distribution that does not move", check,
		func() story { return reply(live) }, func() story { return reply(func(int) object { return live(5) }) }, "frozen")

	It("does not take masked alternatives for a frozen distribution", func() {
		Expect(reply(func(int) object { return entry("0", 0, "0", 0, "!", -3.4e38) }).result(check).Verdict).To(Equal(oracles.Pass))
	})

	It("does not take a drafter's placeholders for evidence", func() {
		Expect(reply(func(int) object { return entry("a", 0) }).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("is skipped on a server with no logprobs, unless it cannot send them because they are NaN", func() {
		refusing := func(message string) oracles.Result {
			return alone(turn{content: "text"}).on(func(t *history.Target) { t.Logprobs, t.LogprobsRefusal = false, message }).result(check)
		}
		Expect(refusing("HTTP 400: logprobs are not supported")).To(haveVerdict(oracles.Skipped, "no logprobs"))
		Expect(refusing("HTTP 500: json: unsupported value: NaN")).To(haveVerdict(oracles.Fail, "not numbers"))
	})
})
