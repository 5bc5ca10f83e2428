package oracles_test

import (
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("tool-agreement", func() {
	const check = "tool-agreement"
	pair := func(ours, theirs turn) turn {
		ours.calls, ours.referenceTurn = nil, &theirs
		return ours
	}
	agreeing, lost, added := pair(rightCall(), rightCall()), pair(calling(), rightCall()), pair(rightCall(), calling())
	keyless := calling("track", `{"order": "1"}`)
	// mixed has 400 requests, of which each of the odd ones makes up a tenth.
	mixed := func(odd ...turn) func() story {
		return func() story {
			return compared(times(400, func(i int) turn { return append(odd[:len(odd):len(odd)], agreeing)[min(i%10, len(odd))] })...)
		}
	}

	twins("fails calls that go missing, and not those that come and go alike", check, mixed(lost, added), mixed(lost, lost), "the target loses calls")
	twins("fails calls that the reference does not make", check, mixed(), mixed(added, added), "calls where the reference does not")
	twins("fails invalid calls only beyond the reference's own", check, mixed(pair(keyless, keyless)), mixed(pair(keyless, rightCall())), "break their schemas")
	twins("fails calls that have nothing to do with the reference's", check, mixed(lost, added), mixed(lost, added, lost, added, lost, added, lost, added), "little to do")

	two := calling("track", rightArguments, "track", `{"key": "K8"}`)
	twins("fails second calls that go missing", check, mixed(pair(rightCall(), two), pair(two, rightCall())), mixed(pair(rightCall(), two), pair(rightCall(), two)), "fewer calls at once")

	ordering := func(order any) turn { return calling("track", string(encode(object{"key": "K7", "order": order}))) }
	forty := func(build func(i int) turn) func() story {
		return func() story { return compared(times(40, build)...) }
	}
	sampled := object{"temperature": 1}
	twins("fails values that are trimmed every time", check,
		forty(func(int) turn { return pair(ordering(" 12 "), ordering(" 12 ")) }), forty(func(int) turn { return pair(ordering("12"), ordering(" 12 ")) }), "in spacing")
	trimmed := pair(ordering("12"), ordering(" 12 "))
	twins("fails values that are trimmed now and then, but not spaces that come and go", check, mixed(trimmed, pair(ordering(" 12 "), ordering("12"))), mixed(trimmed, trimmed), "in spacing")
	DescribeTable("fails values that are", func(ours, theirs any, summary string) {
		Expect(forty(func(int) turn {
			t := pair(ordering(ours).asking(sampled), ordering(theirs))
			t.prompt = "Where is order AB-12?"
			return t
		})().result(check)).To(haveVerdict(oracles.Fail, summary))
	},
		Entry("lower-cased", "ab-12", "AB-12", "in spacing, punctuation, case or type"), Entry("cut short", "AB", "AB-12", "no longer"),
		Entry("another request's", "XY-99", "AB-12", "not those of the prompt"), Entry("doubled", "XY-99XY-99", "XY-99", "no shorter"),
	)

	choosing := func(tool string) turn {
		return calling(tool, "{}").asking(sampled).asking(object{"tools": times(3, func(i int) object { return object{"function": object{"name": "abc"[i : i+1]}} })})
	}
	twins("fails a server that keeps to the first tool in requests that sample", check,
		forty(func(i int) turn { return pair(choosing("abc"[i%3:i%3+1]), choosing("bca"[i/2%3:i/2%3+1])) }),
		forty(func(i int) turn { return pair(choosing("a"), choosing("bc"[i%2:i%2+1])) }), "earlier in the list")

	It("passes two healthy servers whose values and tools differ by chance, however early it looks", func() {
		for seed := range uint64(12) {
			random := rand.New(rand.NewPCG(seed, 4))
			draw := func(i int) turn {
				if i%4 == 0 {
					return choosing([]string{"a", "a", "b", "c"}[random.IntN(4)])
				}
				return ordering([]string{"2+2", "2 + 2", "a sum", "the sum of two and two"}[random.IntN(4)])
			}
			turns := times(120, func(i int) turn { return pair(draw(i), draw(i)) })
			for _, seen := range []int{5, 40, 120} {
				result := compared(turns[:seen]...).result(check)
				Expect(result.Verdict).To(Equal(oracles.Pass), "seed %d: %s", seed, result.Summary)
			}
		}
	})

	It("gives F1 and validity within their intervals", func() {
		figures := mixed(lost, added, pair(keyless, keyless))().result(check).Figures
		Expect(figures["f1"]).To(And(BeNumerically("~", 2*320.0/(2*320+80), 1e-9), BeNumerically(">", figures["f1_low"]), BeNumerically("<", figures["f1_high"])))
		Expect(figures["validity"]).To(And(BeNumerically("~", 320.0/360, 1e-9), BeNumerically(">", figures["validity_low"]), BeNumerically("<", figures["validity_high"])))
	})

	It("settles nothing on a few requests that look wrong, or on no call at all", func() {
		Expect(compared(lost, agreeing).result(check)).To(haveVerdict(oracles.Inconclusive, "more requests would tell"))
		Expect(compared(pair(calling(), calling())).result(check)).To(haveVerdict(oracles.Skipped, "on the reference either"))
		Expect(alone(calling()).result(check)).To(haveVerdict(oracles.Inconclusive, "no tool was called"))
	})

	It("raises no alarm on two healthy servers that sample, however early it looks", func() {
		for seed := range uint64(40) {
			random := rand.New(rand.NewPCG(seed, 3))
			draw := func(chance float64) turn {
				return map[bool]turn{true: rightCall(), false: calling()}[random.Float64() < chance]
			}
			turns := times(160, func(i int) turn {
				chance := []float64{0.02, 0.5, 0.98, 0.98}[i%4]
				return pair(draw(chance), draw(chance))
			})
			for _, seen := range []int{5, 20, 160} {
				Expect(compared(turns[:seen]...).result(check).Verdict).NotTo(Equal(oracles.Fail), "seed %d", seed)
			}
		}
	})
})
