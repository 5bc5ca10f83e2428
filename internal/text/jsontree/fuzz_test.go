package jsontree_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
)

// FuzzPlaces checks that dropping a place leaves JSON with fewer, on which the end of a reduction depends.
func FuzzPlaces(f *testing.F) {
	f.Add(` {"a.b": [1E5, {"": "<"}], "\u0030": null, "0": [[]]}`)
	f.Fuzz(func(t *testing.T, document string) {
		if len(document) > 200 || !json.Valid([]byte(document)) {
			return
		}
		g, places := NewWithT(t), jsontree.Places(document)
		for _, place := range places {
			smaller := jsontree.With(document, place.Path, "")
			g.Expect(json.Valid([]byte(smaller))).To(BeTrue(), "%q", smaller)
			g.Expect(len(jsontree.Places(smaller))).To(BeNumerically("<", len(places)), "%q", smaller)
		}
	})
}
