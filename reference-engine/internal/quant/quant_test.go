package quant_test

import (
	"crypto/sha256"
	"crypto/sha3"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func TestQuant(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "quant")
}

func decode(kind *quant.Type, blocks []byte) []float32 {
	GinkgoHelper()
	values := make([]float32, len(blocks)/kind.BlockBytes()*kind.BlockLen())
	Expect(kind.Dequantize(values, blocks)).To(Succeed())
	return values
}

// digest tells -0 from 0, but not one NaN from another: processors differ there.
func digest(values []float32) string {
	var bits []byte
	for _, value := range values {
		if math.IsNaN(float64(value)) {
			value = math.Float32frombits(0x7FC00000)
		}
		bits = binary.LittleEndian.AppendUint32(bits, math.Float32bits(value))
	}
	return fmt.Sprintf("%x", sha256.Sum256(bits))
}

// The fixture has every type that the gguf package decodes, so a new type needs no new spec.
var _ = Describe("A type", func() {
	var fixture *checkpoint.Checkpoint
	BeforeEach(func() {
		var err error
		fixture, err = checkpoint.Open("testdata/dequantize.gguf")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(fixture.Close)
	})
	blocksOf := func(kind *quant.Type) []byte {
		tensor, _ := fixture.Tensor(kind.String())
		Expect(tensor.Type).To(BeIdenticalTo(kind))
		blocks, err := io.ReadAll(fixture.Reader(tensor))
		Expect(err).NotTo(HaveOccurred())
		return blocks
	}

	for _, kind := range quant.Decodable() {
		It("has whole blocks of "+kind.String()+" in a tile", func() { Expect(256 % kind.BlockLen()).To(BeZero()) })
		if !kind.InGGUF() {
			continue
		}

		It("equals the gguf package bit for bit on "+kind.String(), func() {
			Expect(digest(decode(kind, blocksOf(kind)))).To(Equal(fixture.Metadata()[kind.String()]))
			many := sha3.SumSHAKE128([]byte(kind.String()), 2048*kind.BlockBytes())
			Expect(digest(decode(kind, many))).To(Equal(fixture.Metadata()["many."+kind.String()]))
		})

		if kind.Quantized() && kind.Floats().Float.Size() == 1 {
			continue // GGML decodes such a scale's NaN to a number.
		}
		It("finds the first block of "+kind.String()+" that decodes to a NaN or an infinity", func() {
			spoiled := 0
			for blocks := blocksOf(kind); ; spoiled++ {
				want := slices.IndexFunc(decode(kind, blocks), func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) })
				block, found := kind.FirstNonFinite(blocks)
				if Expect(found).To(Equal(want >= 0)); !found {
					break
				}
				Expect(block).To(Equal(want / kind.BlockLen()))
				blocks = blocks[(block+1)*kind.BlockBytes():]
			}
			Expect(spoiled).To(BeNumerically(">=", 2))
		})
	}

	DescribeTable("finds a scale of one byte that is NaN", func(kind *quant.Type, want int) {
		block, found := kind.FirstNonFinite(blocksOf(kind)) // They have every scale, in order.
		Expect([]any{block, found}).To(Equal([]any{want, true}))
	}, Entry("MXFP4", quant.MXFP4, 0xff), Entry("NVFP4", quant.NVFP4, 0x7f/4))

	DescribeTable("equals the gguf package on every 16-bit value", func(kind *quant.Type) {
		var patterns []byte
		for i := range 1 << 16 {
			patterns = binary.LittleEndian.AppendUint16(patterns, uint16(i))
		}
		Expect(digest(decode(kind, patterns))).To(Equal(fixture.Metadata()["every_value."+kind.String()]))
	}, Entry("F16", quant.F16), Entry("BF16", quant.BF16))

	DescribeTable("refuses lengths that do not match", func(values, size int) {
		Expect(quant.Q8_0.Dequantize(make([]float32, values), make([]byte, size))).
			To(MatchError(ContainSubstring("a block is 34 bytes and 32 values")))
	}, Entry("short source", 32, 33), Entry("long source", 32, 68), Entry("part of a block", 40, 34))

	It("that has no decoder is refused by name", func() {
		Expect(quant.OfGGUF(15).Dequantize(make([]float32, 256), make([]byte, 292))).To(MatchError("tensor type Q8_K cannot be decoded"))
		Expect(quant.OfGGUF(255).Dequantize(nil, nil)).To(MatchError("tensor type unknown cannot be decoded"))
	})
})
