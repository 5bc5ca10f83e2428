package client_test

import (
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

var _ = Describe("Counters", func() {
	const generated = "# TYPE vllm:generation_tokens_total counter\nvllm:generation_tokens_total{engine=\"0\"} 1.2e+06\n"
	const drafts = `vllm:spec_decode_num_draft_tokens_total{engine="0",model_name="a} 9"} 30.0
vllm:spec_decode_num_draft_tokens_total{engine="1",model_name="m"} 10.0
vllm:spec_decode_num_draft_tokens_created{engine="0"} 1.7e+09
vllm:spec_decode_num_accepted_tokens_total{engine="0"} 25.0
vllm:spec_decode_num_accepted_tokens_per_pos_total{engine="0",position="0"} 12.0
`
	DescribeTable("adds up what /metrics has", func(ctx SpecContext, metrics string, want client.Counters, whole bool) {
		totals, counted := connect(client.Options{}, answer(200, metrics)).Counters(ctx)
		Expect(totals).To(Equal(want))
		Expect(counted).To(Equal(whole))
	},
		Entry("vLLM", generated+drafts, client.Counters{Generated: 1200000, Drafted: 40, Accepted: 25}, true),
		Entry("vLLM without speculation", generated, client.Counters{Generated: 1200000}, false),
		Entry("a counter that has wrapped around", "a:generation_tokens_total 1.8e+19\n"+drafts, client.Counters{Drafted: 40, Accepted: 25}, false),
		Entry("llama.cpp", "llamacpp:tokens_predicted_total 9\nllamacpp:spec_decode_num_draft_tokens_total 4\nllamacpp:spec_decode_num_accepted_tokens_total 0\n",
			client.Counters{Generated: 9, Drafted: 4}, true),
	)
})

var _ = Describe("Flush", func() {
	DescribeTable("believes only an acknowledgement", func(ctx SpecContext, route, body string, want bool) {
		server := &dialect{routes: map[string]string{"POST " + route: body}}
		Expect(connect(client.Options{}, server.ServeHTTP).Flush(ctx)).To(Equal(want))
	},
		Entry("vLLM", "/reset_prefix_cache", `{"success":true}`, true),
		Entry("an older vLLM", "/reset_prefix_cache", "", true),
		Entry("SGLang", "/flush_cache", "Cache flushed.\n", true),
		Entry("a web page", "/flush_cache", "<html>", false),
		Entry("an error with the status 200", "/flush_cache", `{"error":"no such route"}`, false),
		Entry("neither route", "/other", "", false),
	)

	DescribeTable("waits for a server that still holds a request", func(ctx SpecContext, busy http.HandlerFunc) {
		var tries atomic.Int64
		Expect(connect(client.Options{}, func(w http.ResponseWriter, r *http.Request) {
			if tries.Add(1) == 1 {
				busy(w, r)
			} else if r.URL.Path != "/reset_prefix_cache" {
				fmt.Fprint(w, "the other route")
			}
		}).Flush(ctx)).To(BeTrue())
		Expect(tries.Load()).To(BeEquivalentTo(2))
	}, Entry("vLLM", answer(200, `{"success":false}`)), Entry("SGLang", answer(400, "busy")))
})
