package server_test

import (
	"context"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

const (
	responsesRoute = "/v1/responses"
	messagesRoute  = "/v1/messages"
	countRoute     = "/v1/messages/count_tokens"

	busyTurn = "<think>Hm</think>Hello" + callF + "<end>"
)

// translated returns a greedy request for "Hi" that offers the tool f, changed by each of the overrides.
func translated(route string, overrides ...object) object {
	body := object{"input": "Hi", "tools": []object{{"type": "function", "name": "f"}}}
	if route != responsesRoute {
		body = object{"max_tokens": 150, "messages": []object{{"role": "user", "content": "Hi"}}, "tools": []object{{"name": "f"}}}
	}
	for _, override := range append([]object{{"temperature": 0}}, overrides...) {
		maps.Copy(body, override)
	}
	return body
}

// asChat returns the chat request that a request becomes.
func asChat(route, body string) gjson.Result {
	GinkgoHelper()
	var chat []byte
	watch := func(config *server.Config) { config.Revise = func(plan *server.Plan) { chat = plan.Chat } }
	saying("<end>", able(dialect.Hermes), watch).post(route, body)
	return gjson.ParseBytes(chat)
}

var namedEvent = regexp.MustCompile(`event: (\S+)\ndata: ([^\n]+)\n\n`)

// namedEvents streams a request, and returns its events and their names, with each run of one name given once.
func (t toy) namedEvents(route string, overrides ...object) (events gjson.Result, names []string) {
	GinkgoHelper()
	r := t.post(route, translated(route, append(overrides, object{"stream": true})...))
	Expect(r.header.Get("Content-Type")).To(Equal("text/event-stream"))
	Expect(namedEvent.ReplaceAllString(r.body, "")).To(BeEmpty())
	var data []string
	for _, match := range namedEvent.FindAllStringSubmatch(r.body, -1) {
		Expect(gjson.Get(match[2], "type").Str).To(Equal(match[1]))
		names, data = append(names, strings.TrimPrefix(match[1], "response.")), append(data, match[2])
	}
	return gjson.Parse("[" + strings.Join(data, ",") + "]"), slices.Compact(names)
}

func concatenated(list gjson.Result) (text string) {
	for _, piece := range list.Array() {
		text += piece.Str
	}
	return text
}

var _ = Describe("A translated route", func() {
	DescribeTable("names the field that it refuses", func(route, fields, message string) {
		body := translated(route, gjson.Parse(fields).Value().(object))
		r := saying("<end>", able(dialect.Hermes)).send(http.MethodPost, route, body)
		Expect(r.status).To(Equal(http.StatusBadRequest))
		Expect(r.get("error.message").Str).To(HavePrefix(message))
		Expect(r.get("error.type").Str).To(Equal("invalid_request_error"))
		if route == responsesRoute {
			Expect(message).To(ContainSubstring(r.get("error.param").Str))
		} else {
			Expect(r.get("type").Str).To(Equal("error"))
		}
	}, EntryDescription("%s %s"),
		Entry(nil, responsesRoute, `{"input":null}`, "input must be a string or a list"),
		Entry(nil, responsesRoute, `{"input":[{"role":"user","content":[{"type":"input_image"}]}]}`, "input[0].content[0].type must be"),
		Entry(nil, responsesRoute, `{"input":[{"type":"function_call","call_id":"c","name":"f","arguments":"{"}]}`, "input[0].arguments must be a JSON object"),
		Entry(nil, responsesRoute, `{"input":[{"type":"item_reference","id":"msg_1"}]}`, "input[0].id must be the id of an item"),
		Entry(nil, responsesRoute, `{"tools":[{"type":"web_search"}]}`, "tools[0].type must be"),
		Entry(nil, responsesRoute, `{"tool_choice":{"type":"function","name":"g"}}`, "tool_choice.name must be the name of one"),
		Entry(nil, responsesRoute, `{"max_output_tokens":0}`, "max_output_tokens must be an integer"),
		Entry(nil, responsesRoute, `{"reasoning":{"effort":"vast"}}`, "reasoning.effort must be one of"),
		Entry(nil, responsesRoute, `{"text":{"format":{"type":"json_schema"}}}`, "text.format.schema must be a JSON Schema"),
		Entry(nil, responsesRoute, `{"previous_response_id":"resp_1"}`, "previous_response_id: no response"),
		Entry(nil, responsesRoute, `{"background":true}`, "the engine does not support background"),
		Entry(nil, messagesRoute, `{"max_tokens":null}`, "max_tokens must be an integer"),
		Entry(nil, messagesRoute, `{"messages":[]}`, "messages must be a list of at least one"),
		Entry(nil, messagesRoute, `{"messages":[{"role":"user","content":[{"type":"image"}]}]}`, "messages[0].content[0].type must be"),
		Entry(nil, messagesRoute, `{"stop_sequences":[""]}`, "stop_sequences must be made of strings"),
		Entry(nil, messagesRoute, `{"n":2}`, "the engine does not support n"),
		Entry(nil, countRoute, `{"system":7}`, "system must be a string or a list"),
	)

	DescribeTable("ends a stream with its own event after a failure, and has a status before any", func(route, last, message string) {
		toy, failAt := saying("Hello world<end>", able(dialect.Hermes)), 2
		toy.tamper = func(_ context.Context, said int, logits []float32) {
			if said == failAt {
				logits[0] = float32(math.NaN())
			}
		}
		events, names := toy.namedEvents(route)
		Expect(names[len(names)-1]).To(Equal(last))
		Expect(events.Get("@reverse.0." + message).Str).To(ContainSubstring("non-finite"))
		failAt = 0
		Expect(toy.send(http.MethodPost, route, translated(route, object{"stream": true})).status).To(Equal(http.StatusInternalServerError))
	}, EntryDescription("%[1]s"), Entry(nil, responsesRoute, "failed", "response.error.message"), Entry(nil, messagesRoute, "error", "error.message"))
})
