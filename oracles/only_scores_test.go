package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

func (s story) layerByLayer() story {
	s.reference.OnlyScores = true
	return s
}

var _ = Describe("With a reference that only scores", func() {
	It("a miss that no replay explains is left open, with a note, and no reply is asked for", func() {
		miss := turn{prompt: "And 3+1?", answer: "4", content: "5", request: object{"repetition_penalty": 1.3}}
		results, needs := oracles.Judge(compared(turn{answer: "4", content: "4"}, miss).layerByLayer().record("known-answer"), nil)
		Expect(needs.ReferenceReplies).To(BeEmpty())
		Expect(results[0]).To(haveVerdict(oracles.Inconclusive, "a reference that fits the memory would tell"))
		Expect(results[0].Notes).To(ContainElement(ContainSubstring("its own replies could not be compared")))
	})

	It("no skill is excused in the reference's name", func() {
		uncalled := turn{
			request: object{"tools": []object{{"type": "function", "function": object{"name": "ping", "parameters": object{"type": "object"}}}}},
			calls:   []history.Call{{Name: "ping", Arguments: "{}"}}, content: "No.", reference: "No.",
		}
		Expect(compared(uncalled).result("tool-calls")).To(haveVerdict(oracles.Skipped, "on the reference either"))
		Expect(compared(uncalled).layerByLayer().result("tool-calls").Verdict).To(Equal(oracles.Inconclusive))
	})
})
