package history_test

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
)

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"model":"m","messages":[{"role":"user","content":[{"text":"a"}],"tool_calls":[]}],"stream":true,"n":2,"max_tokens":3}`))
	f.Add([]byte(`{ "tool_choice": {"function":{"name":"f"}}, "tools": [1], "top_k": 1, "stop": [], "logprobs" : true }`))
	f.Add([]byte(`{"max_tokens":-1,"max_completion_tokens":-1}`))
	f.Add([]byte(`{"stream":true,"n":1,"stream":true}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		g := NewWithT(t)
		request, essentials := history.ReadRequest(body), history.Essentials(body)
		g.Expect(request.Choices).To(BeNumerically(">", 0))
		g.Expect(request.Cap).To(BeNumerically(">=", 0))

		var before, after map[string]json.RawMessage
		if !utf8.Valid(body) || json.Unmarshal(body, &before) != nil || before == nil {
			return
		}
		g.Expect(json.Unmarshal(essentials, &after)).To(Succeed(), "%s", essentials)
		g.Expect(after).NotTo(Or(HaveKey("model"), HaveKey("stream"), HaveKey("logprobs")))
		request.Stream = false
		g.Expect(history.ReadRequest(essentials)).To(Equal(request))
	})
}
