package server_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
)

var _ = Specify("a batch of prompts gets each one's own choices, in order, streamed or not", func() {
	toy, prompts := saying("Hello world<end>"), []any{"one", []int32{1, 2}, "<bot>"}
	shared := object{"echo": true, "n": 2, "max_tokens": 5}
	var want []any
	var tokens int64
	for _, prompt := range prompts {
		alone := toy.post(textRoute, request(textRoute, shared, object{"prompt": prompt}))
		want, tokens = append(want, alone.get("choices.#.text").Value().([]any)...), tokens+alone.get("usage.total_tokens").Int()
	}
	shared["prompt"] = prompts
	whole := toy.post(textRoute, request(textRoute, shared))
	Expect(whole.get("choices.#.text").Value()).To(Equal(want))
	Expect(whole.get("choices.#.index").Raw).To(Equal("[0,1,2,3,4,5]"))
	Expect(whole.get("usage.total_tokens").Int()).To(Equal(tokens))
	streamed := make([]string, len(want))
	for _, event := range toy.post(textRoute, request(textRoute, shared, object{"stream": true})).events() {
		streamed[gjson.Get(event, "choices.0.index").Int()] += gjson.Get(event, "choices.0.text").Str
	}
	Expect(streamed).To(HaveExactElements(want))
})
