package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

var _ = Describe("A request that waits behind others", func() {
	It("times out only once they have stopped getting replies", func(ctx context.Context) {
		const timeout = 2 * time.Second
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) == `{"queued":true}` {
				<-r.Context().Done()
			}
			fmt.Fprint(w, `{"choices":[{}]}`)
		}))
		DeferCleanup(server.Close)
		c, err := client.New(client.Options{URL: server.URL, Timeout: timeout})
		Expect(err).NotTo(HaveOccurred())
		queued := make(chan client.Response, 1)
		go func() { queued <- c.Chat(ctx, []byte(`{"queued":true}`)) }()
		for started := time.Now(); time.Since(started) < timeout*5/4; time.Sleep(timeout / 100) {
			Expect(c.Chat(ctx, []byte(`{}`)).Failure).NotTo(HaveOccurred())
		}
		Expect(queued).To(BeEmpty())
		Expect((<-queued).Failure).To(HaveField("Kind", client.Timeout))
	})
})
