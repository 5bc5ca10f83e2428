package oracles_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("batched", func() {
	// judge takes batches of streams that were all sent at once, each given by when its text began and ended, in ms.
	judge := func(options string, batches ...[][2]time.Duration) (oracles.Result, oracles.Needs) {
		c := alone().on(func(t *history.Target) { t.Streaming = true }).with(options).record("batched")
		for _, batch := range batches {
			for _, span := range batch {
				exchange := streamed(turn{content: "Once"}).exchange(len(c.Samples) + 1)
				exchange.Concurrent, exchange.Response.Elapsed = len(batch), time.Minute
				exchange.Response.FirstToken, exchange.Response.LastToken = span[0]*time.Millisecond, span[1]*time.Millisecond
				Expect(c.Add(history.Event{Exchange: exchange})).To(Succeed())
			}
		}
		results, needs := oracles.Judge(c, nil)
		return results[0], needs
	}
	together, twoSlots, inTurn := [][2]time.Duration{{1, 9}, {2, 9}, {3, 9}}, [][2]time.Duration{{1, 9}, {2, 9}, {10, 19}}, [][2]time.Duration{{1, 4}, {5, 8}, {9, 12}}

	DescribeTable("goes by streams that interleave", func(verdict oracles.Verdict, summary string, batches ...[][2]time.Duration) {
		result, needs := judge("", batches...)
		Expect(result).To(haveVerdict(verdict, summary))
		Expect(needs.Round).To(Equal(verdict == oracles.Inconclusive && len(batches) > 0))
	},
		Entry("all at once", oracles.Pass, "3 of 3", together),
		Entry("in flight together, and served in turn", oracles.Inconclusive, "at most 1 of 3", inTurn),
		Entry("one short of the batch", oracles.Inconclusive, "at most 2 of 3", twoSlots, twoSlots),
		Entry("all at once in a later round", oracles.Pass, "3 of 3", inTurn, twoSlots, together),
		Entry("a server with two slots", oracles.Pass, "the server's limit", twoSlots, twoSlots, twoSlots, twoSlots),
		Entry("a server with one", oracles.Skipped, "one request at a time", inTurn, inTurn, inTurn, inTurn),
		Entry("and a client that once fell behind", oracles.Skipped, "one request at a time", inTurn, twoSlots, inTurn, inTurn),
		Entry("a slow one, sooner", oracles.Skipped, "in 2 batches", [][2]time.Duration{{1, 900}, {901, 1800}}, [][2]time.Duration{{1, 900}, {901, 1800}}),
		Entry("no batch", oracles.Inconclusive, "use concurrent"),
	)

	It("can be content with fewer", func() {
		result, _ := judge(`{"at_least":2}`, twoSlots)
		Expect(result.Verdict).To(Equal(oracles.Pass))
	})
})
