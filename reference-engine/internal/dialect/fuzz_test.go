package dialect_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// FuzzDialect checks that any text reads alike however it is divided, and that a call has a name and an object.
func FuzzDialect(f *testing.F) {
	RegisterTestingT(f)
	random := rand.New(rand.NewPCG(5, 6))
	for choice, d := range dialect.All {
		for _, name := range []string{"get_all", "tree", "open"} {
			tools := []dialect.Tool{{Name: name, Arguments: must(new(schema.Compiler).Arguments(schemas[name]))}}
			f.Add(uint8(choice), d.Think.Open+"So"+d.Think.Close+draw(d.Grammar(tools, false), random))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		// A parser takes whole characters, and reads an open call again for each piece.
		if !utf8.ValidString(text) || len(text) > 1000 {
			return
		}
		RegisterTestingT(t)
		for _, call := range read(dialect.All[int(choice)%len(dialect.All)], schemas, text).Calls {
			Expect(call.Name != "" && json.Valid([]byte(call.Arguments)) && call.Arguments[0] == '{').To(BeTrue(), "%v", call)
		}
	})
}
