package parse_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

func FuzzParser(f *testing.F) {
	f.Add("\n<think>\né\n</think>\n\na " + callF + " b" + callG + "<tool_call>{")
	f.Add("<|python_tag|>" + bareF + "; " + bareF + "\nDone")
	f.Add("[THINK]a[/THINK]" + namedF + listFG)
	f.Fuzz(func(t *testing.T, text string) {
		// A parser takes whole characters, and reads an open call again for each piece.
		if !utf8.ValidString(text) || len(text) > 1000 {
			return
		}
		g := NewWithT(t)
		for _, options := range []parse.Options{hermes, llama3, thinking, after("<think>"), single(hermes), single(llama3), mistral, listing} {
			whole, end := read(options, text)
			divided, dividedEnd := read(options, strings.Split(text, "")...)
			g.Expect(divided).To(Equal(whole))
			g.Expect(dividedEnd).To(Equal(end))
			if end == 0 && len(whole.Calls) == 0 {
				g.Expect(whole).To(Equal(message("", text)))
			}
			for _, call := range whole.Calls {
				g.Expect(call.Name != "" && call.Arguments[0] == '{' && json.Valid([]byte(call.Arguments))).To(BeTrue(), "%v", call)
			}
		}
	})
}
