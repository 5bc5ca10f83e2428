package traffic

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzScan(f *testing.F) {
	f.Add(`{"model":"m","messages":[{"role":"_input"}]}` + "\n" + `{"request":{"messages":[{"role":"user"}],"model":1}}`)
	f.Add("\uFEFF" + `[{"custom_id":"a\n","url":"/chat/completions","body":{"messages":[{"role":"user"}]}}]`)
	f.Add(`{"model":"a","messages":[{"role":"user"}],"model":"b"}`)
	f.Add(`{"a\"":1,"mod\u0065l":"a","messages":[{"role":"user"}]}`)
	f.Add(`{"id":"a\n","question":[[{"role":"user"}]],"function":[{"name":"a.b","parameters":{"properties":{"c":{"type":"dict"}}}}]}`)
	f.Add(`{"prompt":[{"role":"user"}],"stop":["a"]} {"input":"Hi"} {"system":"a","messages":[{"role":"user","content":"b"}]}`)
	f.Add("# a remark\n" + `{"model":"""`)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		err := scan("f", strings.NewReader(text), func(request Request) error {
			g.Expect(request.Label).To(MatchRegexp(`^line [1-9][^\n]*$`))
			var fields map[string]json.RawMessage
			g.Expect(json.Unmarshal(request.Body, &fields)).To(Succeed(), "%s", request.Body)
			g.Expect(fields).To(And(HaveKey("messages"), Not(HaveKey("model"))))
			g.Expect(bytes.ContainsRune(request.Body, '\n')).To(BeFalse())
			return nil
		}, func(error) {})
		if err != nil {
			g.Expect(err).To(MatchError(MatchRegexp(`^f(:[1-9]\d*){1,2}: `)))
		}
	})
}
