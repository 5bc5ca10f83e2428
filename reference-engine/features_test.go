package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

// padding returns so many dull sentences.
func padding(sentences int) string {
	people := []string{"The baker", "A young sailor", "The town clerk", "An old shepherd", "The night porter"}
	deeds := []string{"painted a wooden cart", "sold the brass lamps", "found a box of maps", "moved an iron gate"}
	places := []string{"near the harbour", "behind the school", "in the cellar"}
	var text []string
	for i := range sentences {
		text = append(text, fmt.Sprintf("%s %s %s.", people[i%len(people)], deeds[i%len(deeds)], places[i%len(places)]))
	}
	return strings.Join(text, " ")
}

var _ = DescribeTable("Batching changes no bit", func(options engine.Options) {
	options.Weights = canary.Name
	batching, alone := start(options), start(engine.Options{Weights: canary.Name, KV: options.KV, Window: options.Window, Parallel: 1})
	body := func(client int) object {
		return object{
			"prompt": padding(1 + client*client/3), "max_tokens": 20 + client, "ignore_eos": true,
			"temperature": client % 2, "seed": client, "logprobs": 3, "echo": client == 5,
		}
	}
	together := make([]string, 12)
	var clients sync.WaitGroup
	for client := range together {
		clients.Go(func() {
			defer GinkgoRecover()
			together[client] = ask(batching, "/v1/completions", body(client)).Get("choices").Raw
		})
	}
	clients.Wait()
	for client, got := range together {
		Expect(got).To(Equal(ask(alone, "/v1/completions", body(client)).Get("choices").Raw))
	}
},
	Entry("by default", engine.Options{}),
	Entry("with no room in the cache", engine.Options{CacheBytes: 1}),
	Entry("with trees, a window and a q8_0 cache", engine.Options{NGram: true, Draft: canary.Name, DraftTree: 16, Window: 150, KV: "q8_0"}),
)

var _ = DescribeTable("A cache type is the same in replies and in a control", func(kv string) {
	server := start(engine.Options{Weights: canary.Name, KV: kv})
	reply := greedyChat(server, "Tell me a story.", 8)
	positions := ask(server, "/inferdiff/score", object{
		"prompt": reply.Get("prompt_token_ids").Value(), "tokens": reply.Get("choices.0.token_ids").Value(), "top": 20, "control_kv": kv,
	}).Get("positions")
	Expect(positions.Get("#.token.control").Raw).To(Equal(reply.Get("choices.0.logprobs.content.#.logprob").Raw))
	Expect(positions.Get("#.top.#.control").Raw).NotTo(Equal(positions.Get("#.top.#.logprob").Raw))
	if kv != "q4_0" {
		for _, position := range positions.Array() {
			Expect(position.Get("token.control").Num).To(BeNumerically("~", position.Get("token.logprob").Num, 0.5))
		}
	}
}, EntryDescription("%s"), Entry(nil, "f16"), Entry(nil, "q8_0"), Entry(nil, "q4_0"))

var _ = It("forgets what has left the window", func() {
	// With one layer, the last token's logits depend on its window alone.
	folder := newTinyModel().write()
	differ := func(window int) bool {
		server := start(engine.Options{Weights: folder, Window: window})
		logprobs := func(prompt string) string {
			return ask(server, "/v1/completions", object{"prompt": prompt, "max_tokens": 1, "temperature": 0, "logprobs": 3}).Get("choices").Raw
		}
		return logprobs("abcde") != logprobs("xbcde")
	}
	Expect([]bool{differ(4), differ(5)}).To(Equal([]bool{false, true}))
})

var _ = It("compresses a prompt only above the threshold, and counts it whole", func() {
	exact := greedyChat(start(engine.Options{Weights: canary.Name}), padding(80), 2)
	length := exact.Get("usage.prompt_tokens").Int()
	Expect(greedyChat(start(engine.Options{Weights: canary.Name, CompressAbove: int(length)}), padding(80), 2).Get("choices").Raw).
		To(Equal(exact.Get("choices").Raw))

	server := start(engine.Options{Weights: canary.Name, CompressAbove: int(length) - 1})
	Expect(greedyChat(server, padding(80), 2).Get("prompt_token_ids").Raw).To(Equal(exact.Get("prompt_token_ids").Raw))
	usage := greedyChat(server, padding(80), 2).Get("usage")
	Expect(usage.Get("prompt_tokens").Int()).To(Equal(length))
	Expect(usage.Get("prompt_tokens_details.cached_tokens").Int()).To(BeNumerically("~", length/4, length/5))
})

var _ = DescribeTable("Start refuses", func(ctx context.Context, options engine.Options, message string) {
	_, err := engine.Start(ctx, options)
	Expect(err).To(MatchError(ContainSubstring(message)))
},
	Entry("too large a tree", engine.Options{DraftTree: 65}, "DraftTree must be from 0 to 64, not 65"),
	Entry("an unknown cache type", engine.Options{KV: "q5"}, `KV must be f16, fp8, q8_0 or q4_0, not "q5"`),
)
