package wire_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/internal/wire"
)

var _ = Describe("The readers of plain routes", func() {
	It("name a choice with no text, and indexes with a gap", func() {
		Expect(wire.ParseCompletion(200, "", []byte(`{"choices":[{"finish_reason":"stop"}]}`)).Defects).NotTo(BeEmpty())
		gap := `{"choices":[{"index":0,"text":"a","finish_reason":"stop"},{"index":2,"text":"b","finish_reason":"stop"}]}`
		Expect(wire.ParseCompletion(200, "", []byte(gap)).Breaches).To(ConsistOf(ContainSubstring("indexes")))
		Expect(wire.ParseEmbeddings([]byte(`{"data":[{"index":0,"embedding":[1]},{"index":0,"embedding":[2]}]}`))).Error().To(MatchError(ContainSubstring("indexes")))
	})

	It("take any damage to a reply", func() {
		const whole = `{"data":[{"index":0,"embedding":"AACAPw=="}],"choices":[{"index":1,"text":"a"},{"index":0,"text":"b","finish_reason":"stop"}]}`
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			body := []byte(rapid.SampledFrom([]string{whole, "data: " + whole + "\n\ndata: [DONE]\n\n"}).Draw(t, "form"))
			body[rapid.IntRange(0, len(body)-1).Draw(t, "at")] = rapid.SampledFrom([]byte("{}[]\",:-29 \n\xff")).Draw(t, "byte")
			if reply := wire.ParseCompletion(200, "", body); len(reply.Others) >= wire.MaxChoices {
				t.Fatalf("%d choices", len(reply.Others))
			}
			if vectors, err := wire.ParseEmbeddings(body); err == nil && len(vectors) == 1 && len(vectors[0]) != 1 {
				t.Fatalf("%v from four bytes", vectors)
			}
		})
	})
})
