package checkpoint_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/integrity"
)

var _ = Describe("Inspect finds values that are not finite", func() {
	DescribeTable("in each float type, and passes the greatest finite one", func(dtype string, greatest, bad []byte, what string) {
		tensor := filled("model.layers.7.w", dtype, len(bad), 100).with(0, greatest...)
		Expect(inspect(modelOf(tensor).folder())).To(find())
		inspection := inspect(modelOf(tensor.with(40*len(bad), bad...).with(99*len(bad), bad...)).folder())
		offset := int64(dataStart + 40*len(bad))
		Expect(inspection).To(find(fmt.Sprintf(`damage model.safetensors: tensor "model.layers.7.w" (%s, layer 7) has 2 %s values, the first at byte %d (element 40)`, dtype, what, offset)))
		Expect(inspection.Findings[0]).To(And(HaveField("Tensor", "model.layers.7.w"), HaveField("Count", int64(2)), HaveField("Offset", offset)))
	},
		Entry(nil, "F64", pack(math.MaxFloat64), pack(math.NaN()), "NaN"),
		Entry(nil, "F32", pack(float32(math.MaxFloat32)), pack(float32(math.Inf(-1))), "infinite"),
		Entry(nil, "C64", pack(float32(math.MaxFloat32), float32(1)), pack(float32(math.NaN()), float32(1)), "NaN"),
		Entry(nil, "F16", pack(uint16(0x7bff)), pack(uint16(0x7c00)), "infinite"),
		Entry(nil, "BF16", pack(uint16(0x7f7f)), pack(uint16(0xffc0)), "NaN"),
		Entry(nil, "F8_E4M3", []byte{0x7e}, []byte{0xff}, "NaN"),
		Entry(nil, "F8_E5M2", []byte{0x7b}, []byte{0xfc}, "infinite"),
		Entry(nil, "F8_E5M2", []byte{0x7b}, []byte{0x7d}, "NaN"),
		Entry(nil, "F8_E4M3FNUZ", []byte{0x7f}, []byte{0x80}, "NaN"),
		Entry(nil, "F8_E5M2FNUZ", []byte{0x7f}, []byte{0x80}, "NaN"),
		Entry(nil, "F8_E8M0", []byte{0xfe}, []byte{0xff}, "NaN"),
	)

	// The fixture has, for each type, the bytes that make the gguf package decode a block to values that are not finite.
	It("in just those bytes of a quantized block that the gguf package takes for scales", func() {
		fixture := open("testdata/scales.gguf")
		Expect(len(fixture.Tensors())).To(BeNumerically(">=", 20))
		inspection := inspect(fixture.Path())
		Expect(inspection.Findings).To(HaveLen(len(fixture.Tensors())))
		for i, tensor := range fixture.Tensors() {
			spoiled := found(fixture.Metadata().Ints(tensor.Name))
			Expect(inspection.Findings[i]).To(And(
				HaveField("Tensor", tensor.Name), HaveField("Count", int64(len(spoiled))),
				HaveField("Text", ContainSubstring("(the block from element %d)", int(spoiled[0])*tensor.Type.BlockLen()))))
		}
	})

	DescribeTable("in the scales of the types that the gguf package decodes to numbers, or not at all", func(id, blockLen, blockBytes int, scales []byte, count string) {
		// Every other byte would be NaN too, if it were a scale.
		block := append(bytes.Repeat([]byte{0x31}, len(scales)), bytes.Repeat([]byte{0xff}, blockBytes-len(scales))...)
		data := slices.Concat(block, scales, block[len(scales):])
		file := ggufFile{tensors: []ggufTensor{{name: "blk.2.w", dimensions: []uint64{uint64(2 * blockLen)}, typeID: uint32(id)}}, data: data}
		Expect(inspect(saved(file.bytes()))).To(find("layer 2) has " + count))
	},
		Entry("Q8_1", 9, 32, 36, []byte{0, 0x7e, 0, 0x7e}, "2 NaN block scales"),
		Entry("Q8_K", 15, 256, 292, pack(float32(math.Inf(1))), "1 infinite block scale"),
		Entry("MXFP4", 39, 32, 17, []byte{0xff}, "1 NaN block scale"),
		Entry("NVFP4", 40, 64, 36, []byte{0x7f, 0x7e, 0x7e, 0x7f}, "2 NaN block scales"),
		Entry("Q1_0", 41, 128, 18, []byte{0, 0x7e}, "1 NaN block scale"),
	)

	It("but only notes infinity in a bound", func() {
		bound := filled("proj.input_max", "F16", 2, 1)
		Expect(inspect(modelOf(bound.with(0, 0, 0x7c)).folder())).To(find("note model.safetensors"))
		Expect(inspect(modelOf(bound.with(0, 0, 0x7e)).folder())).To(find("damage model.safetensors"))
	})

	nan := func(name string) entry { return filled(name, "F16", 2, 1).with(0, 0, 0x7e) }
	DescribeTable("and points out draft layers", func(content files, texts ...string) {
		Expect(inspect(content.folder())).To(find(texts...))
	},
		Entry("by the configuration", modelOf(nan("model.layers.60.mlp.experts.3.w"), nan("model.layers.61.mlp.experts.3.w"), nan("visual.layers.61.w")).
			with("config.json", []byte(`{"text_config": {"num_hidden_layers": 61, "num_nextn_predict_layers": 1}}`)),
			"(F16, layer 60)", "(F16, draft (MTP) layer 61)", "(F16, layer 61)"),
		Entry("by a tensor of the same layer", modelOf(nan("model.layers.9.w"), filled("model.layers.9.eh_proj.weight", "F16", 2, 1)), "draft (MTP) layer 9"),
		Entry("by name", modelOf(nan("mtp.layers.0.w"), nan("mtp.fc.weight"), nan("model.layers.0.w")), "draft (MTP) layer 0", "draft (MTP) head", "(F16, layer 0)"),
		Entry("by GGUF's metadata", files{"m.gguf": ggufWith("blk.46.w", float32(math.NaN()),
			key("general.architecture", "glm"), key("glm.block_count", uint32(47)), key("glm.nextn_predict_layers", uint32(1)))}, "draft (MTP) layer 46"),
	)
})

