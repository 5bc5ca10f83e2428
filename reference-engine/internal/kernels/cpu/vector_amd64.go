package cpu

import features "golang.org/x/sys/cpu"

func vectorSets() []instructionSet {
	// The routines also use F16C, which every processor with AVX2 and FMA has.
	if !features.X86.HasAVX2 || !features.X86.HasFMA {
		return nil
	}
	sets := []instructionSet{{"avx2", avx2()}}
	if features.X86.HasAVX512F && features.X86.HasAVX512DQ && features.X86.HasAVX512VL {
		sets = append(sets, instructionSet{"avx512", avx512()})
	}
	return sets
}

func avx2() *vector {
	v := &vector{
		multipliers:   []multiplier{{6, 1, multiply6AVX2}, {4, 1, multiply4AVX2}, {2, 2, multiply2AVX2}, {1, 2, multiply1AVX2}},
		stepsPerFetch: 4,
		logitRoutines: logitRoutines{largestAVX2, sumTermsAVX2},
		weigher:       weighAVX2, merger: mergeAVX2, gater: gateAVX2,
		squarer: sumSquaresAVX2, rescaler: rescaleAVX2, rotator: rotateAVX2,
		deltaStepper: stepDeltaAVX2, deltaStepperBF16: stepDeltaBF16AVX2,
		expanders: [...]expander{expand1AVX2, expand2AVX2, expand3AVX2, expand4AVX2, expand5AVX2, expand6AVX2},
		rowWideners: [...]rowWidener{
			widenRowsUint8AVX2, widenRowsInt8AVX2, widenRowsFloat8AVX2, widenRowsFloat16AVX2, widenRowsBFloat16AVX2, widenRowsFloat32AVX2,
		},
		rowDots: [...]rowDot{dotRowsUint8AVX2, dotRowsInt8AVX2, dotRowsFloat8AVX2},
	}
	v.narrowVector = narrowAVX2(v)
	v.headers[headerScales] = readScalesAVX2
	v.headers[headerScalesOffsets] = readScalesOffsetsAVX2
	v.headers[headerNestedScales] = readNestedScalesAVX2
	v.headers[headerNestedScalesOffsets] = readNestedScalesOffsetsAVX2
	v.wideners[fieldsF32], v.dots[fieldsF32] = widenF32AVX2, dotF32AVX2
	v.wideners[fieldsF16], v.dots[fieldsF16] = widenF16AVX2, dotF16AVX2
	v.wideners[fieldsBF16], v.dots[fieldsBF16] = widenBF16AVX2, dotBF16AVX2
	v.wideners[fields4], v.dots[fields4] = widen4AVX2, dot4AVX2
	v.wideners[fields5], v.dots[fields5] = widen5AVX2, dot5AVX2
	v.wideners[fields6], v.dots[fields6] = widen6AVX2, dot6AVX2
	v.wideners[fields8], v.dots[fields8] = widen8AVX2, dot8AVX2
	return v
}

func avx512() *vector {
	v := &vector{
		multipliers: []multiplier{
			{12, 2, multiply12AVX512}, {11, 2, multiply11AVX512}, {10, 2, multiply10AVX512}, {9, 2, multiply9AVX512},
			{8, 2, multiply8AVX512}, {7, 2, multiply7AVX512}, {6, 2, multiply6AVX512}, {5, 2, multiply5AVX512},
			{4, 2, multiply4AVX512}, {3, 2, multiply3AVX512}, {2, 2, multiply2AVX512}, {1, 2, multiply1AVX512},
		},
		stepsPerFetch: 1,
		columnRoutines: &columnRoutines{16, transposeAVX2, [...]columnsOfWidth{
			{scoreColumns1AVX512, sumColumns1AVX512, weighColumns1AVX512, divideColumns1AVX512},
			{scoreColumns2AVX512, sumColumns2AVX512, weighColumns2AVX512, divideColumns2AVX512},
			{scoreColumns3AVX512, sumColumns3AVX512, weighColumns3AVX512, divideColumns3AVX512},
		}},
		logitRoutines: logitRoutines{largestAVX512, sumTermsAVX512},
		weigher:       weighAVX512, merger: mergeAVX512, gater: gateAVX512,
		squarer: sumSquaresAVX512, rescaler: rescaleAVX512, rotator: rotateAVX512,
		deltaStepper: stepDeltaAVX512, deltaStepperBF16: stepDeltaBF16AVX512,
		expanders: [...]expander{expand1AVX2, expand2AVX2, expand3AVX2, expand4AVX2, expand5AVX2, expand6AVX2},
		rowWideners: [...]rowWidener{
			widenRowsUint8AVX512, widenRowsInt8AVX512, widenRowsFloat8AVX512, widenRowsFloat16AVX512, widenRowsBFloat16AVX512, widenRowsFloat32AVX512,
		},
		rowDots: [...]rowDot{dotRowsUint8AVX512, dotRowsInt8AVX512, dotRowsFloat8AVX512},
	}
	v.narrowVector = narrowAVX512(v)
	v.headers[headerScales] = readScalesAVX512
	v.headers[headerScalesOffsets] = readScalesOffsetsAVX512
	v.headers[headerNestedScales] = readNestedScalesAVX512
	v.headers[headerNestedScalesOffsets] = readNestedScalesOffsetsAVX512
	v.wideners[fieldsF32], v.dots[fieldsF32] = widenF32AVX512, dotF32AVX512
	v.wideners[fieldsF16], v.dots[fieldsF16] = widenF16AVX512, dotF16AVX512
	v.wideners[fieldsBF16], v.dots[fieldsBF16] = widenBF16AVX512, dotBF16AVX512
	v.wideners[fields4], v.dots[fields4] = widen4AVX512, dot4AVX512
	v.wideners[fields5], v.dots[fields5] = widen5AVX512, dot5AVX512
	v.wideners[fields6], v.dots[fields6] = widen6AVX512, dot6AVX512
	v.wideners[fields8], v.dots[fields8] = widen8AVX512, dot8AVX512
	v.fourDots[fieldsF32], v.fourDots[fieldsF16], v.fourDots[fieldsBF16] = dotFourF32AVX512, dotFourF16AVX512, dotFourBF16AVX512
	v.fourDots[fields4], v.fourDots[fields5] = dotFour4AVX512, dotFour5AVX512
	v.fourDots[fields6], v.fourDots[fields8] = dotFour6AVX512, dotFour8AVX512
	v.fewDots[fieldsF16] = []fewDot{
		dotF16x2AVX512, dotF16x3AVX512, dotF16x4AVX512, dotF16x5AVX512, dotF16x6AVX512, dotF16x7AVX512, dotF16x8AVX512,
	}
	v.fewDots[fieldsBF16] = []fewDot{
		dotBF16x2AVX512, dotBF16x3AVX512, dotBF16x4AVX512, dotBF16x5AVX512, dotBF16x6AVX512, dotBF16x7AVX512, dotBF16x8AVX512,
	}
	return v
}
