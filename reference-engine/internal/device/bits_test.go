//go:build linux && !nogpu

package device_test

import (
	"context"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/probe"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

func tryLoad(weights string, open func() (kernels.Backend, error)) (*model.Model, error) {
	GinkgoHelper()
	source, err := checkpoint.Open(tinymodels.Path(weights))
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(source.Close()).To(Succeed()) }()
	m, err := model.Load(context.Background(), source, model.Options{Open: open})
	if err == nil {
		DeferCleanup(m.Close)
	}
	return m, err
}

// load puts a tiny model on a device, or with none on the CPU.
func load(weights string, on ...gpu.Device) *model.Model {
	GinkgoHelper()
	var open func() (kernels.Backend, error)
	for _, d := range on {
		open = func() (kernels.Backend, error) { return gpu.New(d) }
	}
	m, err := tryLoad(weights, open)
	Expect(err).NotTo(HaveOccurred())
	return m
}

func someTokens(count int) []int32 {
	tokens := make([]int32, count)
	for i := range tokens {
		tokens[i] = int32((i*i/3 + 5*i + count) % 67)
	}
	return tokens
}

// session returns the bits of the logits from a prompt, a fork, a batch with a tree, and the path that was kept.
func session(m *model.Model, mode model.Mode, promptLength int) (bits []uint32) {
	GinkgoHelper()
	feed := func(sequence *model.Sequence, tokens []int32, logitsFrom int, parents ...int) model.Feed {
		return model.Feed{Sequence: sequence, Input: model.Input{Tokens: tokens, Parents: parents, LogitsFrom: logitsFrom, Visit: func(_ int, logits []float32) {
			for _, logit := range logits {
				bits = append(bits, math.Float32bits(logit))
			}
		}}}
	}
	forward := func(feeds ...model.Feed) { Expect(m.Forward(context.Background(), feeds...)).To(Succeed()) }

	sequence := m.NewSequence(mode)
	defer sequence.Release()
	for chunk := range slices.Chunk(someTokens(promptLength), m.BatchRows()) {
		forward(feed(sequence, chunk, 0))
	}
	fork := sequence.Fork(100)
	defer fork.Release()
	forward(feed(fork, someTokens(40), 30), feed(sequence, someTokens(7), 0, model.Root, model.Root, 1, 0, 2, 2))
	sequence.KeepPath(promptLength+1, []int{1, 2, 5})
	forward(feed(sequence, someTokens(1), 0), feed(fork, someTokens(2), 1))
	return bits
}

var _ = DescribeTableSubtree("The GPU back end gives the CPU's bits", func(find func() gpu.Device) {
	It("in every probe", func() {
		Expect(device.Compare(find(), probe.All())).To(Succeed())
	})

	It("in the probes of large shapes", Label("nightly"), func() {
		Expect(device.Compare(find(), probe.Large())).To(Succeed())
	})

	compareLogits := func(weights string, promptLength int, modes ...model.Mode) {
		tested, trusted := load(weights, find()), load(weights)
		for _, mode := range append(modes, model.Mode{}) {
			got, want := session(tested, mode, promptLength), session(trusted, mode, promptLength)
			Expect(len(want)).To(BeNumerically(">", 67*promptLength))
			Expect(slices.Equal(got, want)).To(BeTrue(), "in mode %+v", mode)
		}
	}
	for _, weights := range tinymodels.Unusual() {
		It("in the logits of "+weights, Label("nightly"), func() { compareLogits(weights, 140, model.Mode{Rounding: model.BF16}) })
	}
	DescribeTable("in the logits of", compareLogits,
		Entry("Llama", "llama/model.gguf", 126, model.Mode{Rounding: model.BF16}, model.Mode{Window: 3}),
		Entry("Llama 3", "llama3/safetensors", 500, model.Mode{Window: 130, Cache: model.CacheF16}),
		Entry("Qwen2", "qwen2/safetensors", 254, model.Mode{Rounding: model.Int8, Cache: model.CacheQ4}),
		Entry("Qwen3", "qwen3/model.gguf", 140, model.Mode{Cache: model.CacheQ8}),
		Entry("Granite", "granite4/safetensors", 101, model.Mode{Rounding: model.BF16}),
		Entry("Ministral 3", "mistral3/safetensors", 140),
		Entry("quantized Llama", "llama-quantized/model.gguf", 101, model.Mode{Rounding: model.Int8, Cache: model.CacheQ8}),
		Entry("quantized Qwen3", "qwen3-quantized/model.gguf", 101, model.Mode{Rounding: model.Int8}, model.Mode{Cache: model.CacheQ4}),
		Entry("FP8 experts", "packed-experts/fp8", 101, model.Mode{Rounding: model.Activations}),
		Entry("MLX's experts", "packed-experts/mlx-mxfp4", 101),
	)
},
	Entry("through OpenCL on PoCL", pocl),
	Entry("through the CUDA host code and a test driver on the CPU", func() gpu.Device { return newTestDriver(4 << 30).device() }),
)
