package runner_test

import (
	"context"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/runner"
)

var _ = Specify("a server with no chat route is tested if no case needs one", func(ctx context.Context) {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/embeddings", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"data":[{"index":0,"embedding":[1]}]}`))
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	options := optionsFor(mockserver.Start(mockserver.Script{}), "name: twice\nsteps: [{name: embed, repeat: 2, http: {path: /v1/embeddings, json: {input: a}}}]\nchecks: [embeddings]")
	options.Targets[0].URL = server.URL
	Expect(byCase(run(ctx, options))).To(HaveKeyWithValue("twice", HavePrefix("pass: 1 vector")))

	options = optionsFor(mockserver.Start(mockserver.Script{}), "", "eos-overrun")
	options.Targets[0].URL = server.URL
	Expect(runner.Run(ctx, options)).Error().To(MatchError(ContainSubstring("404")))
})
