package client_test

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

var _ = Describe("a busy server", func() {
	const loading = `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`

	It("is sent the same bytes until it answers", func(ctx SpecContext) {
		var attempts atomic.Int32
		var reasons []string
		options := client.Options{OnWait: func(reason string, _ time.Duration) { reasons = append(reasons, reason) }}
		response := connect(options, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			[]http.HandlerFunc{answer(503, loading), answer(429, ""), answer(200, string(body))}[attempts.Add(1)-1](w, r)
		}).Chat(ctx, []byte(streamRequest))

		Expect(response.Failure).NotTo(HaveOccurred())
		Expect(response.Retries).To(Equal(2))
		Expect(string(response.Body)).To(Equal(streamRequest))
		Expect(reasons).To(Equal([]string{
			`the server is busy (HTTP 503, "Loading model")`, `the server is busy (HTTP 429, "Too Many Requests")`,
		}))
	})

	DescribeTable("sets the wait with Retry-After, and a cancel ends it", func(spec SpecContext, retryAfter string, want OmegaMatcher) {
		ctx, cancel := context.WithCancel(spec)
		defer cancel()
		var wait time.Duration
		response := connect(client.Options{OnWait: func(_ string, planned time.Duration) { wait = planned; cancel() }},
			func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Date", "Mon, 02 Jan 2006 15:04:05 GMT")
				w.Header().Set("Retry-After", retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			}).Chat(ctx, []byte(plainRequest))
		Expect(wait).To(want)
		Expect(response.Failure).To(failure(client.Canceled, "canceled"))
	},
		Entry("seconds", "30", Equal(30*time.Second)),
		Entry("a date, by the server's clock", "Mon, 02 Jan 2006 15:04:45 GMT", Equal(40*time.Second)),
		Entry("zero, which still backs off", "0", BeNumerically("~", 75*time.Millisecond, 25*time.Millisecond)),
		Entry("nonsense", "NaN", BeNumerically("~", 75*time.Millisecond, 25*time.Millisecond)),
	)

	It("is given up on at the limit", func(ctx SpecContext) {
		response := connect(client.Options{BusyWait: 200 * time.Millisecond}, answer(503, loading)).Chat(ctx, []byte(plainRequest))
		Expect(response.Failure).To(failure(client.Busy, `busy-wait limit of 200ms (HTTP 503, "Loading model")`))
		Expect(response.Retries).To(BeNumerically(">=", 1))
		Expect(string(response.Body)).To(Equal(loading))
	})

	It("is given up on at once if it asks for longer than the limit", func(ctx SpecContext) {
		response := connect(client.Options{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "99999999999999999999")
			w.WriteHeader(http.StatusServiceUnavailable)
		}).Chat(ctx, []byte(plainRequest))
		Expect(response.Failure).To(failure(client.Busy, "would pass the busy-wait limit of 5m0s"))
		Expect(response.Retries).To(BeZero())
	})

	It("is not confused with one that fails", func(ctx SpecContext) {
		response := connect(client.Options{}, answer(500, "")).Chat(ctx, []byte(plainRequest))
		Expect(response.Failure).NotTo(HaveOccurred())
		Expect(response.Retries).To(BeZero())
	})
})
