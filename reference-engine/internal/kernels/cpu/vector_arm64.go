package cpu

// Every arm64 processor that Go runs on has NEON.
func vectorSets() []instructionSet { return []instructionSet{{"neon", neon()}} }

func neon() *vector {
	v := &vector{
		multipliers:   []multiplier{{4, 1, multiply4NEON}, {2, 2, multiply2NEON}, {1, 2, multiply1NEON}},
		stepsPerFetch: 1,
		weigher:       weighNEON, merger: mergeNEON, gater: gateNEON,
		squarer: sumSquaresNEON, rescaler: rescaleNEON, rotator: rotateNEON,
		deltaStepper: stepDeltaNEON, deltaStepperBF16: stepDeltaBF16NEON,
		expanders: [...]expander{expand1NEON, expand2NEON, expand3NEON, expand4NEON, expand5NEON, expand6NEON},
		rowWideners: [...]rowWidener{
			widenRowsUint8NEON, widenRowsInt8NEON, widenRowsFloat8NEON, widenRowsFloat16NEON, widenRowsBFloat16NEON, widenRowsFloat32NEON,
		},
		rowDots: [...]rowDot{dotRowsUint8NEON, dotRowsInt8NEON, dotRowsFloat8NEON},
	}
	v.narrowVector = narrowNEON(v)
	v.headers[headerScales] = readScalesNEON
	v.headers[headerScalesOffsets] = readScalesOffsetsNEON
	v.headers[headerNestedScales] = readNestedScalesNEON
	v.headers[headerNestedScalesOffsets] = readNestedScalesOffsetsNEON
	v.wideners[fieldsF32], v.dots[fieldsF32] = widenF32NEON, dotF32NEON
	v.wideners[fieldsF16], v.dots[fieldsF16] = widenF16NEON, dotF16NEON
	v.wideners[fieldsBF16], v.dots[fieldsBF16] = widenBF16NEON, dotBF16NEON
	v.wideners[fields4], v.dots[fields4] = widen4NEON, dot4NEON
	v.wideners[fields5], v.dots[fields5] = widen5NEON, dot5NEON
	v.wideners[fields6], v.dots[fields6] = widen6NEON, dot6NEON
	v.wideners[fields8], v.dots[fields8] = widen8NEON, dot8NEON
	return v
}
