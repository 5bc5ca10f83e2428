package e2e_test

import (
	"context"
	"encoding/binary"
	"io"
	"os"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

func graniteWithExperts(quantization string) string {
	return testassets.Need("models/granite-3.1-1b-a400m-instruct-" + quantization + ".gguf")
}

// withHalvedRouters copies a GGUF file so that its routers choose as before, but weigh the experts too evenly.
func withHalvedRouters(path string) string {
	GinkgoHelper()
	weights, err := checkpoint.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(weights.Close()).To(Succeed()) }()
	const router = ".ffn_gate_inp.weight"
	edited, _ := damagedCopy(path, "blk.0"+router, func(file *os.File, _ int64) error {
		for _, tensor := range weights.Tensors() {
			if !strings.HasSuffix(tensor.Name, router) {
				continue
			}
			values := make([]float32, tensor.Len())
			Expect(binary.Read(weights.Reader(tensor), binary.LittleEndian, values)).To(Succeed())
			for i := range values {
				values[i] /= 2
			}
			Expect(binary.Write(io.NewOffsetWriter(file, tensor.Offset), binary.LittleEndian, values)).To(Succeed())
		}
		return nil
	})
	return edited
}

var _ = Describe("Granite with experts, on llama.cpp", slow, func() {
	short := func(ctx context.Context, url, weights, seed string) outcome {
		return run(ctx, url, "--weights", weights, "--filter", "fidelity/short", "--seed", seed)
	}

	// Q4_K_M rounds the most, and so is where a fault hides best.
	Describe("at Q4_K_M", Label("nightly"), func() {
		var weights string
		BeforeEach(func() { weights = graniteWithExperts("Q4_K_M") })

		It("passes fidelity on tonight's seed", func(ctx context.Context) {
			short(ctx, llama(ctx, weights), weights, tonightsSeed()).expectPass()
		})

		It("fails it with one expert too few", func(ctx context.Context) {
			url := llama(ctx, weights, "--override-kv", "granitemoe.expert_used_count=int:7")
			short(ctx, url, weights, "1").expectFailure("fidelity", "stray from the reference")
		})

		It("fails it with wrong routing weights", func(ctx context.Context) {
			short(ctx, llama(ctx, withHalvedRouters(weights)), weights, "1").expectFailure("fidelity", "stray from the reference")
		})

		It("fails it with a wrong RoPE base", func(ctx context.Context) {
			short(ctx, llama(ctx, weights, "--rope-freq-base", "10000"), weights, "1").expectFailure("fidelity", "stray from the reference")
		})
	})

	DescribeTable("raises no alarm in 20 seeds", weekly,
		func(ctx context.Context, quantization string) {
			weights := graniteWithExperts(quantization)
			url := llama(ctx, weights)
			for seed := 1; seed <= 20; seed++ {
				short(ctx, url, weights, strconv.Itoa(seed)).expectPass()
			}
		},
		Entry("at Q8_0", "Q8_0"),
		Entry("at Q4_K_M", "Q4_K_M"),
	)
})
