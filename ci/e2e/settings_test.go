package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("llama.cpp fails fidelity with a setting that is a little off, which is estimated", Label("nightly"), slow,
	func(ctx context.Context, setting string, value, tolerance float64, flags ...string) {
		weights := smolLM2("Q8_0")
		o := run(ctx, llama(ctx, weights, flags...), "--weights", weights, "--filter", "fidelity/short")
		Expect(o.expectFailure("fidelity", "the logprobs follow").Figures).To(HaveKeyWithValue(setting, BeNumerically("~", value, tolerance)))
	},
	Entry("a RoPE base of 115,000 for 100,000", "rope_base", 115e3, 6e3, "--rope-freq-base", "115000"),
	Entry("an epsilon of 1e-3 for 1e-5", "norm_epsilon", 1e-3, 3e-4, "--override-kv", "llama.attention.layer_norm_rms_epsilon=float:0.001"),
)
