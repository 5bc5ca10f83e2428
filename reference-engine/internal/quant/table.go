package quant

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// table has every type that a file may hold. To decode one more, give it a file and put its name in place of its line.
var table = []*Type{
	F32, F16, BF16, F8_E4M3,
	Q8_0, Q4_0, Q4_1, Q5_0, Q5_1,
	Q2_K, Q3_K, Q4_K, Q5_K, Q6_K,
	IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S, IQ4_NL, IQ4_XS,
	Q1_0, Q2_0, TQ1_0, TQ2_0, MXFP4, NVFP4,
	ScaledNVFP4, mlxAffine, mlxAffine5, mlxAffine6, blockFP8, zeroPointed, nestedFloat4,

	undecoded("F64", 28, inBoth, 1, 8, plain(floats.F64)),
	undecoded("I8", 24, inBoth, 1, 1, finite),
	undecoded("I16", 25, inBoth, 1, 2, finite),
	undecoded("I32", 26, inBoth, 1, 4, finite),
	undecoded("I64", 27, inBoth, 1, 8, finite),

	undecoded("Q8_1", 9, inGGUF, 32, 36, scaled(floats.F16, 0, 2)),
	undecoded("Q8_K", 15, inGGUF, 256, 292, scaled(floats.F32, 0)),

	undecoded("BOOL", 0, inSafetensors, 1, 1, finite),
	undecoded("U8", 0, inSafetensors, 1, 1, finite),
	undecoded("U16", 0, inSafetensors, 1, 2, finite),
	undecoded("U32", 0, inSafetensors, 1, 4, finite),
	undecoded("U64", 0, inSafetensors, 1, 8, finite),
	undecoded("C64", 0, inSafetensors, 1, 8, plain(floats.F32)),
	undecoded("F8_E4M3FNUZ", 0, inSafetensors, 1, 1, plain(floats.FNUZ)),
	undecoded("F8_E5M2", 0, inSafetensors, 1, 1, plain(floats.E5M2)),
	undecoded("F8_E5M2FNUZ", 0, inSafetensors, 1, 1, plain(floats.FNUZ)),
	undecoded("F8_E8M0", 0, inSafetensors, 1, 1, plain(floats.E8M0)),
	undecoded("F6_E2M3", 0, inSafetensors, 4, 3, finite),
	undecoded("F6_E3M2", 0, inSafetensors, 4, 3, finite),
	undecoded("F4", 0, inSafetensors, 2, 1, finite),
}

// undecoded describes a type well enough to find its tensors in a file, and to check them for damage.
func undecoded(name string, ggufID uint32, in storage, blockLen, blockBytes int, layout floats.Layout) *Type {
	return &Type{name: name, ggufID: ggufID, storage: in, blockLen: blockLen, blockBytes: blockBytes, floats: layout}
}

// Unknown stands for any type that is not in the table.
var Unknown = undecoded("unknown", 0, 0, 1, 1, finite)

// Decodable returns the types that the engine can compute with.
func Decodable() []*Type {
	return slices.DeleteFunc(slices.Clone(table), func(t *Type) bool { return !t.Decodable() })
}

// OfGGUF returns the type that GGUF gives a number, or Unknown.
func OfGGUF(id uint32) *Type {
	return find(func(t *Type) bool { return t.InGGUF() && t.ggufID == id })
}

// OfSafetensors returns the type that safetensors gives a name, or Unknown.
func OfSafetensors(name string) *Type {
	return find(func(t *Type) bool { return t.storage&inSafetensors != 0 && t.name == name })
}

func find(matches func(*Type) bool) *Type {
	if i := slices.IndexFunc(table, matches); i >= 0 {
		return table[i]
	}
	return Unknown
}
