package cpu

import (
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

var _ = describeEachSet("Logits", func(r *rig) {
	scans := func() logitRoutines { return r.Backend.(*backend).routines.logits() }

	It("have their largest found, and what is not finite, wherever it is", func() {
		for place := range 53 {
			logits := r.normal(53, 5)
			logits[place] = 99
			largest, finite := scans().findLargest(logits)
			Expect(largest).To(BeEquivalentTo(99))
			Expect(finite).To(BeTrue())
			for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				logits[place] = float32(bad)
				_, finite = scans().findLargest(logits)
				Expect(finite).To(BeFalse(), "%v at %d", bad, place)
			}
		}
	})

	DescribeTable("sum to the portable code's bits, from the largest or from another", func(count int, deviation, scale float64) {
		logits := r.normal(count, deviation)
		logits[count/2] = float32(math.Inf(-1))
		for _, top := range []float32{slices.Max(logits), logits[0]} {
			Expect(scans().sumExp2(logits, top, float32(scale))).To(Equal(stablemath.SumExp2(logits, top, float32(scale))))
		}
	},
		Entry("when there are few", 7, 1.0, math.Log2E),
		Entry("around the cutoff", 5003, 8.0, math.Log2E),
		Entry("when every term is near the largest", 9*termsPerCall+5, 1e-3, math.Log2E),
		Entry("at a temperature near 0", 100, 1.0, math.MaxFloat32),
		Entry("at a huge one", 100, 1e-3, 1e-44),
	)
})
