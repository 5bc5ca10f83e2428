package runner_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

var _ = DescribeTable("a server whose chat needs no model name", func(ctx context.Context, refuses func(model string) bool, verdict string) {
	server, err := engine.Start(ctx, engine.Options{Weights: "canary", Threads: 1})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	address, err := url.Parse(server.URL())
	Expect(err).NotTo(HaveOccurred())
	forward := httputil.NewSingleHostReverseProxy(address)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); r.URL.Path == "/v1/messages" && refuses(gjson.GetBytes(body, "model").Str) {
			http.Error(w, `{"error":{"message":"body.model: Field required"}}`, http.StatusBadRequest)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	DeferCleanup(proxy.Close)
	options := optionsFor(mockserver.Start(mockserver.Script{}), "name: asked\nsteps: [{api: messages, task: fact, request: {temperature: 0, max_tokens: 40}}]\nchecks: [framing]")
	options.Targets[0].URL = proxy.URL
	Expect(byCase(run(ctx, options))).To(HaveKeyWithValue("asked", HavePrefix(verdict)))
},
	Entry("is sent the name that it answered by, if Messages demands one", func(model string) bool { return model != "canary" }, "pass"),
	Entry("does not pass if Messages refuses that too", func(string) bool { return true }, "inconclusive"),
)
