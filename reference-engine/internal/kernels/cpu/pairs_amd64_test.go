package cpu

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Pairs of bfloat16", func() {
	BeforeEach(func() {
		if !hasQuickPairs() {
			Skip("this processor does not multiply them")
		}
	})

	It("are used where the processor multiplies them", func() { Expect(avx512().pairs()).NotTo(BeNil()) })

	It("have their least exponent found in any place, and zeros left out", func() {
		for place := range 2 * pairRun {
			values := make([]float32, 2*pairRun)
			values[place], values[(place+9)%len(values)] = -0x1p-30, 0x1.fep-29
			Expect(pairsAVX512{}.pairInputs(values)).To(BeEquivalentTo(127 - 30))
		}
	})
})
