package mockserver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/tidwall/gjson"
)

// Rewriting returns the URL of a proxy that edits each chat request behind the client's back, until the spec ends.
// It has no other route, and so is a plainer server than the one that it stands before.
func Rewriting(target string, edit func(request []byte) ([]byte, error)) string {
	return proxy(target, func(_ http.ResponseWriter, body []byte) []byte {
		body, _ = edit(body) // A broken request fails the spec further on.
		return body
	})
}

// Refusing is like Rewriting, but answers some requests with HTTP 400 and a message.
func Refusing(target, message string, refuses func(request gjson.Result) bool) string {
	return proxy(target, func(w http.ResponseWriter, body []byte) []byte {
		if !refuses(gjson.ParseBytes(body)) {
			return body
		}
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, message), http.StatusBadRequest)
		return nil
	})
}

// proxy passes on what intercept returns, unless that is nil.
func proxy(target string, intercept func(w http.ResponseWriter, body []byte) []byte) string {
	address, err := url.Parse(target)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) }}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if body = intercept(w, body); body != nil {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			forward.ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(mux)
	ginkgo.DeferCleanup(server.Close)
	return server.URL
}