var _ = Describe("Inspect, on quantized safetensors", func() {
	fp8, words, packed := filled("p.weight", "F8_E4M3", 1, 2, 64), filled("p.weight", "U32", 4, 2, 8), filled("p.weight", "U8", 1, 2, 32)
	float := func(name string) entry { return filled(name, "F16", 2, 2, 1) }

	DescribeTable("misses each scale that the scheme needs", func(weights entry, scales ...entry) {
		declared := []byte(`{"quantization_config": {}}`)
		Expect(inspect(modelOf(append(scales, weights)...).with("config.json", declared).folder())).To(find())
		for i := range scales {
			fewer := append(slices.Delete(slices.Clone(scales), i, i+1), weights)
			Expect(inspect(modelOf(fewer...).with("config.json", declared).folder())).To(find(fmt.Sprintf("damage model.safetensors: tensor %q (%s) is quantized, but lacks", weights.name, weights.dtype)))
		}
	},
		Entry("FP8 in blocks", fp8, float("p.weight_scale_inv")),
		Entry("FP8 by channel", fp8, float("p.weight_scale")),
		Entry("FP8 experts in one tensor", filled("e.down_proj", "F8_E4M3", 1, 2, 2, 8), float("e.down_proj_scale_inv")),
		Entry("GPTQ and AWQ", filled("p.qweight", "I32", 4, 2, 8), float("p.scales")),
		Entry("MLX", words, float("p.scales"), float("p.biases")),
		Entry("MLX in MXFP4", words, filled("p.scales", "U8", 1, 2, 2)),
		Entry("MXFP4", filled("e.down_proj_blocks", "U8", 1, 2, 2, 16), filled("e.down_proj_scales", "U8", 1, 2, 2)),
		Entry("NVFP4", packed, filled("p.weight_scale", "F8_E4M3", 1, 2, 4), float("p.weight_scale_2")),
		Entry("compressed-tensors", filled("p.weight_packed", "U8", 1, 2, 32), filled("p.weight_scale", "F8_E4M3", 1, 2, 4), float("p.weight_global_scale")),
		Entry("bitsandbytes", packed, filled("p.weight.absmax", "U8", 1, 2)),
	)

	DescribeTable("judges the rest", func(content files, texts ...string) {
		Expect(inspect(content.folder())).To(find(texts...))
	},
		Entry("FP8 that is a plain cast", modelOf(fp8)),
		Entry("FP8 whose neighbours have scales", modelOf(fp8, float("p.input_scale"), filled("q.weight", "F8_E4M3", 1, 2, 2), float("q.weight_scale")), `"p.weight" (F8_E4M3) is quantized`),
		Entry("scales that may be in a missing shard", files{firstShard: safetensorsOf(words), indexName: indexOf(map[string]string{"p.weight": firstShard, "p.scales": secondShard})}, "missing"),
		Entry("NaN in bytes that are MXFP4 scales", modelOf(words, filled("p.scales", "U8", 1, 2, 2).with(0, 0x7f, 0xff)), `"p.scales" (U8) has 1 NaN value, at byte 1065`),
		Entry("NaN in bytes that are NVFP4 scales", modelOf(words, filled("p.scales", "U8", 1, 2, 4).with(0, 0x7f)), `"p.scales" (U8) has 1 NaN value, at byte 1064`),
		Entry("NaN in words that are MXFP8 values", modelOf(words.with(5, 0x7f), filled("p.scales", "U8", 1, 2, 1)), `"p.weight" (U32) has 1 NaN value, at byte 1005`),
		Entry("bytes that are scales of no known scheme", modelOf(words, filled("p.scales", "U8", 1, 3)), "unchecked model.safetensors: unscanned: 1 tensor of scales"),
	)
})

