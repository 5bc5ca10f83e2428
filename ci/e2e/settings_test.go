package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var _ = DescribeTable("llama.cpp fails fidelity with a setting that is a little off, which is estimated", Label("nightly"), slow,
	func(ctx context.Context, model, prompts, setting string, value, tolerance float64, flags ...string) {
		weights := testassets.Need("models/" + model + "-Q8_0.gguf")
		o := run(ctx, llama(ctx, weights, flags...), "--weights", weights, "--filter", "fidelity/"+prompts)
		failure := o.expectFailure("fidelity", "the logprobs follow")
		AddReportEntry(failure.Summary)
		Expect(failure.Figures).To(HaveKeyWithValue(setting, BeNumerically("~", value, tolerance)))
	},
	Entry("a RoPE base of 115,000 for 100,000", "SmolLM2-135M-Instruct", "short", "rope_base", 115e3, 6e3, "--rope-freq-base", "115000"),
	Entry("an epsilon of 1e-3 for 1e-5", "SmolLM2-135M-Instruct", "short", "norm_epsilon", 1e-3, 3e-4, "--override-kv", "llama.attention.layer_norm_rms_epsilon=float:0.001"),
	Entry("a RoPE scale of 1.025, in dialogues", weekly, "SmolLM2-135M-Instruct", "dialogue", "rope_scale", 1.025, 0.01, "--rope-freq-scale", "1.025"),
	Entry("Granite's RoPE base, by 30%", weekly, "granite-4.0-350m", "short", "rope_base", 13e6, 1.2e6, "--rope-freq-base", "13000000"),
	Entry("Granite's epsilon, at 2e-3", weekly, "granite-4.0-350m", "short", "norm_epsilon", 2e-3, 8e-4, "--override-kv", "granite.attention.layer_norm_rms_epsilon=float:0.002"),
	Entry("Granite's attention scale, by 2%", weekly, "granite-4.0-350m", "short", "attention_scale", 1.02, 0.008, "--override-kv", "granite.attention.scale=float:0.0159375"),
	Entry("Granite's residual scale, by 2%", weekly, "granite-4.0-350m", "short", "residual_scale", 1.02, 0.008, "--override-kv", "granite.residual_scale=float:0.26826"),
	Entry("Granite's logit scale, by 2.5%", weekly, "granite-4.0-350m", "short", "logit_scale", 1.025, 0.01, "--override-kv", "granite.logit_scale=float:3.9024"),
)
