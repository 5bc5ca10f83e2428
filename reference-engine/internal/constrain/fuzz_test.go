package constrain_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// FuzzForcedCall checks that, whatever a model picks, the parser reads a forced call as that call.
func FuzzForcedCall(f *testing.F) {
	words := newVocabulary(20, `"`, "a", "é", `\`, "}", ",", "</tool_call>")
	f.Add("f", `{"properties":{"a":{"maxLength":2}},"required":["a"]}`, []byte{1, 2, 3}, uint8(0))
	f.Add(`é"`, `{"oneOf":[{"additionalProperties":{"type":"integer"}}],"pattern":"a"}`, []byte{}, uint8(1))
	for choice := range dialect.All {
		f.Add("f", `{"properties":{"a":{"enum":[1,"a"]}},"required":["a"]}`, []byte{}, uint8(choice))
	}
	f.Fuzz(func(t *testing.T, name, parameters string, picks []byte, choice uint8) {
		if name == "" || !utf8.ValidString(name) || !utf8.ValidString(parameters) || !json.Valid([]byte(parameters)) {
			return
		}
		arguments, err := new(schema.Compiler).Arguments(parameters)
		if err != nil {
			return
		}
		g := NewWithT(t)
		d := dialect.All[int(choice)%len(dialect.All)]
		// A dialect without quotes cannot write every name.
		if strings.ContainsAny(name, " \t\r\n<>[]{}\"") && d != dialect.Hermes && d != dialect.Llama3 {
			return
		}
		markup := parse.Options{Format: parse.Format{Dialect: d, Calls: true}}
		guide := words.guide(constrain.Rules{Calls: constrain.OneCall, Tools: []dialect.Tool{{Name: name, Arguments: arguments}}}, markup)
		text := ""
		for step := range 150 {
			allowed := words.allowed(guide, hidden)
			g.Expect(guide.Err()).To(Succeed(), "%q is a dead end", text)
			if slices.Contains(allowed, stop) {
				parser := parse.New(markup)
				reply := parser.Add(text)
				reply.Append(parser.End())
				g.Expect(reply).To(And(HaveField("Content", ""), HaveField("Calls", ConsistOf(HaveField("Name", name)))), "%q", text)
				return
			}
			// Once the picks run out, it closes what it can.
			id := allowed[len(allowed)-1]
			if step < len(picks) {
				id = allowed[int(picks[step])%len(allowed)]
			} else if i := slices.IndexFunc([]byte(`}]"`), func(b byte) bool { return slices.Contains(allowed, words.id(string(b))) }); i >= 0 {
				id = words.id(`}]"`[i : i+1])
			}
			guide.Add(id)
			text += words[id]
		}
	})
}
