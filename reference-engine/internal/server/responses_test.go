package server_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

var _ = Describe("The Responses API", func() {
	It("turns a coding agent's request into chat", func() {
		chat := asChat(responsesRoute, `{"model":"m","instructions":"Be brief.","store":false,"seed":7,"max_output_tokens":9,
			"include":["reasoning.encrypted_content"],"prompt_cache_key":"k","reasoning":{"effort":"low","summary":"auto"},
			"text":{"verbosity":"low"},"tool_choice":"auto","parallel_tool_calls":false,
			"tools":[{"type":"function","strict":false,"parameters":{"b":1,"a":2},"description":"D","name":"f"},
				{"type":"custom","name":"patch","description":"P","format":{"type":"grammar","syntax":"lark","definition":"start: x"}},
				{"type":"namespace","name":"files","description":"","tools":[{"type":"function","name":"read"}]}],
			"input":[{"type":"message","role":"developer","content":[{"type":"input_text","text":"a"},{"type":"input_text","text":"b"}]},
				{"role":"user","content":"Hi"},
				{"type":"reasoning","summary":[],"content":[{"type":"reasoning_text","text":"Hm"}],"encrypted_content":null},
				{"type":"message","role":"assistant","content":[{"type":"output_text","text":"So"}]},
				{"type":"function_call","call_id":"1","namespace":"files","name":"read","arguments":"{}"},
				{"type":"custom_tool_call","call_id":"2","name":"patch","input":"x\n"},
				{"type":"function_call_output","call_id":"1","output":[{"type":"input_text","text":"one"}]},
				{"type":"custom_tool_call_output","call_id":"2","output":"two"},
				{"role":"assistant","content":"A"},{"role":"assistant","content":"B"}]}`)
		Expect(chat.Get("messages").Raw).To(MatchJSON(`[{"role":"system","content":"Be brief."},
			{"role":"developer","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]},{"role":"user","content":"Hi"},
			{"role":"assistant","content":"So","reasoning_content":"Hm","tool_calls":[
				{"id":"1","type":"function","function":{"name":"files__read","arguments":"{}"}},
				{"id":"2","type":"function","function":{"name":"patch","arguments":"{\"input\": \"x\\n\"}"}}]},
			{"role":"tool","tool_call_id":"1","content":"one"},{"role":"tool","tool_call_id":"2","content":"two"},
			{"role":"assistant","content":"A"},{"role":"assistant","content":"B"}]`))
		Expect(chat.Get("tools.0").Raw).To(Equal(`{"type":"function","function":{"name":"f","description":"D","parameters":{"b":1,"a":2}}}`))
		Expect(chat.Get("tools.#.function.name").Raw).To(Equal(`["f","patch","files__read"]`))
		Expect(chat.Get("tools.1.function.description").Str).To(HaveSuffix("start: x"))
		Expect(chat.Get("[seed,max_tokens,reasoning_effort,parallel_tool_calls]").Raw).To(Equal(`[7,9,"low",false]`))
	})

	It("streams items that add up to the response, which says what chat does", func() {
		toy := saying(busyTurn, able(dialect.Hermes))
		events, names := toy.namedEvents(responsesRoute)
		Expect(names).To(Equal(strings.Fields(`created in_progress
			output_item.added content_part.added reasoning_text.delta reasoning_text.done content_part.done output_item.done
			output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done
			output_item.added function_call_arguments.delta function_call_arguments.done output_item.done completed`)))
		final := events.Get("@reverse.0.response")
		for i, event := range events.Array() {
			Expect(event.Get("sequence_number").Int()).To(BeEquivalentTo(i))
			if id := event.Get("item_id"); id.Exists() {
				Expect(id.Str).To(Equal(final.Get("output." + event.Get("output_index").Raw + ".id").Str))
			}
		}
		Expect(events.Get(`#(type=="response.output_item.done")#.item`).Raw).To(MatchJSON(final.Get("output").Raw))
		Expect(concatenated(events.Get("#.delta"))).To(Equal("HmHello" + parsedF[1]))

		chat := toy.complete(chatRoute, withTools)
		for _, response := range []gjson.Result{final, toy.post(responsesRoute, translated(responsesRoute)).get("@this")} {
			Expect(response.Get("[status,output.0.content.0.text,output.1.content.0.text,output.2.name,output.2.arguments]").Value()).
				To(HaveExactElements("completed", chat.Reasoning, chat.Text, parsedF[0], parsedF[1]))
			Expect(response.Get("usage.[input_tokens,output_tokens,output_tokens_details.reasoning_tokens]").Raw).
				To(MatchJSON(toJSON([]int64{chat.PromptTokens, chat.CompletionTokens, chat.ReasoningTokens})))
		}
	})

	It("is incomplete at max_output_tokens", func() {
		events, _ := saying("Hello world<end>", able(dialect.Hermes)).namedEvents(responsesRoute, object{"max_output_tokens": 1})
		Expect(events.Get("@reverse.0.[type,response.status,response.incomplete_details.reason,response.output.0.status]").Value()).
			To(HaveExactElements("response.incomplete", "incomplete", "max_output_tokens", "incomplete"))
	})

	It("gives back a custom tool's input, and its namespace", func() {
		tools := object{"tools": []object{{"type": "namespace", "name": "n", "tools": []object{{"type": "custom", "name": "p"}}}}}
		r := saying(`<tool_call>{"name":"n__p","arguments":{"input":"a\nb"}}</tool_call><end>`, able(dialect.Hermes)).post(responsesRoute, translated(responsesRoute, tools))
		Expect(r.get("output.0.[type,namespace,name,input]").Value()).To(HaveExactElements("custom_tool_call", "n", "p", "a\nb"))
	})

	Describe("with a stored response", func() {
		var (
			engine toy
			chat   []byte
		)
		respond := func(fields object) response { return engine.post(responsesRoute, translated(responsesRoute, fields)) }
		status := func(method string, r response) int {
			return engine.send(method, responsesRoute+"/"+r.get("id").Str, "").status
		}
		BeforeEach(func() {
			engine = saying("<think>Hm</think>Hello<end>", able(dialect.Hermes), func(config *server.Config) {
				config.Revise = func(plan *server.Plan) { chat = plan.Chat }
			})
		})

		It("goes on from it, without its instructions", func() {
			first := respond(object{"instructions": "Old"})
			second := respond(object{"previous_response_id": first.get("id").Str, "input": "And?"})
			Expect(engine.post(responsesRoute, translated(responsesRoute)).get("id").Str).NotTo(Equal(first.get("id").Str))
			Expect(engine.send(http.MethodGet, responsesRoute+"/"+first.get("id").Str, "").body).To(MatchJSON(first.body))
			Expect([]int{status(http.MethodDelete, first), status(http.MethodGet, first)}).To(Equal([]int{200, 404}))
			respond(object{"previous_response_id": second.get("id").Str, "instructions": "New", "input": "So?"})
			Expect(gjson.GetBytes(chat, "messages.#.content").Value()).To(HaveExactElements("New", "Hi", "Hello", "And?", "Hello", "So?"))
		})

		It("takes back reasoning by reference, or sealed", func() {
			thought := respond(object{"include": []string{"reasoning.encrypted_content"}}).get("output.0")
			for _, item := range []object{
				{"type": "item_reference", "id": thought.Get("id").Str},
				{"type": "reasoning", "summary": []object{}, "encrypted_content": thought.Get("encrypted_content").Str},
			} {
				respond(object{"input": []object{{"role": "user", "content": "Hi"}, item}})
				Expect(gjson.GetBytes(chat, "messages.1.reasoning_content").Str).To(Equal("Hm"))
			}
		})

		It("forgets the oldest, and never keeps one that says not to", func() {
			Expect(status(http.MethodGet, respond(object{"store": false}))).To(Equal(http.StatusNotFound))
			oldest, newest := respond(nil), response{}
			for range 1024 {
				newest = respond(object{"max_output_tokens": 1})
			}
			Expect([]int{status(http.MethodGet, oldest), status(http.MethodGet, newest)}).To(Equal([]int{404, 200}))
		})
	})
})
