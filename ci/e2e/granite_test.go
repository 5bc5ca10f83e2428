package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var _ = Describe("Granite on llama.cpp", Label("nightly"), slow, func() {
	var weights string
	BeforeEach(func() { weights = testassets.Need("models/granite-4.0-350m-Q8_0.gguf") })

	It("passes fidelity and the short tool cases", func(ctx context.Context) {
		cases := []string{"fidelity/short", "tool-leakage/short", "tool-leakage/two-calls"}
		o := run(ctx, llama(ctx, weights), append(only(cases), "--weights", weights)...)
		o.expectPass()
		Expect(o.cases("pass")).To(ConsistOf(cases))
	})

	// The model's own is 0.263, and Granite 3's is 0.22.
	It("fails fidelity with another Granite's residual scale", func(ctx context.Context) {
		url := llama(ctx, weights, "--override-kv", "granite.residual_scale=float:0.22")
		run(ctx, url, "--weights", weights, "--filter", "fidelity/short").expectFailure("fidelity", "look at the forward pass")
	})
})
