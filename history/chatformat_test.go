package history_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/history"
)

var _ = Describe("A chat format", func() {
	It("finds where reasoning ends, whatever other families' tags it holds", func() {
		all := history.WellKnown.Reasoning
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			tags := rapid.SampledFrom(all).Filter(func(tags history.Tags) bool { return tags.Open != "" }).Draw(t, "tags")
			other := rapid.SampledFrom(all).Filter(func(other history.Tags) bool { return other != tags }).Draw(t, "other")
			thought := "\n" + tags.Open + rapid.String().Draw(t, "thought") + other.Close
			g := NewWithT(t)

			reasoning, open := (*history.ChatFormat)(nil).InlineReasoning(thought)
			g.Expect([]any{reasoning, open}).To(Equal([]any{thought, true}))
			reasoning, open = (*history.ChatFormat)(nil).InlineReasoning(thought + tags.Close + rapid.String().Draw(t, "answer") + tags.Close)
			g.Expect([]any{reasoning, open}).To(Equal([]any{thought + tags.Close, false}))
		})
	})

	DescribeTable("tells whether a reply reasoned inline", func(content string, want bool) {
		body := strings.Replace(`{"choices":[{"message":{"content":"TEXT"}}]}`, "TEXT", content, 1)
		Expect(history.Response{Status: 200, Body: history.Bytes(body)}.Read().Reasoned()).To(Equal(want))
	},
		Entry(nil, "Hm</think>4", true), Entry(nil, "[THINK]Hm", true), Entry(nil, "I think> 4", false),
	)
})
