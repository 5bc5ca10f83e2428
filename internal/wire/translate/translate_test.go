package translate_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/translate"
)

func TestTranslate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "translate")
}

type translator = func([]byte) ([]byte, []string)

const (
	schema = `{"type":"object","properties":{"z":{"maximum":1.0},"a":{}}}`
	chat   = `{"model":"m","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":[{"type":"text","text":"a<b"}]},` +
		`{"role":"assistant","content":[{"type":"text","text":"Wait."}],"reasoning_content":"Hm.","tool_calls":[` +
		`{"id":"c1","type":"function","function":{"name":"f","arguments":"{\"z\": 1.0}"}},{"id":"c2","type":"function","function":{"name":"f","arguments":"{}"}}]},` +
		`{"role":"tool","tool_call_id":"c1","content":"one"},{"role":"tool","tool_call_id":"c2","content":[{"type":"text","text":"two"}]},` +
		`{"role":"user","content":[{"type":"text","text":"So?"}]},{"role":"assistant","content":"So."},{"role":"user","content":"Thanks."}],` +
		`"tools":[{"type":"function","function":{"name":"f","description":"Does.","parameters":` + schema + `}}],` +
		`"tool_choice":{"type":"function","function":{"name":"f"}},"parallel_tool_calls":false,"max_tokens":20,"temperature":0,"reasoning_effort":"low",` +
		`"response_format":{"type":"json_schema","json_schema":{"name":"reply","schema":` + schema + `}},"stream":true}`
	responses = `{"model":"m","instructions":"Be brief.","input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"a<b"}]},` +
		`{"type":"reasoning","id":"rs_1","summary":[],"content":[{"type":"reasoning_text","text":"Hm."}]},` +
		`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Wait.","annotations":[]}],"id":"msg_1","status":"completed"},` +
		`{"type":"function_call","call_id":"c1","name":"f","arguments":"{\"z\": 1.0}"},{"type":"function_call","call_id":"c2","name":"f","arguments":"{}"},` +
		`{"type":"function_call_output","call_id":"c1","output":"one"},{"type":"function_call_output","call_id":"c2","output":[{"type":"input_text","text":"two"}]},` +
		`{"type":"message","role":"user","content":[{"type":"input_text","text":"So?"}]},{"type":"message","role":"assistant","content":"So."},` +
		`{"type":"message","role":"user","content":"Thanks."}],` +
		`"tools":[{"type":"function","name":"f","description":"Does.","parameters":` + schema + `,"strict":false}],` +
		`"tool_choice":{"type":"function","name":"f"},"parallel_tool_calls":false,"max_output_tokens":20,"temperature":0,"reasoning":{"effort":"low"},` +
		`"text":{"format":{"type":"json_schema","name":"reply","schema":` + schema + `}},"stream":true,"store":false}`
	messages = `{"model":"m","system":"Be brief.","messages":[{"role":"user","content":[{"type":"text","text":"a<b"}]},` +
		`{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":""},{"type":"text","text":"Wait."},` +
		`{"type":"tool_use","id":"c1","name":"f","input":{"z": 1.0}},{"type":"tool_use","id":"c2","name":"f","input":{}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"one"},` +
		`{"type":"tool_result","tool_use_id":"c2","content":[{"type":"text","text":"two"}]},{"type":"text","text":"So?"}]},` +
		`{"role":"assistant","content":"So."},{"role":"user","content":"Thanks."}],` +
		`"tools":[{"name":"f","description":"Does.","input_schema":` + schema + `}],` +
		`"tool_choice":{"type":"tool","name":"f","disable_parallel_tool_use":true},"max_tokens":20,"temperature":0,"thinking":{"type":"adaptive"},` +
		`"output_config":{"effort":"low","format":{"type":"json_schema","schema":` + schema + `}},"stream":true}`
)

var _ = DescribeTable("translates to the byte", func(f translator, from, to string) {
	body, lost := f([]byte(from))
	Expect(string(body)).To(Equal(to))
	Expect(lost).To(BeEmpty())
},
	Entry("a conversation to Responses", translate.ToResponses, chat, responses),
	Entry("a conversation from Responses", translate.FromResponses, responses, chat),
	Entry("a conversation to Messages", translate.ToMessages, chat, messages),
	Entry("a conversation from Messages", translate.FromMessages, messages, chat),
	Entry("an input that is a string", translate.FromResponses, `{"input":"Hi","store":true}`, `{"messages":[{"role":"user","content":"Hi"}]}`),
	Entry("fields that ask for nothing", translate.ToMessages,
		`{"max_tokens":1,"temperature":0,"seed":3,"n":1,"min_p":0,"top_k":-1,"stream_options":{},"stop":"x"}`, `{"max_tokens":1,"temperature":0,"min_p":0,"top_k":-1,"stop_sequences":["x"]}`),
	Entry("a turn as the server wrote it", translate.ToResponses,
		`{"messages":[{"role":"assistant","content":"a","as_received":[{"id":"x"},{"id":"y"}]}]}`, `{"input":[{"id":"x"},{"id":"y"}],"store":false}`),
	Entry("only what follows a stored response", translate.ToResponses,
		`{"messages":[{"role":"system","content":"s"},{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}],"previous_response_id":"r"}`,
		`{"instructions":"s","input":[{"type":"message","role":"user","content":"c"}],"previous_response_id":"r","store":false}`),
)

var _ = DescribeTable("names what it leaves out", func(f translator, from string, want ...string) {
	_, lost := f([]byte(from))
	Expect(lost).To(Equal(want))
},
	Entry(nil, translate.ToResponses, `{"n":2,"stop":["x"],"seed":1,"top_k":5,"ignore_eos":true}`, "n", "stop", "seed", "top_k", "ignore_eos"),
	Entry(nil, translate.ToResponses, `{"messages":[{"role":"user","name":"Al","content":[{"type":"image_url"}]}]}`, "a message's name", `content of type "image_url"`),
	Entry(nil, translate.ToMessages, `{"logprobs":true,"temperature":1.5}`, "logprobs", "a temperature above 1", "a request without max_tokens"),
	Entry(nil, translate.ToMessages, `{"max_tokens":1,"messages":[{"role":"developer","content":"a"},{"role":"system","content":"a"},{"role":"assistant","content":"a"}]}`,
		`the role "developer"`, "a system message after the first message", "an assistant message at the end"),
	Entry(nil, translate.FromResponses, `{"previous_response_id":"r","tools":[{"type":"web_search"}],"input":[{"type":"item_reference"}]}`,
		"previous_response_id", `a tool of type "web_search"`, `an item of type "item_reference"`),
	Entry(nil, translate.FromMessages, `{"messages":[{"role":"user","content":[{"type":"image"}]}]}`, `content of type "image"`),
	Entry(nil, translate.FromMessages, `[]`, "a body that is not a JSON object"),
	Entry(nil, translate.FromResponses, `{}`, "a request without input"),
)

func FuzzTranslate(f *testing.F) {
	for _, seed := range []string{chat, responses, messages, `{"messages":[1,{"role":"assistant","tool_calls":[{"function":{}}]}],"input":[{"type":"function_call"}],"tools":3}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, translator := range []translator{translate.ToResponses, translate.ToMessages, translate.FromResponses, translate.FromMessages} {
			if out, _ := translator(body); !json.Valid(out) {
				t.Fatalf("not JSON: %s", out)
			}
		}
	})
}
