package cpu

import features "golang.org/x/sys/cpu"

func narrowNEON(wide *vector) *narrowVector {
	n := &narrowVector{
		wide: wide, toFloat16: toFloat16NEON, toBFloat16: toBFloat16NEON, outputs: stripWidth,
		quantizers: [...]func(*byte, *float32, int, int){quantize32In32NEON, quantize32In256NEON, quantize16In256NEON},
		dealers:    [...]func(_, _ *byte, _, _ int){deal16NEON, deal32NEON},
	}
	n.unpackers[fields4], n.unpackers[fields5], n.unpackers[fields6], n.unpackers[fields8] = unpack4NEON, unpack5NEON, unpack6NEON, unpack8NEON
	if features.ARM64.HasASIMDDP {
		n.multipliers = [...][]integerMultiplier{
			{{3, multiply32In32By3NEON}, {1, multiply32In32By1NEON}},
			{{3, multiply32In256By3NEON}, {1, multiply32In256By1NEON}},
			{{3, multiply16In256By3NEON}, {1, multiply16In256By1NEON}},
		}
	}
	return n
}
