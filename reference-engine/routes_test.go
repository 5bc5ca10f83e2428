package engine_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Specify("one greedy request gets one reply on every API, whatever the order of its keys", func() {
	const system, question = "You are a careful assistant.", "What is 2+2?"
	server, schema := healthy(), object{"type": "object", "properties": object{"city": object{"type": "string"}}}
	type function struct {
		Name       string `json:"name"`
		Parameters object `json:"parameters"`
	}
	type tool struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	user := object{"role": "user", "content": question}
	want := ask(server, "/v1/chat/completions", object{
		"temperature": 0, "max_tokens": 80, "messages": []object{{"role": "system", "content": system}, user}, "tools": []tool{{"function", function{"get_weather", schema}}},
	}).Get("[choices.0.message.reasoning_content,choices.0.message.content,usage.prompt_tokens,usage.completion_tokens]")
	Expect(want.Array()).To(HaveLen(4))
	Expect(ask(server, "/v1/responses", object{
		"temperature": 0, "instructions": system, "input": question, "tools": []object{{"type": "function", "name": "get_weather", "parameters": schema}},
	}).Get("[output.0.content.0.text,output.1.content.0.text,usage.input_tokens,usage.output_tokens]").Raw).To(MatchJSON(want.Raw))
	Expect(ask(healthy(), "/v1/messages", object{
		"temperature": 0, "max_tokens": 80, "system": system, "messages": []object{user}, "tools": []object{{"name": "get_weather", "input_schema": schema}},
	}).Get("[content.0.thinking,content.1.text,usage.input_tokens,usage.output_tokens]").Raw).To(MatchJSON(want.Raw))
})
