package stats_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

func TestStats(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "stats")
}

// The expected values are from SciPy 1.17.1:
//
//	scipy.stats.fisher_exact([[bad, total-bad], [controlBad, controlTotal-controlBad]], alternative="greater").pvalue
var _ = DescribeTable("Fisher",
	func(bad, total, controlBad, controlTotal int, want float64) {
		p := stats.Fisher(stats.Tally{Bad: bad, Total: total}, stats.Tally{Bad: controlBad, Total: controlTotal})
		Expect(p).To(BeNumerically("~", want, want*1e-9))
	},
	EntryDescription("%d of %d against %d of %d gives %g"),
	Entry(nil, 3, 3, 0, 3, 0.05000000000000001),
	Entry(nil, 4, 4, 0, 4, 0.014285714285714284),
	Entry(nil, 6, 6, 0, 6, 0.0010822510822510823),
	Entry(nil, 8, 10, 1, 6, 0.024475524475524483),
	Entry(nil, 1, 6, 8, 10, 0.9991258741258742),
	Entry(nil, 0, 5, 0, 5, 1.0),
	Entry(nil, 5, 5, 5, 5, 1.0),
	Entry(nil, 1, 1, 0, 40, 0.024390243902439022),
	Entry(nil, 30, 200, 10, 300, 3.1241942063880076e-06),
	Entry(nil, 700, 5000, 500, 5000, 4.2319197835506087e-10),
	Entry(nil, 0, 0, 2, 5, 1.0),
	Entry(nil, 2, 5, 0, 0, 1.0),
)

var _ = Describe("Sequential", func() {
	test := stats.Sequential{HealthyRate: 0.05, FaultyRate: 0.3, FalseAlarm: 0.001, Miss: 0.01}
	clean := func(n int) []bool { return make([]bool, n) }
	flagged := func(n int) []bool { return slices.Repeat([]bool{true}, n) }

	DescribeTable("reads no more flags than it needs",
		func(flags []bool, want stats.Decision, wantRead int) {
			decision, read := test.Decide(flags)
			Expect(decision).To(Equal(want))
			Expect(read).To(Equal(wantRead))
		},
		Entry("none", nil, stats.Undecided, 0),
		Entry("15 clean", clean(15), stats.Undecided, 15),
		Entry("16 clean, whatever follows", slices.Concat(clean(16), flagged(20)), stats.Healthy, 16),
		Entry("3 flagged", flagged(3), stats.Undecided, 3),
		Entry("4 flagged, whatever follows", slices.Concat(flagged(4), clean(99)), stats.Faulty, 4),
		Entry("one flag costs six more clean prompts", slices.Concat(flagged(1), clean(99)), stats.Healthy, 22),
	)

	It("knows its shortest pass", func() {
		Expect(test.FewestToPass()).To(Equal(16))
	})

	// simulate returns the share of runs that end in each decision within 128 prompts, and their mean length.
	simulate := func(rate float64) (shares map[stats.Decision]float64, length float64) {
		const runs = 50000
		random := rand.New(rand.NewPCG(1, 2))
		shares = map[stats.Decision]float64{}
		flags := make([]bool, 128)
		for range runs {
			for i := range flags {
				flags[i] = random.Float64() < rate
			}
			decision, read := test.Decide(flags)
			shares[decision] += 1.0 / runs
			length += float64(read) / runs
		}
		GinkgoWriter.Printf("rate %v: %v, mean length %.1f\n", rate, shares, length)
		return shares, length
	}

	// Wald's approximation of the mean length is the bound over the mean step: 4.61/0.200 here, and 6.91/0.324 below.
	// Overshooting the bound adds a little.
	It("keeps to its rate of false alarms", func() {
		shares, length := simulate(test.HealthyRate)
		Expect(shares[stats.Faulty]).To(BeNumerically("<=", test.FalseAlarm))
		Expect(shares[stats.Healthy]).To(BeNumerically(">", 0.995))
		Expect(length).To(BeNumerically("~", 24, 1))
	})

	It("keeps to its rate of misses", func() {
		shares, length := simulate(test.FaultyRate)
		Expect(shares[stats.Healthy]).To(BeNumerically("<=", test.Miss))
		Expect(shares[stats.Faulty]).To(BeNumerically(">", 0.99))
		Expect(length).To(BeNumerically("~", 23, 2))
	})
})

var _ = Describe("summaries", func() {
	It("tallies", func() {
		var tally stats.Tally
		for _, bad := range []bool{true, false, false} {
			tally.Add(bad)
		}
		Expect(tally).To(Equal(stats.Tally{Bad: 1, Total: 3}))
	})

	It("takes the median without reordering the values", func() {
		values := []float64{9, 1, 4, 2}
		Expect(stats.Median(values)).To(Equal(3.0))
		Expect(stats.Median(values[:3])).To(Equal(4.0))
		Expect(stats.Median(nil)).To(BeZero())
		Expect(values).To(Equal([]float64{9, 1, 4, 2}))
	})

	// The expected values are from Python's statistics.stdev.
	It("takes the sample deviation, also far from zero", func() {
		Expect(stats.Deviation([]float64{2, 4, 4, 4, 5, 5, 7, 9})).To(BeNumerically("~", 2.138089935299395, 1e-12))
		Expect(stats.Deviation([]float64{1e9 + 4, 1e9 + 7, 1e9 + 13, 1e9 + 16})).To(BeNumerically("~", 5.477225575051661, 1e-9))
		Expect(stats.Deviation([]float64{3})).To(BeZero())
	})
})

var _ = DescribeTable("AnytimeInterval holds the true rate at every look, in 99 runs of 100", func(rate float64) {
	const runs = 300
	missed := 0
	for seed := range uint64(runs) {
		random := rand.New(rand.NewPCG(seed, 9))
		var tally stats.Tally
		for tally.Total < 300 {
			if tally.Total++; random.Float64() < rate {
				tally.Bad++
			}
			if low, high := tally.AnytimeInterval(); rate < low || rate > high {
				missed++
				break
			}
		}
	}
	Expect(missed).To(BeNumerically("<=", runs/100+2))
	low, high := stats.Tally{Bad: int(rate * 10_000), Total: 10_000}.AnytimeInterval()
	Expect(high - low).To(BeNumerically("<", 0.05))
}, Entry(nil, 0.02), Entry(nil, 0.5))

// The expected values are from sums of the terms in Python's decimal.
var _ = DescribeTable("PoissonBound",
	func(mean float64, want int) { Expect(stats.PoissonBound(mean, 0.01)).To(Equal(want)) },
	EntryDescription("of a mean of %g is %d"),
	Entry(nil, 0.0, 0),
	Entry(nil, 0.01, 0),
	Entry(nil, 0.0625, 1),
	Entry(nil, 1.6, 5),
	Entry(nil, 2000.0, 2105),
)
