package engine_test

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("An engine that runs layer by layer", func() {
	var layered, whole *engine.Server
	BeforeEach(func() {
		layered = start(engine.Options{Weights: canary.Name, Threads: 1, LayerByLayer: true})
		whole = start(engine.Options{Weights: canary.Name, Threads: 1})
	})

	It("scores as it does in memory, one request or many, and refuses each by itself", func() {
		requests := []object{
			{"prompt": []int{1, 2, 3, 4}, "tokens": []int{5, 6}, "control": "int8", "watch": [][]int{{9}, {}}},
			{"prompt": []int{1, 2, 3, 7}, "tokens": []int{8}, "control": "bf16", "control_weights": "fp8", "temperature": 0.7},
			{"prompt": []int{1}, "tokens": []int{}},
			{"prompt": []int{-1}, "tokens": []int{2}},
		}
		results := ask(layered, "/inferdiff/scores", object{"requests": requests}).Get("results")
		Expect(results.Raw).To(Equal(ask(whole, "/inferdiff/scores", object{"requests": requests}).Get("results").Raw))
		for i, request := range requests[:3] {
			want := ask(whole, "/inferdiff/score", request).Get("positions").Raw
			Expect(results.Array()[i].Get("positions").Raw).To(Equal(want))
			Expect(ask(layered, "/inferdiff/score", request).Get("positions").Raw).To(Equal(want))
		}
		Expect(results.Get("3.status").Int()).To(BeEquivalentTo(http.StatusBadRequest))
		Expect(results.Get("3.error.message").Str).To(HavePrefix("prompt[0] must be a token id"))
	})

	It("names the limit that leaves too little even for that", func(ctx context.Context) {
		GinkgoT().Setenv("INFERDIFF_MEMORY", "4")
		_, err := engine.Start(ctx, engine.Options{Weights: canary.Name})
		Expect(err).To(MatchError(MatchRegexp("is left of INFERDIFF_MEMORY's 4 B; .* even layer by layer")))
	})

	It("says that it only scores", func() {
		Expect(ask(layered, "/inferdiff/model", nil).Get("only_scores").Bool()).To(BeTrue())
		Expect(ask(whole, "/inferdiff/model", nil).Get("only_scores").Bool()).To(BeFalse())
		ask(layered, "/reset_prefix_cache", object{})
		for _, route := range []string{"chat/completions", "completions", "embeddings", "responses", "messages"} {
			status, reply := call(layered.URL()+"/v1/"+route, object{"messages": []object{{"role": "user", "content": "Hi"}}})
			Expect(status).To(Equal(http.StatusNotImplemented))
			Expect(reply.Get("error.message").Str).To(ContainSubstring("layer by layer, and can only score"))
		}
	})
})
