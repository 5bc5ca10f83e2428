package replies_test

import (
	"encoding/json"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
)

// FuzzCutJSON checks that no start of a value that fits its schema is faulted.
func FuzzCutJSON(f *testing.F) {
	const schema = `{"type":"object","additionalProperties":false,"required":["n"],"properties":{
		"n":{"type":"number","minimum":10},"s":{"enum":["é\"",null,true]},
		"l":{"type":"array","minItems":2,"maxItems":3,"uniqueItems":true,"items":{"anyOf":[{"type":"integer"},{"$ref":"#"}]}},
		"m":{"type":"array","items":{"type":"integer","minimum":10}}}}`
	f.Add(`{"s": "\u00e9\"", "l": [12, 1, {"n": 1.5e1}], "m": [10, 1e2], "n": 100}`)
	f.Add(`{"n":10,"s":true} `)
	schemas := replies.Schemas{}
	f.Fuzz(func(t *testing.T, text string) {
		whole := replies.ReadCutJSON(text)
		if len(text) > 200 || !json.Valid([]byte(text)) || schemas.Mismatch(schema, text) != "" || repeatsKey(gjson.Parse(text)) {
			return
		}
		g := NewWithT(t)
		for end := range len(text) + 1 {
			cut := replies.ReadCutJSON(text[:end])
			g.Expect(schemas.MismatchSoFar(schema, cut)).To(BeEmpty(), "%q", text[:end])
			g.Expect(slices.Equal(cut.Keys, whole.Keys[:len(cut.Keys)])).To(BeTrue(), "%q", text[:end])
		}
	})
}

// repeatsKey reports whether a later member may mend an earlier one.
func repeatsKey(value gjson.Result) bool {
	seen := map[string]bool{}
	for key, child := range jsontree.Children(value) {
		if seen[key] || repeatsKey(child) {
			return true
		}
		seen[key] = true
	}
	return false
}
