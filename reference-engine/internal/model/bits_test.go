package model_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var _ = Describe("The logits' bits", func() {
	// These hashes are the engine's own output: they show that nothing changed, not that it is right. A change makes
	// every saved baseline stale, so it needs a reason, and reference-engine/internal/kernels/README.md must follow it.
	for _, set := range []string{"portable", "avx2", "avx512", "neon"} {
		DescribeTable("are pinned, with "+set+" code,", func(weights string, length int, want string) {
			if !slices.Contains(cpu.InstructionSets(), set) {
				Skip("this processor has no " + set)
			}
			m, hash := load(tiny(weights), model.Options{InstructionSet: set}), sha256.New()
			write := func(rows [][]float32) {
				for _, row := range rows {
					Expect(binary.Write(hash, binary.LittleEndian, row)).To(Succeed())
					model.LogSoftmax(row, row)
					Expect(binary.Write(hash, binary.LittleEndian, row)).To(Succeed())
				}
			}
			seq := m.NewSequence(model.Mode{})
			write(extend(m, seq, someTokens(length), 0))
			write(extend(m, seq, someTokens(1), 0))
			write(logitsOf(m, model.Int8, someTokens(5)))
			write(logitsOf(m, model.BF16, someTokens(5)))
			Expect(fmt.Sprintf("%.8x", hash.Sum(nil))).To(Equal(want))
		},
			EntryDescription("for %[1]s"),
			Entry(nil, "llama3/safetensors", 270, "cac30ee5c42413ad"),
			Entry(nil, "qwen2/model.gguf", 140, "474f8079fa1af86e"),
			Entry(nil, "llama-quantized/model.gguf", 20, "d88826511c5f732a"),
			Entry(nil, "qwen3-quantized/model.gguf", 20, "2a16fce6eaeb8c5c"),
		)
	}

	DescribeTableSubtree("of a whole text", func(weights string, rounding model.Rounding) {
		var (
			tokens = someTokens(400)
			whole  [][]float32
			m      *model.Model
			seq    *model.Sequence
		)
		BeforeEach(func() {
			whole = logitsOf(load(tiny(weights), model.Options{Threads: 1}), rounding, tokens)
			m = load(tiny(weights), model.Options{Threads: 3})
			seq = m.NewSequence(model.Mode{Rounding: rounding})
		})

		for _, size := range []int{1, 2, 7, 127, 193, 400} {
			It(fmt.Sprintf("are those of %d tokens at a time, on more threads", size), func() {
				var pieces [][]float32
				for piece := range slices.Chunk(tokens, size) {
					pieces = append(pieces, extend(m, seq, piece, 0)...)
				}
				expectSameBits(pieces, whole)
			})
		}

		It("do not depend on which logits are asked for", func() {
			for _, from := range []int{1, 191, 192, 193, 399, 400} {
				seq.Release()
				expectSameBits(extend(m, seq, tokens, from), whole[from:])
			}
		})

		It("survive a truncated detour, and another sequence in between", func() {
			for _, keep := range []int{0, 100, 128, 129} {
				seq.Release()
				extend(m, seq, slices.Concat(tokens[:keep], tokens[200:]), keep)
				seq.Truncate(keep)
				logitsOf(m, model.BF16, tokens[7:30])
				expectSameBits(extend(m, seq, tokens[keep:], 0), whole[keep:])
			}
		})
	},
		Entry("in Llama", "llama3/model.gguf", model.Exact),
		Entry("in Qwen2 under the BF16 control", "qwen2/safetensors", model.BF16),
		Entry("in quantized Qwen3 under the Int8 control", "qwen3-quantized/model.gguf", model.Int8),
		Entry("in Ministral, with a window in one layer", "ministral/safetensors", model.Exact),
	)

	DescribeTable("are the same from safetensors and from GGUF", func(name string) {
		expectSameBits(
			logitsOf(load(tiny(name+"/model.gguf"), model.Options{}), model.Exact, someTokens(40)),
			logitsOf(load(tiny(name+"/safetensors"), model.Options{}), model.Exact, someTokens(40)))
	}, EntryDescription("for %s"), Entry(nil, "llama"), Entry(nil, "llama-linear"), Entry(nil, "qwen2"), Entry(nil, "qwen3"),
		Entry(nil, "granite"), Entry(nil, "granite4"), Entry(nil, "smollm3"), Entry(nil, "ministral3"))
})
