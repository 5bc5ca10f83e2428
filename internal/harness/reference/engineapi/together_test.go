package engineapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
)

var _ = It("Together sweeps once for a template that prints the time of day", func(ctx context.Context) {
	var sweeps atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A failure to write shows in the spec.
		switch {
		case r.URL.Path == "/inferdiff/render": // Each sweep takes long enough to change the prompt.
			_, _ = fmt.Fprintf(w, `{"tokens": [%d]}`, sweeps.Load())
		case sweeps.Add(1) == 1:
			_, _ = fmt.Fprint(w, `{"results": [{}]}`)
		default:
			http.Error(w, "a second sweep", http.StatusInternalServerError)
		}
	}))
	DeferCleanup(server.Close)
	e := &Engine{url: server.URL, client: server.Client(), Description: history.Reference{OnlyScores: true}}
	Expect(e.Together(ctx, 1, func(int) error {
		prompt, err := e.Render(ctx, []byte(`{}`))
		Expect(err).NotTo(HaveOccurred())
		return e.score(ctx, scoreRequest{Prompt: prompt.Tokens}, &scoreReply{})
	})).To(Succeed())
	Expect(sweeps.Load()).To(BeEquivalentTo(1))
})
