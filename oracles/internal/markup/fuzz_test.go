package markup

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
)

// FuzzCall checks that a call lies within its text, and that prose before it only moves it.
func FuzzCall(f *testing.F) {
	for _, tags := range history.WellKnown.Calls {
		f.Add(strings.ReplaceAll(tags.Example, "NAME", "f"), false)
		f.Add(tags.Open+`{"name":`+tags.Close+tags.Open[:len(tags.Open)-1], true)
	}
	const prose, tools = "Well.\n", `[{"type":"function","function":{"name":"f"}}]`
	f.Fuzz(func(t *testing.T, text string, cut bool) {
		g, call, moved := NewWithT(t), findCall(nil, text, cut), findCall(nil, prose+text, cut)
		g.Expect(0 <= call.Start && call.Start <= call.end() && call.end() <= len(text)).To(BeTrue(), "from %d to %d", call.Start, call.end())
		g.Expect([]any{moved.Start - len(prose), moved.end() - len(prose), moved.Open, moved.Misshapen(), moved.hasBody(tools)}).
			To(Equal([]any{call.Start, call.end(), call.Open, call.Misshapen(), call.hasBody(tools)}))
	})
}
