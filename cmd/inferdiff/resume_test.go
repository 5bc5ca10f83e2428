package main

import (
	"context"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
)

var _ = DescribeTable("--resume, with another process behind the same URL and version,", func(ctx context.Context, options engine.Options, outcome OmegaMatcher) {
	GinkgoT().Chdir(GinkgoT().TempDir())
	var behind atomic.Pointer[url.URL]
	start := func(options engine.Options) {
		address, err := url.Parse(canaryWith(ctx, options))
		Expect(err).NotTo(HaveOccurred())
		behind.Store(&url.URL{Scheme: address.Scheme, Host: address.Host})
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(behind.Load()) }})
	DeferCleanup(proxy.Close)
	writeFile("sum.yaml", twoPlusTwo)
	words := []string{"run", proxy.URL, "--weights", "canary", "--suite", "core", "--scenarios", "sum.yaml", "--filter", "fidelity/short", "--filter", "two-plus-two", "--out", "run", "--resume"}
	start(engine.Options{})
	Expect(inferdiff(ctx, words...)).To(exits(exitPass, "2 passed"))

	// Without its last line, the history is that of a run that was killed in its second case.
	events, err := os.ReadFile("run/history.jsonl")
	Expect(err).NotTo(HaveOccurred())
	writeFile("run/history.jsonl", strings.TrimSuffix(string(events), "}\n"))
	start(options)
	Expect(inferdiff(ctx, words...)).To(outcome)
},
	Entry("keeps a pass if it answers alike", engine.Options{}, exits(exitPass, "earlier cases kept: 1 of 1")),
	Entry("keeps none if it does not", engine.Options{Fault: "hidden-penalty"}, exits(exitFail, "may not be the server that began the run", "stray from the reference")),
	Entry("keeps none if only its logprobs move", engine.Options{KV: "q4_0"}, exits(exitFail, "stray from the reference")),
)
