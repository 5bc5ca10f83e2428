package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Ollama", func() {
	noPenalty := map[string]string{"repeat_penalty": "1"}

	DescribeTableSubtree("on prompts that have a system message",
		func(cases ...string) {
			It("fails fidelity with its default repeat penalty", func(ctx context.Context) {
				weights := smolLM2("Q8_0")
				o := run(ctx, ollama(ctx, weights, 1024, nil), append(only(cases), "--weights", weights)...)
				o.expectFailure("fidelity", "look at the sampler")
				o.expectTokenEvidence()
				Expect(o.cases("fail")).To(ConsistOf(cases))
			})

			It("passes fidelity with repeat_penalty 1", Label("nightly"), func(ctx context.Context) {
				weights := smolLM2("Q8_0")
				o := run(ctx, ollama(ctx, weights, 1024, noPenalty), append(only(cases), "--weights", weights)...)
				o.expectPass()
				Expect(o.cases("pass")).To(ConsistOf(cases))
			})
		},
		Entry("and are short", "fidelity/short"),
		Entry("of the other kinds", weekly, "fidelity/languages", "fidelity/dialogue", "fidelity/long"),
	)

	It("fails fidelity with no system message, as its own template lacks the model's default one", Label("nightly"), func(ctx context.Context) {
		weights := smolLM2("Q8_0")
		o := run(ctx, ollama(ctx, weights, 1024, noPenalty), "--weights", weights, "--filter", "fidelity/no-system")
		o.expectFailure("fidelity", "look at the chat template")
	})

	It("fails degeneration with no reference when it cuts a prompt silently", Label("nightly"), func(ctx context.Context) {
		o := run(ctx, ollama(ctx, smolLM2("Q8_0"), 256, noPenalty), "--filter", "degeneration/plain")
		o.expectFailure("whole-prompt", "keeping 256 of about")
	})

	It("fails corrupted-weights on a file with a NaN", Label("nightly"), func(ctx context.Context) {
		run(ctx, ollama(ctx, withNaN(smolLM2("Q8_0")), 1024, nil), "--filter", "corrupted-weights").expectFailure("no-flat-logits", "NaN")
	})

	It("passes the rest of the core suite with repeat_penalty 1", weekly, slow, func(ctx context.Context) {
		weights := smolLM2("Q8_0")
		known := write(GinkgoT().TempDir(), "known.yaml", `known_failing:
  - {case: eos-overrun/hard, oracle: well-formed, reason: &reason "After 31 equal tokens a reply ends, with no finish reason."}
  - {case: eos-overrun/hard, oracle: framing, reason: *reason}`)
		run(ctx, ollama(ctx, weights, 1024, noPenalty), "--weights", weights, "--skip", "fidelity", "--known-failing", known).expectPass()
	})
})
