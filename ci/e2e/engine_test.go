package e2e_test

import (
	"bytes"
	"context"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

var _ = Describe("the bundled engine", func() {
	// textOnly serves the engine through a proxy that takes away logprobs and ids, and sets fields
	// behind the harness's back. The model itself then produces the symptom.
	textOnly := func(ctx context.Context, fields map[string]any) string {
		address, err := url.Parse(started(servers.Engine{Program: program, Weights: smolLM2("Q8_0"), Threads: threads}.Start(ctx)).URL())
		Expect(err).NotTo(HaveOccurred())
		proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			body, _ := io.ReadAll(r.In.Body) // A broken request fails the spec further on.
			for _, key := range []string{"logprobs", "top_logprobs", "return_token_ids"} {
				body, _ = sjson.DeleteBytes(body, key)
			}
			for key, value := range fields {
				body, _ = sjson.SetBytes(body, key, value)
			}
			r.SetURL(address)
			r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}})
		DeferCleanup(proxy.Close)
		return proxy.URL
	}

	It("is a target of its own", Label("nightly"), func(ctx context.Context) {
		o := run(ctx, "engine", "--weights", smolLM2("Q8_0"), "--filter", "greedy-determinism/repeat")
		o.expectPass()
		Expect(o.Results).To(ContainElement(HaveField("Summary", HaveSuffix("are identical"))))
	})

	Describe("when a smaller model drafts for it,", Label("nightly"), slow, func() {
		drafted := func(ctx context.Context, name string) outcome {
			large := testassets.Need("models/SmolLM2-360M-Instruct")
			server, err := engine.Start(ctx, engine.Options{Weights: large, Draft: testassets.Need("models/SmolLM2-135M-Instruct"), DraftTree: 8, Threads: threads})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(server.Close)
			o := run(ctx, server.URL(), "--weights", large, "--filter", name)
			o.expectPass()
			return o
		}

		It("accepts drafts, and ends its turns", func(ctx context.Context) {
			Expect(drafted(ctx, "eos-overrun/misleading/plain").Results).To(ContainElement(HaveField("Figures", HaveKeyWithValue("accepted", BeNumerically(">", 0)))))
		})

		It("keeps the model's replies", weekly, func(ctx context.Context) {
			Expect(drafted(ctx, "fidelity/short").Results).To(ContainElement(HaveField("Summary", HavePrefix("16 of 16 prompts"))))
		})
	})

	It("passes fidelity from text alone, in scripts whose characters are split over tokens", Label("nightly"), func(ctx context.Context) {
		o := run(ctx, textOnly(ctx, nil), "--weights", smolLM2("Q8_0"), "--filter", "fidelity/languages")
		o.expectPass()
		Expect(o.Results).To(ContainElement(HaveField("Summary", HavePrefix("16 of 16 prompts"))))
	})

	It("fails from text alone when it samples at temperature 0", Label("nightly"), func(ctx context.Context) {
		target := textOnly(ctx, map[string]any{"temperature": 0.7})
		run(ctx, target, "--weights", smolLM2("Q8_0"), "--filter", "fidelity/short").expectFailure("fidelity", "stray from the reference")
		run(ctx, target, "--filter", "greedy-determinism/interleave").expectFailure("deterministic", "changed on a repeat")
	})

	It("fails eos-overrun when it hides the end of the turn and goes on", Label("nightly"), func(ctx context.Context) {
		target := textOnly(ctx, map[string]any{"ignore_eos": true})
		o := run(ctx, target, "--weights", smolLM2("Q8_0"), "--filter", "eos-overrun/easy/plain")
		Expect(o.expectFailure("stops-at-eos", "ran past the end of the turn").Basis).To(Equal("reference"))
	})
})
