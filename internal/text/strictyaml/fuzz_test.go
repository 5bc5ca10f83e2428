package strictyaml_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(`{"a\/": ["\ud83e\udd84", -0, 1E2, true], "<<": {}}`)
	f.Add("- !!int '0x10'\n- !!float ' null'\n- !!bool true\n- !!null ~\n- 010\n- >-\n  a\n")
	f.Add("a: [b, 'c\n\td: e")
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		documents, err := parse(text)
		if err != nil {
			placed, ok := errors.AsType[*strictyaml.Error](err)
			g.Expect(ok).To(BeTrue(), "%v has no place", err)
			g.Expect(min(placed.Line, placed.Column)).To(BeNumerically(">", 0))
			g.Expect(err.Error()).To(HaveSuffix("^"))
			return
		}
		for _, document := range documents {
			expectTrueKinds(g, document)
		}
		var want any
		if utf8.ValidString(text) && json.Unmarshal([]byte(text), &want) == nil && want != nil {
			g.Expect(asJSON(text)).To(MatchJSON(text))
		}
	})
}

// expectTrueKinds checks that each node's JSON is of the node's kind.
func expectTrueKinds(g Gomega, node *strictyaml.Node) {
	openers := map[strictyaml.Kind]string{
		strictyaml.Null: "n", strictyaml.Bool: "tf", strictyaml.Number: "-0123456789", strictyaml.Text: `"`, strictyaml.List: "[", strictyaml.Mapping: "{",
	}
	spelled := node.JSON()
	g.Expect(json.Valid(spelled) && strings.Contains(openers[node.Kind], string(spelled[:1]))).To(BeTrue(), "%q is not %s", spelled, node.Kind)
	for _, item := range node.Items {
		expectTrueKinds(g, item)
	}
	for _, pair := range node.Pairs {
		expectTrueKinds(g, pair.Value)
	}
}
