package server_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

type recorder struct{ *httptest.ResponseRecorder }

func (recorder) SetWriteDeadline(time.Time) error { return nil }

// FuzzRequest checks that any body gets a sound reply or a 400.
func FuzzRequest(f *testing.F) {
	routes := []string{chatRoute, textRoute, scoreRoute, "/inferdiff/tokenize", "/inferdiff/render", responsesRoute, messagesRoute, countRoute}
	const hi = `{"messages":[{"role":"user","content":"Hi"}],"seed":1,`
	f.Add(uint8(0), hi+`"stream":true,"stream_options":{"include_usage":true},"n":2,"stop":["ld"],"logprobs":true,"top_logprobs":2,"max_tokens":3}`)
	f.Add(uint8(0), hi+`"tools":[{"function":{"name":"f","parameters":{}}}],"tool_choice":"required","response_format":{"type":"json_object"}}`)
	f.Add(uint8(1), `{"prompt":[1,2],"seed":1,"echo":true,"logprobs":1,"logit_bias":{"1":-1},"temperature":1e-9,"top_p":0.5,"top_k":3,"min_p":0.1,"repeat_penalty":2}`)
	f.Add(uint8(2), `{"prompt":[1],"tokens":[2,3],"top":1,"watch":[[4],null],"control":"int8","kv":"f16","temperature":0.5,"window":2}`)
	f.Add(uint8(3), `{"text":"<s>é","add_special":true}`)
	f.Add(uint8(4), hi+`"reasoning_effort":"low"}`)
	f.Add(uint8(5), `{"input":[{"role":"user","content":[{"type":"input_text","text":"Hi"}]},{"type":"function_call","call_id":"1","name":"f","arguments":"{}"}],"tools":[{"type":"custom","name":"f"}],"stream":true,"seed":1}`)
	f.Add(uint8(6), hi+`"max_tokens":3,"system":"S","thinking":{"type":"enabled"},"tools":[{"name":"f","input_schema":{}}],"tool_choice":{"type":"any"}}`)
	f.Add(uint8(5), `{"instructions":"I","input":[{"type":"reasoning","summary":[{"type":"summary_text","text":"r"}],"encrypted_content":"aW5mZXJkaWZmOnI="},`+
		`{"type":"custom_tool_call","call_id":"1","namespace":"n","name":"f","input":"x"},{"type":"custom_tool_call_output","call_id":"1","output":"y"}],`+
		`"tools":[{"type":"namespace","name":"n","tools":[{"type":"custom","name":"f","format":{"definition":"d"}}]}],"include":["reasoning.encrypted_content"],"seed":1}`)
	f.Add(uint8(5), `{"input":"Hi","text":{"format":{"type":"json_schema","schema":{}}},"reasoning":{"effort":"low"},"max_output_tokens":2,"metadata":{"a":"b"},"store":false,"seed":1}`)
	f.Add(uint8(6), `{"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"r"},{"type":"tool_use","id":"1","name":"f","input":{}}]},`+
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"y"}]},{"type":"text","text":"z"}]},{"role":"assistant","content":"A"}],`+
		`"max_tokens":9,"stop_sequences":["ld"],"thinking":{"type":"adaptive"},"chat_template_kwargs":{"a":1},"stream":true,"seed":1}`)
	f.Add(uint8(7), hi+`"system":[{"type":"text","text":"S"}],"output_config":{"effort":"low","format":{"type":"json_schema","schema":{}}}}`)
	handler := server.New(server.Config{
		Info:      server.Info{VocabSize: vocabSize, ContextLength: contextLength},
		Tokenizer: toyTokenizer{},
		Template:  toyTemplate{abilities: chat.Abilities{Format: parse.Format{Dialect: dialect.Hermes, Calls: true, Reasoning: true}, ShowsTools: true}},
		Scheduler: scheduler.New(&script{reply: encode("Hello world<end>"), contextLength: contextLength}, 4),
	})
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		g, w := NewWithT(t), recorder{httptest.NewRecorder()}
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, routes[int(route)%len(routes)], strings.NewReader(body)))
		reply := w.Body.String()
		g.Expect(w.Code).To(BeElementOf(http.StatusOK, http.StatusBadRequest), "%s", reply)
		values := []string{reply}
		if strings.HasPrefix(reply, "event: ") {
			values = strings.Split(strings.TrimSpace(namedEvent.ReplaceAllString(reply, "$2\n")), "\n")
		} else if w.Header().Get("Content-Type") == "text/event-stream" {
			g.Expect(reply).To(MatchRegexp(`^(data: [^\r\n]+\n\n)+data: \[DONE\]\n\n$`))
			values = strings.Split(strings.TrimSuffix(reply, "data: [DONE]\n\n"), "\n\ndata: ")
			values[0] = strings.TrimPrefix(values[0], "data: ")
		}
		for _, value := range values {
			g.Expect(utf8.ValidString(value) && json.Valid([]byte(value))).To(BeTrue(), "%q", value)
			g.Expect(gjson.Get(value, "error.message").Exists()).To(Equal(w.Code != http.StatusOK), "%s", value)
		}
	})
}
