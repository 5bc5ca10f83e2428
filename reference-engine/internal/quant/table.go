package quant

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// table has every type that a file may hold. To decode one more, give it a file and put its name in place of its line.
var table = []*Type{
	F32, F16, BF16,
	Q8_0, Q4_0, Q4_1, Q5_0, Q5_1,
	Q2_K, Q3_K, Q4_K, Q5_K, Q6_K,

	undecoded("F64", 28, inBoth, 1, 8, plain(floats.F64)),
	undecoded("I8", 24, inBoth, 1, 1, finite),
	undecoded("I16", 25, inBoth, 1, 2, finite),
	undecoded("I32", 26, inBoth, 1, 4, finite),
	undecoded("I64", 27, inBoth, 1, 8, finite),

	undecoded("Q8_1", 9, inGGUF, 32, 36, scaled(floats.F16, 0, 2)),
	undecoded("Q8_K", 15, inGGUF, 256, 292, scaled(floats.F32, 0)),
	undecoded("IQ2_XXS", 16, inGGUF, 256, 66, scaled(floats.F16, 0)),
	undecoded("IQ2_XS", 17, inGGUF, 256, 74, scaled(floats.F16, 0)),
	undecoded("IQ3_XXS", 18, inGGUF, 256, 98, scaled(floats.F16, 0)),
	undecoded("IQ1_S", 19, inGGUF, 256, 50, scaled(floats.F16, 0)),
	undecoded("IQ4_NL", 20, inGGUF, 32, 18, scaled(floats.F16, 0)),
	undecoded("IQ3_S", 21, inGGUF, 256, 110, scaled(floats.F16, 0)),
	undecoded("IQ2_S", 22, inGGUF, 256, 82, scaled(floats.F16, 0)),
	undecoded("IQ4_XS", 23, inGGUF, 256, 136, scaled(floats.F16, 0)),
	undecoded("IQ1_M", 29, inGGUF, 256, 56, scaled(floats.NibbleF16, 48)),
	undecoded("TQ1_0", 34, inGGUF, 256, 54, scaled(floats.F16, 52)),
	undecoded("TQ2_0", 35, inGGUF, 256, 66, scaled(floats.F16, 64)),
	undecoded("MXFP4", 39, inGGUF, 32, 17, scaled(floats.E8M0, 0)),
	undecoded("NVFP4", 40, inGGUF, 64, 36, scaled(floats.E4M3, 0, 1, 2, 3)),
	undecoded("Q1_0", 41, inGGUF, 128, 18, scaled(floats.F16, 0)),

	undecoded("BOOL", 0, inSafetensors, 1, 1, finite),
	undecoded("U8", 0, inSafetensors, 1, 1, finite),
	undecoded("U16", 0, inSafetensors, 1, 2, finite),
	undecoded("U32", 0, inSafetensors, 1, 4, finite),
	undecoded("U64", 0, inSafetensors, 1, 8, finite),
	undecoded("C64", 0, inSafetensors, 1, 8, plain(floats.F32)),
	undecoded("F8_E4M3", 0, inSafetensors, 1, 1, plain(floats.E4M3)),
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
	return find(func(t *Type) bool { return t.storage&inGGUF != 0 && t.ggufID == id })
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
