package model_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

var _ = Describe("Neither chunks, threads nor the instruction set change the bits", func() {
	for _, weights := range tinymodels.Unusual() {
		It("of "+weights, func() {
			const logitsFrom = 131
			tokens, plain := someTokens(260), load(tiny(weights), model.Options{Threads: 1})
			for i, set := range cpu.InstructionSets() {
				rounding := []model.Rounding{model.Exact, model.BF16, model.Int8}[i%3]
				m := load(tiny(weights), model.Options{Threads: 3, InstructionSet: set})
				seq := m.NewSequence(model.Mode{Rounding: rounding})
				got := extend(m, seq, tokens[:140], logitsFrom)
				for _, piece := range [][]int32{tokens[140:141], tokens[141:143], tokens[143:150], tokens[150:]} {
					got = slices.Concat(got, extend(m, seq, piece, 0))
				}
				expectSameBits(got, logitsOf(plain, rounding, tokens)[logitsFrom:])
			}
		})
	}
})
