package stablemath_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

var _ = DescribeTable("RoundF8", func(x, want float64) {
	Expect(stablemath.RoundF8(float32(x))).To(Equal(float32(want)))
},
	Entry("keeps three bits of the fraction", 1.1, 1.125),
	Entry("takes a tie down to even", 1.0625, 1.0),
	Entry("or up", -1.1875, -1.25),
	Entry("has subnormal steps of 1/512", 0.005, 3.0/512),
	Entry("goes on past 448", 1000.0, 1024.0),
)
