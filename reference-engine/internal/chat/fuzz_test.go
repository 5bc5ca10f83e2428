package chat

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"messages":[{"role":"user","content":[{"type":"text","text":"a"}]},{"role":"assistant","content":null}],"continue_final_message":true}`))
	f.Add([]byte(`{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"f","arguments":"{}"}}]},{"role":"tool","content":"a"}],` +
		`"tools":[{"function":{"name":"f"}}],"reasoning_effort":"none","chat_template_kwargs":{"a":1}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		request, err := parseRequest(body, habits{})
		if err != nil {
			return
		}
		g := NewWithT(t)
		messages := request.variables["messages"].(*pyjinja.List).Items
		g.Expect(messages).NotTo(BeEmpty())
		for _, message := range messages {
			g.Expect(is[string](field(message, "role")) && is[string](field(message, "content"))).To(BeTrue(), "%v", message)
		}
	})
}