var _ = Describe("Inspect tells zeros from padding", func() {
	const row, rows, size = 2048, 1024, 2048 * 1024
	zeroed := func(name string, from, to int) entry {
		tensor := filled(name, "BF16", 2, rows, row/2)
		clear(tensor.data[from:to])
		return tensor
	}
	const matrix, embedding = "model.layers.2.up.weight", "model.embed_tokens.weight"

	DescribeTable("by their place among the rows", func(build func() []entry, texts ...string) {
		Expect(inspect(modelOf(build()...).folder())).To(find(texts...))
	},
		Entry("a hole", func() []entry { return []entry{zeroed(matrix, 5000, 5000+1<<20)} },
			`damage model.safetensors: tensor "model.layers.2.up.weight" (BF16, layer 2) has 1048576 zero bytes in a row, from byte 6000 (element 2500), as an interrupted download`),
		Entry("a tail that never arrived", func() []entry { return []entry{zeroed(embedding, size-100_000, size)} }, "as an interrupted download"),
		Entry("a hole across tensors", func() []entry { return []entry{zeroed(matrix, size-64*row, size), zeroed("next", 0, 64*row)} }, "on into 1 more tensor, as an interrupted"),
		Entry("rows amid a matrix", func() []entry { return []entry{zeroed(matrix, 10*row, 50*row)} }, "damage model.safetensors"),
		Entry("a megabyte of tokens", func() []entry { return []entry{zeroed(embedding, 10*row, 10*row+1<<20)} }, "damage model.safetensors"),
		Entry("unused tokens", func() []entry { return []entry{zeroed(embedding, 10*row, 50*row)} }, "unchecked model.safetensors"),
		Entry("a whole matrix", func() []entry { return []entry{zeroed(matrix, 0, size)} }, "unchecked model.safetensors"),
		Entry("a padded vocabulary, and a zero bias after it", func() []entry {
			return []entry{zeroed(embedding, size-64*row-1, size), {"bias", "F32", []int{100}, make([]byte, 400)}}
		}, "note model.safetensors"),
		Entry("the same with a norm after it", func() []entry {
			return []entry{zeroed(embedding, size-64*row, size), {"model.norm.weight", "F32", []int{100}, make([]byte, 400)}}
		}, "on into 1 more tensor, as an interrupted"),
		Entry("more last rows than padding takes", func() []entry { return []entry{zeroed(matrix, size-128*row, size)} }, "unchecked model.safetensors"),
		Entry("padded experts", func() []entry {
			experts := zeroed(matrix, size/2-32*row, size/2)
			clear(experts.data[size-32*row:])
			experts.shape = []int{2, rows / 2, row / 2}
			return []entry{experts}
		}, "has 131072 zero bytes in 2 runs, from byte 984040 (element 491520), which is padding"),
		Entry("a few dead rows", func() []entry { return []entry{zeroed(matrix, 10*row, 41*row)} }),
		Entry("a long bias and a mask", func() []entry {
			return []entry{{"bias", "F32", []int{50_000}, make([]byte, 200_000)}, zeroed("attention_mask", 100, size)}
		}),
	)

	It("and passes over GGUF's alignment", func() {
		const alignment = 1 << 17
		file := ggufFile{
			alignment: alignment, keys: [][]byte{key("general.alignment", uint32(alignment))},
			tensors: []ggufTensor{{name: "a", dimensions: []uint64{1}}, {name: "b", dimensions: []uint64{1}, offset: alignment}},
			data:    pack(float32(1), make([]byte, alignment-4), float32(1)),
		}
		Expect(inspect(saved(file.bytes()))).To(find())
	})

	It("and lets an original explain whole rows, but only the publisher a hole", func() {
		rows, hole := modelOf(zeroed(matrix, 10*row, 50*row)), modelOf(zeroed(matrix, 5000, 500_000))
		Expect(compare(rows.folder(), rows.folder())).To(And(find("note model.safetensors"), beVerified()))
		Expect(compare(hole.folder(), hole.folder())).To(find("as an interrupted download leaves them; the original has this too"))
		Expect(compare(hole.folder(), hole.folder()).Has(integrity.Damage)).To(BeTrue())
		newMockHub(hole)
		Expect(compare(hole.folder(), repository)).To(And(find("but the file matches the original"), beVerified()))
	})
})
