package e2e_test

import (
	"context"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var _ = Describe("llama.cpp", func() {
	It("passes at Q8_0, and judge agrees offline", func(ctx context.Context) {
		weights := smolLM2("Q8_0")
		sample := []string{"fidelity/short"}
		o := run(ctx, llama(ctx, weights), append(only(sample), "--weights", weights)...)
		o.expectPass()
		Expect(o.cases("pass")).To(ConsistOf(sample))
		Expect(execute(ctx, program, "judge", o.dir)).To(And(HaveField("Code", 0), HaveField("Stdout", o.Stdout)))
	})

	It("fails fidelity with a wrong RoPE base, and both commands in the report show it again", func(ctx context.Context) {
		weights := smolLM2("Q8_0")
		o := run(ctx, llama(ctx, weights, "--rope-freq-base", "10000"), "--weights", weights, "--filter", "fidelity/short")
		failure := o.expectFailure("fidelity", "look at the forward pass")
		o.expectTokenEvidence()
		Expect(execute(ctx, "sh", "-c", failure.Repeat)).To(And(HaveField("Code", 1), HaveField("Stdout", ContainSubstring("first bad token"))))
		if execute(ctx, "sh", "-c", "command -v curl").Code == 0 {
			Expect(execute(ctx, "sh", "-c", failure.Resend).Stdout).To(ContainSubstring(`"choices"`))
		}
	})

	It("is inconclusive, however far it strays, when the reference has other weights", Label("nightly"), func(ctx context.Context) {
		url := llama(ctx, smolLM2("Q8_0"), "--rope-freq-base", "10000")
		o := run(ctx, url, "--weights", testassets.Need("models/SmolLM2-135M-Instruct"), "--filter", "fidelity/short")
		Expect(o.Code).To(Equal(3))
		Expect(o.Results).To(ContainElement(HaveField("Summary", ContainSubstring("the server has other weights"))))
	})

	It("fails eos-overrun with no reference when it prints special tokens", Label("nightly"), func(ctx context.Context) {
		o := run(ctx, llama(ctx, smolLM2("Q8_0"), "--special"), "--filter", "eos-overrun/easy/stream")
		o.expectFailure("stops-at-eos", "ran past the end of the turn")
		o.expectFailure("no-leak", "<|im_end|>")
	})

	DescribeTable("passes a sample of the core suite", Label("nightly"),
		func(ctx context.Context, quantization, name string, flags ...string) {
			weights := smolLM2(quantization)
			o := run(ctx, llama(ctx, weights, flags...), "--weights", weights, "--filter", name)
			o.expectPass()
			Expect(o.cases("pass")).To(ConsistOf(name))
		},
		Entry("at Q4_K_M", "Q4_K_M", "fidelity/short"),
		Entry("at BF16", "BF16", "corrupted-weights/short"),
		Entry("with speculation", "Q8_0", "greedy-determinism/interleave", "--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "8"),
	)

	It("raises no alarm on tonight's seed, with no reference", Label("nightly"), func(ctx context.Context) {
		o := run(ctx, llama(ctx, smolLM2("Q8_0")), "--seed", tonightsSeed(), "--filter", "greedy-determinism/repeat", "--filter", "greedy-determinism/interleave")
		Expect(o.cases("fail")).To(BeEmpty())
		Expect(o.cases("pass")).NotTo(BeEmpty())
	})

	Describe("at length", weekly, slow, func() {
		DescribeTable("passes the core suite",
			func(ctx context.Context, quantization string, flags ...string) {
				weights := smolLM2(quantization)
				o := run(ctx, llama(ctx, weights, flags...), "--weights", weights)
				o.expectPass()
				Expect(o.cases("skipped")).To(HaveEach(MatchRegexp("very-long|weights/long|2000|6500|tool|calls|efforts|misleading")))
			},
			Entry("at Q8_0", "Q8_0"),
			Entry("at Q4_K_M", "Q4_K_M"),
			Entry("at BF16", "BF16"),
			Entry("with speculation", "Q8_0", "--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "8"),
		)

		It("passes the long cases", func(ctx context.Context) {
			weights := smolLM2("Q8_0")
			o := run(ctx, llama(ctx, weights), "--weights", weights, "--max-prompt-tokens", "0", "--filter", "fidelity/very-long", "--filter", "degeneration/plain")
			o.expectPass()
			Expect(o.cases("skipped")).To(BeEmpty())
		})

		It("raises no alarm on other seeds, with no reference", func(ctx context.Context) {
			url := llama(ctx, smolLM2("Q8_0"))
			for seed := 2; seed <= 4; seed++ {
				Expect(run(ctx, url, "--seed", strconv.Itoa(seed)).cases("fail")).To(BeEmpty())
			}
		})

		DescribeTable("fails every fidelity case that runs",
			func(ctx context.Context, quantization string, flags ...string) {
				weights := smolLM2(quantization)
				Expect(run(ctx, llama(ctx, weights, flags...), "--weights", weights, "--filter", "fidelity").cases("fail")).To(HaveLen(5))
			},
			Entry("with a wrong RoPE base at Q8_0", "Q8_0", "--rope-freq-base", "10000"),
			Entry("with a wrong RoPE base at Q4_K_M", "Q4_K_M", "--rope-freq-base", "10000"),
			Entry("with a 4-bit KV cache", "Q8_0", "-ctk", "q4_0", "-ctv", "q4_0", "-fa", "on"),
		)
	})
})
