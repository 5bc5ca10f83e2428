package runner_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
)

// exchangesWith runs steps on a server that answers one request at a time: chat with the given function, and /metrics with the other.
func exchangesWith(ctx context.Context, steps string, chat func(asked gjson.Result) string, metrics func() string) (exchanges []history.Exchange) {
	GinkgoHelper()
	var mutex sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/v1/chat/completions":
			fmt.Fprintf(w, `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}],%s}`, chat(gjson.ParseBytes(body)))
		case r.URL.Path == "/metrics" && metrics != nil:
			fmt.Fprint(w, metrics())
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	options := optionsFor(&mockserver.Server{Server: server}, "name: s\nchecks: [deterministic]\nsteps: "+steps)
	options.Observe = func(event history.Event, _ []oracles.Result) {
		if event.Exchange != nil {
			exchanges = append(exchanges, *event.Exchange)
		}
	}
	run(ctx, options)
	return exchanges
}

const greeting = "request: {messages: [{role: user, content: Hi}], temperature: 0}"

var _ = Describe("a server's counters of drafts", func() {
	// Each reply has 5 tokens, and 3 of its 4 drafts accepted. The counters show it after so many readings.
	draftsOf := func(ctx context.Context, steps string, lag, strangers int, more string) (drafts []*history.Drafts, readings int) {
		var served, shown, waited int
		exchanges := exchangesWith(ctx, steps, func(gjson.Result) string {
			served, shown, waited = served+1+strangers, served, 0
			return `"usage":{"prompt_tokens":9,"completion_tokens":5}` + more
		}, func() string {
			if readings, waited = readings+1, waited+1; waited > lag {
				shown = served
			}
			return fmt.Sprintf("x:generation_tokens_total %d\nx:spec_decode_num_draft_tokens_total %d\nx:spec_decode_num_accepted_tokens_total %d\n", 5*shown, 4*shown, 3*shown)
		})
		for _, exchange := range exchanges {
			drafts = append(drafts, exchange.Drafts)
		}
		return drafts, readings
	}
	const thrice = "[{repeat: 3, " + greeting + "}]"

	It("are waited for", func(ctx context.Context) {
		drafts, _ := draftsOf(ctx, thrice, 1, 0, "")
		Expect(drafts).To(HaveEach(&history.Drafts{Proposed: 4, Accepted: 3}))
	})

	It("are not believed if another client moves them", func(ctx context.Context) {
		drafts, _ := draftsOf(ctx, thrice, 0, 1, "")
		Expect(drafts).To(HaveEach(BeNil()))
	})

	DescribeTable("are left alone", func(ctx context.Context, steps, more string, want int) {
		drafts, readings := draftsOf(ctx, steps, 0, 0, more)
		Expect(drafts).To(HaveEach(BeNil()))
		Expect(readings).To(Equal(want))
	},
		Entry("around a batch", "[{repeat: 3, concurrent: true, "+greeting+"}]", "", 1),
		Entry("once a reply has its own counts", thrice, `,"timings":{"draft_n":4,"draft_n_accepted":3}`, 2),
	)

	It("are given up if they never catch up", func(ctx context.Context) {
		exchanges := exchangesWith(ctx, thrice, func(gjson.Result) string { return `"usage":{"prompt_tokens":9,"completion_tokens":5}` }, func() string {
			return "x:generation_tokens_total 0\nx:spec_decode_num_draft_tokens_total 0\nx:spec_decode_num_accepted_tokens_total 0\n"
		})
		Expect(exchanges).To(HaveEach(HaveField("Drafts", BeNil())))
		Expect(exchanges[2].Response.Started.Sub(exchanges[1].Response.Started)).To(BeNumerically("<", exchanges[1].Response.Started.Sub(exchanges[0].Response.Started)/2))
	})
})

var _ = DescribeTable("a flush without a route uses the field that is seen to work", func(ctx context.Context, honoured string, want history.Flush, distinct int) {
	exchanges := exchangesWith(ctx, "[{name: a, flush: true, repeat: 2, "+greeting+"}, {again: a}]", func(asked gjson.Result) string {
		cached := map[bool]int{false: 8}[asked.Get(honoured).Exists()]
		return fmt.Sprintf(`"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":%d}}`, cached)
	}, nil)
	Expect(exchanges).To(HaveExactElements(HaveField("Flush", want), HaveField("Flush", want), HaveField("Flush", BeEmpty())))
	bodies := map[string]bool{}
	for _, exchange := range exchanges {
		bodies[string(exchange.Request)] = true
		Expect(gjson.GetBytes(exchange.Request, honoured).Exists()).To(Equal(exchange.Flush == history.Bypassed))
		Expect(history.Essentials(exchange.Request)).To(MatchJSON([]byte(exchanges[2].Request)))
	}
	Expect(bodies).To(HaveLen(distinct))
},
	Entry(nil, "cache_prompt", history.Bypassed, 2),
	Entry(nil, "cache_salt", history.Bypassed, 3),
	Entry(nil, "another", history.NotFlushed, 1),
)

var _ = DescribeTable("reasoning is turned off by a field that stops it, and not by one that hides it", func(ctx context.Context, stops string, sent bool) {
	exchanges := exchangesWith(ctx, "[{task: sum, reasoning: false}]", func(asked gjson.Result) string {
		switch {
		case asked.Get(stops).Exists():
			return `"usage":{"prompt_tokens":9,"completion_tokens":3}`
		case asked.Get("reasoning_effort").Exists():
			return `"usage":{"prompt_tokens":9,"completion_tokens":90}`
		}
		return `"usage":{"prompt_tokens":9,"completion_tokens":90,"reasoning_tokens":87}`
	}, nil)
	request := gjson.ParseBytes(exchanges[0].Request)
	Expect(request.Get(stops).Exists()).To(Equal(sent))
	Expect(request.Get("reasoning_effort").Exists()).To(Equal(stops == "reasoning_effort"))
},
	Entry(nil, "chat_template_kwargs.thinking", true), Entry(nil, "reasoning_effort", true), Entry(nil, "nothing", false),
)
