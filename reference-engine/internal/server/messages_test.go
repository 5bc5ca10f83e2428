package server_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
)

var _ = Describe("The Messages API", func() {
	It("turns a coding agent's request into chat", func() {
		chat := asChat(messagesRoute+"?beta=true", `{"model":"m","max_tokens":32000,"metadata":{"user_id":"u"},
			"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},"stop_sequences":["X"],
			"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]},
			"system":[{"type":"text","text":"a"},{"type":"text","text":"b","cache_control":{"type":"ephemeral"}}],
			"tools":[{"input_schema":{"type":"object"},"name":"f","description":"D"}],"tool_choice":{"type":"auto","disable_parallel_tool_use":true},
			"messages":[{"role":"user","content":"Hi"},{"role":"system","content":"Note"},
				{"role":"assistant","content":[{"type":"thinking","thinking":"Hm","signature":"?"},{"type":"text","text":"So"},
					{"type":"tool_use","id":"1","name":"f","input":{"b":1,"a":2}},{"type":"tool_use","id":"2","name":"f","input":{}}]},
				{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"one"}]},
					{"type":"tool_result","tool_use_id":"2","is_error":true},{"type":"text","text":"Go on"}]}]}`)
		Expect(chat.Get("messages").Raw).To(MatchJSON(`[{"role":"system","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]},
			{"role":"user","content":"Hi"},{"role":"system","content":"Note"},
			{"role":"assistant","content":"So","reasoning_content":"Hm","tool_calls":[
				{"id":"1","type":"function","function":{"name":"f","arguments":"{\"b\":1,\"a\":2}"}},
				{"id":"2","type":"function","function":{"name":"f","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"1","content":"one"},{"role":"tool","tool_call_id":"2","content":""},{"role":"user","content":"Go on"}]`))
		Expect(chat.Get("[tools,tool_choice,parallel_tool_calls,stop,reasoning_effort,chat_template_kwargs]").Raw).To(Equal(
			`[[{"type":"function","function":{"name":"f","description":"D","parameters":{"type":"object"}}}],"auto",false,["X"],"high",{"enable_thinking":true}]`))
	})

	It("continues an assistant's last message, and turns thinking off", func() {
		chat := asChat(messagesRoute, `{"max_tokens":1,"thinking":{"type":"disabled"},"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":"A"}]}`)
		Expect(chat.Get("[continue_final_message,reasoning_effort]").Raw).To(Equal(`[true,"none"]`))
	})

	It("streams blocks that add up to the message, which says what chat does", func() {
		toy := saying(busyTurn, able(dialect.Hermes))
		chat, whole := toy.complete(chatRoute, withTools), toy.post(messagesRoute, translated(messagesRoute))
		Expect(whole.get("[stop_reason,content.0.thinking,content.1.text,content.2.name,content.2.input.a]").Value()).
			To(HaveExactElements("tool_use", chat.Reasoning, chat.Text, "f", " 007"))
		usage := whole.get("usage")
		Expect(usage.Get("cache_read_input_tokens").Int()).To(And(BeNumerically(">", 0), Equal(chat.PromptTokens-usage.Get("input_tokens").Int())))
		Expect(usage.Get("output_tokens").Int()).To(Equal(chat.CompletionTokens))
		Expect(toy.post(countRoute, translated(countRoute)).get("input_tokens").Int()).To(Equal(chat.PromptTokens))

		events, names := toy.namedEvents(messagesRoute)
		Expect(names).To(Equal(strings.Fields("message_start " + strings.Repeat("content_block_start content_block_delta content_block_stop ", 3) + "message_delta message_stop")))
		Expect(events.Get("#.content_block.type").Value()).To(HaveExactElements("thinking", "text", "tool_use"))
		for path, text := range map[string]string{
			"#(index==0)#.delta.thinking": "Hm", "#(index==0)#.delta.signature": whole.get("content.0.signature").Str,
			"#(index==1)#.delta.text": "Hello", "#(index==2)#.delta.partial_json": parsedF[1],
		} {
			Expect(concatenated(events.Get(path))).To(Equal(text), path)
		}
		Expect(events.Get("0.message.usage.input_tokens").Int()).To(Equal(usage.Get("input_tokens").Int()))
		Expect(events.Get("@reverse.1.usage").Raw).To(MatchJSON(usage.Raw))
	})

	DescribeTable("says why it stopped", func(fields object, want string) {
		r := saying("Hello world<end>").post(messagesRoute, translated(messagesRoute, object{"tools": nil}, fields))
		Expect(r.get("[stop_reason,stop_sequence]").Raw).To(Equal(want))
	}, EntryDescription("%[2]s"),
		Entry(nil, object{"stop_sequences": []string{"x"}}, `["end_turn",null]`),
		Entry(nil, object{"stop_sequences": []string{"x", "o w"}}, `["stop_sequence","o w"]`),
		Entry(nil, object{"max_tokens": 2}, `["max_tokens",null]`),
		Entry(nil, object{"ignore_eos": true}, `["model_context_window_exceeded",null]`),
	)

	It("takes back thinking that it has omitted", func() {
		hidden := object{"thinking": object{"type": "adaptive", "display": "omitted"}}
		block := saying(busyTurn, able(dialect.Hermes)).post(messagesRoute, translated(messagesRoute, hidden)).get("content.0")
		Expect(block.Get("thinking").Raw).To(Equal(`""`))
		chat := asChat(countRoute, `{"messages":[{"role":"assistant","content":[`+block.Raw+`]}]}`)
		Expect(chat.Get("messages.0.reasoning_content").Str).To(Equal("Hm"))
	})

	It("counts a prompt that is too long to answer", func() {
		body := object{"messages": []object{{"role": "user", "content": strings.Repeat("x", 100)}}}
		Expect(saying("").post(countRoute, body).body).To(MatchJSON(`{"input_tokens":102}`))
	})
})
