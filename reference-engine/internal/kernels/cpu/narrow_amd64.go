package cpu

import features "golang.org/x/sys/cpu"

func narrowAVX2(wide *vector) *narrowVector {
	n := &narrowVector{
		wide: wide, toFloat16: toFloat16AVX2, toBFloat16: toBFloat16AVX2, outputs: 8,
		quantizers: [...]func(*byte, *float32, int, int){quantize32In32AVX2, quantize32In256AVX2, quantize16In256AVX2},
		multipliers: [...][]integerMultiplier{
			{{6, multiply32In32By6AVX2}, {2, multiply32In32By2AVX2}, {1, multiply32In32By1AVX2}},
			{{6, multiply32In256By6AVX2}, {2, multiply32In256By2AVX2}, {1, multiply32In256By1AVX2}},
			{{6, multiply16In256By6AVX2}, {2, multiply16In256By2AVX2}, {1, multiply16In256By1AVX2}},
		},
		smallMultipliers: [...][]integerMultiplier{
			{{3, multiplySmall32In32By3AVX2}, {1, multiplySmall32In32By1AVX2}},
			{{3, multiplySmall32In256By3AVX2}, {1, multiplySmall32In256By1AVX2}},
			{{3, multiplySmall16In256By3AVX2}, {1, multiplySmall16In256By1AVX2}},
		},
		dealers: [...]func(_, _ *byte, _, _ int){deal16AVX2, deal32AVX2},
	}
	n.unpackers[fields4], n.unpackers[fields5], n.unpackers[fields6], n.unpackers[fields8] = unpack4AVX2, unpack5AVX2, unpack6AVX2, unpack8AVX2
	return n
}

func narrowAVX512(wide *vector) *narrowVector {
	n := narrowAVX2(wide)
	n.toFloat16, n.toBFloat16 = toFloat16AVX512, toBFloat16AVX512
	if !features.X86.HasAVX512VNNI || !features.X86.HasAVX512BW {
		return n
	}
	if hasQuickPairs() && (pairsAVX512{}).agrees() {
		n.paired = pairsAVX512{}
	}
	n.outputs, n.unsigned, n.smallMultipliers = panelWidth, true, [3][]integerMultiplier{}
	n.multipliers = [...][]integerMultiplier{
		{{6, multiply32In32By6AVX512}, {2, multiply32In32By2AVX512}, {1, multiply32In32By1AVX512}},
		{{6, multiply32In256By6AVX512}, {2, multiply32In256By2AVX512}, {1, multiply32In256By1AVX512}},
		{{6, multiply16In256By6AVX512}, {2, multiply16In256By2AVX512}, {1, multiply16In256By1AVX512}},
	}
	n.dealers = [...]func(_, _ *byte, _, _ int){deal16AVX512, deal32AVX512}
	n.unpackers[fields4], n.unpackers[fields5], n.unpackers[fields6], n.unpackers[fields8] = unpack4AVX512, unpack5AVX512, unpack6AVX512, unpack8AVX512
	return n
}
