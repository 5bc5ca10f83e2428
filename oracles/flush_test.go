package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("a repeat after a flush", func() {
	wall := strings.Repeat("!", 60)
	cached := object{"prompt_tokens": 90, "completion_tokens": 9, "prompt_tokens_details": object{"cached_tokens": 80}}

	DescribeTable("says where damage lies", func(last turn, note string) {
		Expect(alone(turn{content: "4"}, turn{content: wall}, last).result("deterministic")).
			To(And(HaveField("Verdict", oracles.Fail), HaveField("Notes", ConsistOf(ContainSubstring(note)))))
	},
		Entry("in the cache", turn{content: "4", flush: history.Emptied}, "comes back with a cold"),
		Entry("elsewhere", turn{content: wall, flush: history.Bypassed, request: object{"cache_salt": "x"}}, "still there with a cold"),
		Entry("unless there was no flush", turn{content: wall, flush: history.NotFlushed}, "could not be flushed"),
		Entry("or it had no effect", turn{content: wall, flush: history.Emptied, usage: cached}, "could not be flushed"),
	)

	It("adds nothing to a pass", func() {
		Expect(alone(turn{content: "4"}, turn{content: "4", flush: history.Emptied}).result("deterministic")).
			To(And(HaveField("Verdict", oracles.Pass), HaveField("Notes", BeEmpty())))
	})
})
