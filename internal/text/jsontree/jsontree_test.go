package jsontree_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
)

func TestJSONTree(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "jsontree")
}

var _ = It("drops each place by its own path, whatever the keys, and keeps the rest as it is spelled", func() {
	const document = `{"a.b":[1E5,{"":"<"}],"0":null}`
	var smaller []string
	for _, place := range jsontree.Places(document) {
		Expect(jsontree.With(document, place.Path, place.Value.Raw)).To(Equal(document))
		smaller = append(smaller, jsontree.With(document, place.Path, ""))
	}
	Expect(smaller).To(Equal([]string{`{"0":null}`, `{"a.b":[{"":"<"}],"0":null}`, `{"a.b":[1E5],"0":null}`, `{"a.b":[1E5,{}],"0":null}`, `{"a.b":[1E5,{"":"<"}]}`}))
})
