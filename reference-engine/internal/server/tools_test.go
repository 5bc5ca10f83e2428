package server_test

import (
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

const (
	callF = `<tool_call>{"name":"f","arguments":{"a": " 007"}}</tool_call>`
	callG = `<tool_call>{"name":"g","arguments":{}}</tool_call>`
)

var (
	withTools = object{"tools": []object{{"type": "function", "function": object{"name": "f"}}}}
	parsedF   = [2]string{"f", `{"a": " 007"}`}
	parsedG   = [2]string{"g", `{}`}
)

// able gives the model a think block, a style of calls, and the room to write them.
func able(style *dialect.Dialect) func(*server.Config) {
	return func(config *server.Config) {
		config.Info.ContextLength = 200
		config.Template = toyTemplate{abilities: chat.Abilities{Format: parse.Format{Dialect: style, Calls: true, Reasoning: true}, ShowsTools: true}}
	}
}

// tagTokenizer has the tags of a call as tokens of one kind, in place of the twins.
type tagTokenizer struct {
	toyTokenizer
	kind tokenizer.Kind
}

func (t tagTokenizer) Bytes(id int32) []byte {
	if tag, found := map[int32]string{twin: "<tool_call>", twin + 1: "</tool_call>"}[id]; found {
		return []byte(tag)
	}
	return t.toyTokenizer.Bytes(id)
}

func (t tagTokenizer) Kind(id int32) tokenizer.Kind {
	if id == twin || id == twin+1 {
		return t.kind
	}
	return t.toyTokenizer.Kind(id)
}

var _ = Describe("A chat with tools, streamed or not,", func() {
	It("has the ids that Mistral's templates take back", func() {
		r := saying("[TOOL_CALLS]g[ARGS]{}<end>", able(dialect.Mistral)).send(http.MethodPost, chatRoute, request(chatRoute, withTools))
		Expect(r.get("choices.0.message.tool_calls.0.id").Str).To(MatchRegexp(`^[A-Za-z0-9]{9}$`))
	})

	DescribeTable("is parsed",
		func(script string, overrides object, content, finish string, unsaid int, calls ...[2]string) {
			toy := saying(script, able(dialect.Hermes))
			got := toy.complete(chatRoute, withTools, overrides, object{"return_token_ids": true, "logprobs": true})
			Expect(got.Text).To(Equal(content))
			Expect(got.Calls).To(HaveExactElements(calls))
			Expect(got.Finish).To(Equal(finish))
			Expect(got.IDs).To(Equal(toy.reply[:len(toy.reply)-unsaid]))
			Expect(got.Logprobs["content"]).To(HaveLen(len(got.IDs)))
		},
		Entry("with no call", "Hello<end>", nil, "Hello", "stop", 0),
		Entry("with prose and two calls", "Hello\n"+callF+"\n"+callG+"<end>", nil, "Hello", "tool_calls", 0, parsedF, parsedG),
		Entry("with a broken call", "<tool_call>{]</tool_call><end>", nil, "<tool_call>{]</tool_call>", "stop", 0),
		Entry("up to a cap after a call", callG+"ab", object{"max_tokens": len(callG) + 1}, "a", "length", 1, parsedG),
		Entry("up to a stop string after a call", callG+"!b", object{"stop": "!"}, "", "tool_calls", 1, parsedG),
		Entry("up to the only call allowed", callG+callF, object{"parallel_tool_calls": false}, "", "tool_calls", len(callF), parsedG),
		Entry("for reasoning alone if there are no tools", callG+"<end>", object{"tools": []any{}}, callG, "stop", 0),
	)

	It("ends with length at every cap inside a call, and keeps the call's text", func() {
		toy := saying(callG+"<end>", able(dialect.Hermes))
		for limit := 1; limit < len(callG); limit++ {
			got := toy.complete(chatRoute, withTools, object{"max_tokens": limit})
			Expect([]any{got.Text, got.Finish, len(got.Calls)}).To(Equal([]any{callG[:limit], "length", 0}))
		}
	})

	DescribeTable("has its calls found when their tags are single tokens", func(kind tokenizer.Kind) {
		toy := saying("", able(dialect.Hermes), func(config *server.Config) { config.Tokenizer = tagTokenizer{kind: kind} })
		toy.reply = slices.Concat([]int32{twin}, encode(`{"name":"g"}`), []int32{twin + 1, end})
		Expect(toy.complete(chatRoute, withTools)).To(And(HaveField("Calls", [][2]string{parsedG}), HaveField("Text", "")))
	}, Entry("added", tokenizer.Added), Entry("control", tokenizer.Control))

	It("has a bare call found after a control token", func() {
		got := saying(`<s>{"name":"g","parameters":{}}<end>`, able(dialect.Llama3)).complete(chatRoute, withTools)
		Expect(got).To(And(HaveField("Calls", [][2]string{parsedG}), HaveField("Finish", "tool_calls")))
	})

	It("has calls in OpenAI's shape, each with an id of its own", func() {
		toy := saying("<think>a</think>"+callF+callG+"<end>", able(dialect.Hermes))
		message := toy.post(chatRoute, request(chatRoute, withTools)).get("choices.0.message")
		Expect(message.Get("[@keys,content,tool_calls.0.@keys,tool_calls.0.type]").Raw).
			To(MatchJSON(`[["role", "content", "refusal", "reasoning_content", "tool_calls"], null, ["id", "type", "function"], "function"]`))
		Expect(message.Get("tool_calls.0.id").Str).To(And(HavePrefix("call_"), Not(Equal(message.Get("tool_calls.1.id").Str))))

		const call = "delta.tool_calls.0"
		stream := toy.post(chatRoute, request(chatRoute, withTools, object{"stream": true}))
		Expect(chunks(stream, "choices.0.[delta.@keys,"+call+".index,"+call+".@keys,"+call+".function,finish_reason]")).To(HaveExactElements(
			`[["role","content"],null]`, `[["reasoning_content"],null]`,
			`[["tool_calls"],0,["index","id","type","function"],{"name":"f","arguments":""},null]`,
			`[["tool_calls"],0,["index","function"],{"arguments":"{\"a\""},null]`,
			`[["tool_calls"],0,["index","function"],{"arguments":": \" "},null]`,
			`[["tool_calls"],0,["index","function"],{"arguments":"007\""},null]`,
			`[["tool_calls"],0,["index","function"],{"arguments":"}"},null]`,
			`[["tool_calls"],1,["index","id","type","function"],{"name":"g","arguments":""},null]`,
			`[["tool_calls"],1,["index","function"],{"arguments":"{}"},null]`,
			`[[],"tool_calls"]`, "[DONE]",
		))
	})

	It("has the prompt that the render route gives", func() {
		toy := saying("<end>", able(dialect.Hermes))
		rendered := toy.post("/inferdiff/render", request(chatRoute, withTools))
		Expect(rendered.get("text").Str).To(Equal("f<user>Hi<bot>"))
		Expect(toy.complete(chatRoute, withTools, object{"return_token_ids": true}).PromptIDs).To(Equal(ids(rendered.get("tokens"))))
	})

	DescribeTable("is refused, as the model route foretells,",
		func(abilities chat.Abilities, message string) {
			toy := saying("", func(config *server.Config) { config.Template = toyTemplate{abilities: abilities} })
			expectError(toy.send(http.MethodPost, chatRoute, request(chatRoute, withTools)), http.StatusBadRequest, "unsupported_parameter", message)
			Expect(toy.send(http.MethodGet, "/inferdiff/model", "").get("[tools,reasoning]").Raw).To(Equal("[false,false]"))
		},
		Entry("by a template that ignores tools", chat.Abilities{}, "leaves them out of the prompt"),
		Entry("by a template with unknown calls", chat.Abilities{ShowsTools: true}, "none of these ways: Hermes, Llama 3, Mistral"),
	)

	It("is foretold by the model route", func() {
		Expect(saying("", able(dialect.Llama3)).send(http.MethodGet, "/inferdiff/model", "").get("[tools,reasoning]").Raw).To(Equal("[true,true]"))
	})
})

var _ = Describe("Reasoning, streamed or not,", func() {
	DescribeTable("is set apart and counted",
		func(question, script string, reasoning, content string, tokens int) {
			got := saying(script, able(dialect.Hermes)).complete(chatRoute, object{"messages": []object{{"content": question}}})
			Expect([]any{got.Reasoning, got.Text, int(got.ReasoningTokens)}).To(Equal([]any{reasoning, content, tokens}))
		},
		Entry("before an answer", "Hi", "<think>\nHello\n</think>\n\nld<end>", "Hello", "ld", 4+len("</think>")),
		Entry("when it never ends", "Hi", "<think>ab<end>", "ab", "", 4),
		Entry("only if there is some", "Hi", "ab<end>", "", "ab", 0),
		Entry("whatever tags the user wrote", "<think>", "ab<end>", "", "ab", 0),
	)

	It("may begin in the prompt", func() {
		toy := saying("<think>a</think>b<end>", able(dialect.Hermes), func(config *server.Config) {
			template := config.Template.(toyTemplate)
			template.opening = "<think>"
			config.Template = template
		})
		got := toy.complete(chatRoute)
		Expect([]any{got.Reasoning, got.Text, int(got.ReasoningTokens)}).To(Equal([]any{"a", "b", len("a</think>")}))
	})

	It("stays in the text of a plain completion", func() {
		Expect(saying("<think>a</think>b<end>", able(dialect.Hermes)).complete(textRoute).Text).To(Equal("<think>a</think>b"))
	})
})
