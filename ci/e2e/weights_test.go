package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// damagedCopy copies a weight file, and lets harm write to it, given the offset of a tensor.
func damagedCopy(path, tensor string, harm func(file *os.File, offset int64) error) (string, int64) {
	GinkgoHelper()
	weights, err := checkpoint.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(weights.Close()).To(Succeed()) }()
	place, found := weights.Tensor(tensor)
	Expect(found).To(BeTrue())

	original, err := os.Open(path)
	Expect(err).NotTo(HaveOccurred())
	file, err := os.Create(filepath.Join(GinkgoT().TempDir(), filepath.Base(path)))
	Expect(err).NotTo(HaveOccurred())
	Expect(file.ReadFrom(original)).To(BeNumerically(">", 0))
	Expect(harm(file, place.Offset)).To(Succeed())
	Expect([]error{file.Close(), original.Close()}).To(HaveEach(Succeed()))
	return file.Name(), place.Offset
}

func writing(at int64, data ...byte) func(*os.File, int64) error {
	return func(file *os.File, offset int64) error {
		_, err := file.WriteAt(data, offset+at)
		return err
	}
}

// withNaN returns a copy of a GGUF file with NaN for the scale of one block of weights.
func withNaN(path string) string {
	damaged, _ := damagedCopy(path, "blk.9.ffn_down.weight", writing(0, 0, 0x7e))
	return damaged
}

var _ = Describe("weights", func() {
	const small = "models/SmolLM2-135M-Instruct"
	expectSound := func(ctx context.Context, path string) {
		GinkgoHelper()
		o := execute(ctx, program, "weights", path)
		Expect(o.Code).To(Equal(0), o.Stdout+o.Stderr)
		Expect(o.Stdout).NotTo(ContainSubstring("\nnote"))
	}

	It("passes SmolLM2 as safetensors and as GGUF", func(ctx context.Context) {
		expectSound(ctx, testassets.Need(small))
		expectSound(ctx, smolLM2("Q8_0"))
	})

	const tensor = "model.layers.9.mlp.down_proj.weight"
	DescribeTable("locates damage in a copy of SmolLM2", func(ctx context.Context, harm func(*os.File, int64) error, compared bool, text string, at int64) {
		original := filepath.Join(testassets.Need(small), "model.safetensors")
		damaged, offset := damagedCopy(original, tensor, harm)
		args := []string{"weights", damaged}
		if compared {
			args = append(args, "--against", original)
		}
		Expect(execute(ctx, program, args...)).To(And(HaveField("Code", 1), HaveField("Stdout", And(
			ContainSubstring(text, offset+at), ContainSubstring(tensor), ContainSubstring("layer 9)")))))
	},
		Entry("one NaN", writing(2000, 0xc0, 0x7f), false, "has 1 NaN value, at byte %d (element 1000)", int64(2000)),
		Entry("one changed value", writing(2000, 0x80, 0x3f), true, "differs from the original in 1 value, at byte %d (element 1000)", int64(2000)),
		Entry("a zeroed megabyte", writing(2000, make([]byte, 1<<20)...), false, "has 1048576 zero bytes in a row, from byte %d (element 1000)", int64(2000)),
		Entry("a cut tail", func(file *os.File, offset int64) error { return file.Truncate(offset + 2000) }, false, "truncated or corrupt: it has %d bytes", int64(2000)),
	)

	Describe("at length", Label("nightly"), func() {
		for _, kind := range []string{"F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K_M", "Q5_K_M", "Q6_K", "Q2_K", "Q3_K_M", "IQ4_NL", "TQ1_0"} {
			It("passes what llama-quantize makes as "+kind, func(ctx context.Context) {
				quantized := filepath.Join(GinkgoT().TempDir(), "model.gguf")
				Expect(execute(ctx, testassets.Need("llama/bin/llama-quantize"), smolLM2("BF16"), quantized, kind, strconv.Itoa(threads)).Code).To(Equal(0))
				expectSound(ctx, quantized)
			})
		}

		It("passes what llama-gguf-split makes, equal to the whole, and misses a part", func(ctx context.Context) {
			folder := GinkgoT().TempDir()
			split := testassets.Need("llama/bin/llama-gguf-split")
			Expect(execute(ctx, split, "--split-max-tensors", "100", "--no-tensor-first-split", smolLM2("Q8_0"), folder+"/m").Code).To(Equal(0))
			Expect(execute(ctx, program, "weights", folder, "--against", smolLM2("Q8_0"))).To(And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring("same tensors"))))
			Expect(os.Remove(folder + "/m-00003-of-00004.gguf")).To(Succeed())
			Expect(execute(ctx, program, "weights", folder)).To(And(HaveField("Code", 1), HaveField("Stdout", ContainSubstring("m-00003-of-00004.gguf: missing"))))
		})

		It("passes SmolLM2-360M", func(ctx context.Context) { expectSound(ctx, testassets.Need("models/SmolLM2-360M-Instruct")) })
	})
})

var _ = Describe("corrupted-weights", func() {
	It("finds the files damaged when llama.cpp serves a NaN, which the reference refuses to vouch for", func(ctx context.Context) {
		damaged := withNaN(smolLM2("Q8_0"))
		url := llama(ctx, damaged)
		o := run(ctx, url, "--filter", "corrupted-weights/short", "--weights", damaged)
		o.expectFailure("files-or-engine", `files damaged: `+filepath.Base(damaged)+`: tensor "blk.9.ffn_down.weight" (Q8_0, layer 9) has 1 NaN block scale`)
		o.expectFailure("no-flat-logits", "not numbers")
		o.expectFailure("no-degeneration", "repeated token")
		Expect(o.Stdout).To(MatchRegexp(`\nreference  none; .*blk.9.ffn_down.weight.* non-finite`))
		Expect(execute(ctx, program, "judge", o.dir)).To(And(HaveField("Code", 1), HaveField("Stdout", o.Stdout)))
	})

	Describe("at length", Label("nightly"), func() {
		It("does not blame llama.cpp when it is given the sound copy that llama.cpp did not load", func(ctx context.Context) {
			damaged := withNaN(smolLM2("Q8_0"))
			run(ctx, llama(ctx, damaged), "--filter", "corrupted-weights/short", "--weights", smolLM2("Q8_0")).
				expectFailure("files-or-engine", fmt.Sprintf("files not checked: the server loaded %s", damaged))
		})

		It("blames the engine for nan-long-prompt on SmolLM2", func(ctx context.Context) {
			weights := testassets.Need("models/SmolLM2-135M-Instruct")
			server, err := engine.Start(ctx, engine.Options{Weights: weights, Threads: threads, Fault: "nan-long-prompt"})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(server.Close)
			o := run(ctx, server.URL(), slices.Concat(atAnyLength, []string{"--filter", "corrupted-weights", "--weights", weights})...)
			o.expectFailure("files-or-engine", "files verified and the engine is at fault")
			Expect(o.cases("pass")).To(ConsistOf("corrupted-weights/short"))
		})
	})
})
