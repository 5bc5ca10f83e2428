package strictyaml_test

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

func jsonValue(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny(),
	}
	if depth > 0 {
		inner := jsonValue(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.StringN(0, 20, -1), inner, 0, 4).AsAny())
	}
	return rapid.OneOf(kinds...)
}

const sample = `name: café
base: &base {temperature: 0.5, stop: ["a", 'b']}
steps:
  - request:
      <<: *base
      text: |
        two
        lines
---
{"a": [1, null]}
`

var _ = Describe("any file", func() {
	It("that is JSON comes back the same", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			text, err := json.MarshalIndent([]any{jsonValue(3).Draw(t, "value")}, "", rapid.SampledFrom([]string{"", " ", "\t"}).Draw(t, "indent"))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(asJSON(string(text))).To(MatchJSON(text))
		})
	})

	It("that is damaged gives valid JSON, or an error that points inside it", func() {
		patches := rapid.SampledFrom(append(strings.Split("\t\n\r \"'[]{}:,-?&*!|>#%\\é\u2028\ufeff\x00\x1b", ""), "", "\xff", "<<", "---\n", "!!int "))
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			for range 10 {
				text := []byte(sample)
				for range rapid.IntRange(1, 3).Draw(t, "changes") {
					at := rapid.IntRange(0, len(text)).Draw(t, "at")
					text = slices.Replace(text, at, min(at+rapid.IntRange(0, 5).Draw(t, "cut"), len(text)), []byte(patches.Draw(t, "patch"))...)
				}
				documents, err := parse(string(text))
				for _, document := range documents {
					g.Expect(json.Valid(document.JSON())).To(BeTrue())
				}
				if err == nil {
					continue
				}
				var placed *strictyaml.Error
				g.Expect(errors.As(err, &placed)).To(BeTrue())
				lines := regexp.MustCompile("\r\n|\r|\n").Split(string(text), -1)
				g.Expect(placed.Line).To(BeNumerically("<=", len(lines)))
				g.Expect(placed.Column).To(BeNumerically("<=", utf8.RuneCountInString(lines[placed.Line-1])+1))
				g.Expect(err.Error()).To(HaveSuffix("^"))
			}
		})
	})
})
