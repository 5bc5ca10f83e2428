package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

func TestClient(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "client")
}

const (
	plainRequest  = `{"messages":[]}`
	streamRequest = `{"messages":[],"stream":true}`
	plainReply    = `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}`
	chunk         = `data: {"choices":[{"delta":{"content":"Hi"}}]}` + "\n\n"
	done          = "data: [DONE]\n\n"
)

// serve starts a mock on loopback that lasts for one spec.
func serve(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	DeferCleanup(server.Close)
	return server
}

func newClient(options client.Options) *client.Client {
	GinkgoHelper()
	made, err := client.New(options)
	Expect(err).NotTo(HaveOccurred())
	return made
}

// connect makes a client for a new mock.
func connect(options client.Options, handler http.HandlerFunc) *client.Client {
	GinkgoHelper()
	options.URL = serve(handler).URL
	return newClient(options)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// hang returns once the client has gone.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func hangUp(http.ResponseWriter, *http.Request) {
	panic(http.ErrAbortHandler)
}

func failure(kind client.FailureKind, message string) OmegaMatcher {
	return And(HaveField("Kind", kind), HaveField("Message", ContainSubstring(message)))
}
