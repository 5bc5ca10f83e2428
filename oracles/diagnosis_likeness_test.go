package oracles_test

import (
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = DescribeTable("The fingerprint of a rounding", func(sharedRounding, sharedBlur float32, matcher OmegaMatcher) {
	const positions, claims = 200, 5
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() float32 { return 0.3 * float32(random.NormFloat64()) }
	own, rounded, blurred := make([]history.Position, positions), make([]history.Position, positions), make([]history.Position, positions)
	for i := range positions * claims {
		exact, rounding, blur := -float32(1+i%claims), draw(), draw()
		add := func(to []history.Position, logprob, control, claimed float32) {
			to[i/claims].Claims = append(to[i/claims].Claims, history.Claim{Scored: history.Scored{Logprob: logprob, Control: control}, Claimed: claimed})
		}
		add(own, exact, exact, exact+sharedRounding*rounding+sharedBlur*blur+draw())
		add(rounded, exact+rounding+blur+draw(), exact+rounding+blur+draw(), 0)
		add(blurred, exact+blur, exact+blur, 0)
	}
	Expect(oracles.Fingerprint(own, rounded, blurred)).To(matcher)
},
	Entry("shows where a server shares a little of it", float32(0.3), float32(0.3), BeNumerically(">", 4)),
	Entry("does not where it only blurs attention as much", float32(0), float32(1), BeNumerically("~", 0, 3)),
	Entry("does not in other noise", float32(0), float32(0), BeNumerically("~", 0, 3)),
)
