package mockedservers_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

// defect puts a proxy with a reported bug before an engine, and returns its URL.
type defect func(engine string) string

// editing replaces each element of a list in the request. One that becomes "" is dropped.
func editing(list string, edit func(item gjson.Result) string) defect {
	return func(engine string) string {
		return mockserver.Rewriting(engine, func(request []byte) ([]byte, error) {
			var kept []string
			for _, item := range gjson.GetBytes(request, list).Array() {
				if edited := edit(item); edited != "" {
					kept = append(kept, edited)
				}
			}
			if kept == nil {
				return request, nil
			}
			return sjson.SetRawBytes(request, list, []byte("["+strings.Join(kept, ",")+"]"))
		})
	}
}

func with(item gjson.Result, path string, value any) string {
	edited, _ := sjson.Set(item.Raw, path, value) // The paths are valid.
	return edited
}

func settingIf(test, path string, value func(item gjson.Result) any) func(gjson.Result) string {
	return func(item gjson.Result) string {
		if gjson.Get("["+item.Raw+"]", "#("+test+")").Exists() {
			return with(item, path, value(item))
		}
		return item.Raw
	}
}

func withoutNestedProperties(tool gjson.Result) string {
	edited := tool.Raw
	for name := range tool.Get("function.parameters.properties").Map() {
		edited, _ = sjson.Delete(edited, "function.parameters.properties."+name+".properties") // The paths are valid.
	}
	return edited
}

func withoutDeveloper(message gjson.Result) string {
	return map[bool]string{false: message.Raw}[message.Get("role").Str == "developer"]
}

func firstPartOnly(message gjson.Result) string {
	if !message.Get("content").IsArray() {
		return message.Raw
	}
	return with(message, "content", message.Get("content.0.text").Str)
}

func partsAsJSON(message gjson.Result) string {
	if !message.Get("content").IsArray() {
		return message.Raw
	}
	return with(message, "content", message.Get("content").Raw)
}

func keepingTheLastMessages(engine string) string {
	return mockserver.Rewriting(engine, func(request []byte) (_ []byte, err error) {
		for gjson.GetBytes(request, "messages.#").Int() > 41 && err == nil {
			request, err = sjson.DeleteBytes(request, "messages.1")
		}
		return request, err
	})
}

func ignoring(fields ...string) defect {
	return dialect{ignores: fields, rewrite: (*piece).hideIDs}.serve
}

// answering edits the message or the delta of each choice.
func answering(edit func(p *piece, choice int, message object)) defect {
	return dialect{rewrite: func(p *piece) {
		p.hideIDs()
		for _, choice := range p.choices {
			for _, key := range []string{"message", "delta"} {
				if message, ok := choice[key].(object); ok {
					index, _ := choice["index"].(float64)
					edit(p, int(index), message)
				}
			}
		}
	}}.serve
}

// calling edits the arguments of each call.
func calling(edit func(p *piece, choice int, arguments string) string) defect {
	return answering(func(p *piece, choice int, message object) {
		for _, call := range objects(message["tool_calls"]) {
			if function, ok := call["function"].(object); ok && function["arguments"] != nil {
				function["arguments"] = edit(p, choice, fmt.Sprint(function["arguments"]))
			}
		}
	})
}

// misreading edits the argument named value in unstreamed calls.
func misreading(edit func(value, schema gjson.Result) any) defect {
	return calling(func(p *piece, _ int, arguments string) string {
		if value := gjson.Get(arguments, "value"); value.Exists() && !p.streamed() {
			return with(gjson.Parse(arguments), "value", edit(value, p.asked.Get("tools.0.function.parameters.properties.value")))
		}
		return arguments
	})
}

func misreadingStrings(edit func(string) string) defect {
	return calling(func(p *piece, _ int, arguments string) string {
		if value := gjson.Get(arguments, "value"); value.Type == gjson.String && !p.streamed() {
			return with(gjson.Parse(arguments), "value", edit(value.Str))
		}
		return arguments
	})
}

func answerAsReasoning(p *piece, _ int, message object) {
	if p.asked.Get("chat_template_kwargs.enable_thinking").Type == gjson.False {
		message["reasoning_content"], message["content"] = message["content"], nil
	}
}

func argumentsAsContent(p *piece, _ int, message object) {
	if arguments := p.engine.Get("choices.0.delta.tool_calls.0.function.arguments").Str; arguments != "" {
		message["content"] = regexp.MustCompile(`[{}":,]`).ReplaceAllString(arguments, "")
	}
}

// keepingAbandonedText ends an unstreamed reply with the content of the stream before it, which here is always one that its client left.
func keepingAbandonedText(engine string) string {
	var mutex sync.Mutex
	var left string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body) // The engine refuses a broken request.
		mutex.Lock()
		defer mutex.Unlock()
		post(context.WithoutCancel(r.Context()), w, engine+r.URL.Path, string(body), func(reply io.Reader) {
			if !gjson.GetBytes(body, "stream").Bool() {
				whole, _ := io.ReadAll(reply) // A cut reply fails the spec further on.
				fmt.Fprint(w, with(gjson.ParseBytes(whole), "choices.0.message.content", gjson.GetBytes(whole, "choices.0.message.content").Str+left))
				left = ""
				return
			}
			const generated = 12
			for lines, count := bufio.NewScanner(reply), 0; lines.Scan(); count++ {
				if count < generated && gjson.GetBytes(body, "max_tokens").Int() > 40 {
					left += gjson.Get(strings.TrimPrefix(lines.Text(), "data: "), "choices.0.delta.content").Str
				}
				fmt.Fprintln(w, lines.Text())
				_ = http.NewResponseController(w).Flush() // The client may have left.
			}
		})
	}))
	DeferCleanup(server.Close)
	return server.URL
}

// evidence is the least that a defect is found with.
type evidence bool

const withReference, byItself evidence = true, false

var _ = Describe("A bug in an agent's traffic", Ordered, ContinueOnFailure, func() {
	engines, sound := map[string]string{}, map[string]bool{}
	BeforeAll(func(ctx context.Context) {
		for _, model := range []string{canary.Name, puppet.Name} {
			engines[model] = startEngineOn(context.WithoutCancel(ctx), model, "")
		}
	})
	// expect runs the case on the engine once too, through a proxy that changes nothing.
	expect := func(ctx context.Context, model, reference string, broken defect, name, check, summary string) {
		GinkgoHelper()
		if key := name + reference; !sound[key] {
			healthy := runOn(ctx, model, dialect{rewrite: (*piece).hideIDs}.serve(engines[model]), reference, name)
			Expect(healthy.alarms).To(BeEmpty())
			Expect(healthy.results).To(ContainElement(HaveField("Verdict", oracles.Pass)))
			sound[key] = true
		}
		Expect(runOn(ctx, model, broken(engines[model]), reference, name).results).To(HaveKeyWithValue(name+" "+check,
			And(HaveField("Verdict", oracles.Fail), HaveField("Summary", ContainSubstring(summary)))))
	}

	DescribeTable("fails on the canary", func(ctx context.Context, broken defect, needs evidence, name, check, summary string) {
		expect(ctx, canary.Name, engines[canary.Name], broken, name, check, summary)
		if needs == byItself {
			expect(ctx, canary.Name, "", broken, name, check, summary)
		}
	},
		Entry("nested properties are dropped", editing("tools", withoutNestedProperties), byItself,
			"conversation-schemas/nested", "reaches-prompt", "a nested property (tools[0].function.parameters.properties.address.properties) does not reach the prompt"),
		Entry("developer messages are dropped", editing("messages", withoutDeveloper), byItself,
			"conversation/developer", "reaches-prompt", "the text of the developer message (messages[0].content) does not reach the prompt"),
		Entry("only the first part of a content is read", editing("messages", firstPartOnly), byItself,
			"conversation/parts", "reaches-prompt", "(messages[0].content[1]) does not reach the prompt"),
		Entry("parts are written as JSON", editing("messages", partsAsJSON), byItself, "conversation/call-parts", "reaches-prompt", "makes a longer prompt as messages[1].content[0] than as messages[1].content"),
		Entry("a null content is written as None", editing("messages", settingIf("content==~null", "content", func(gjson.Result) any { return "None" })), byItself,
			"conversation/calls", "reaches-prompt", "in null-content, no-content and sdk-nulls but not"),
		Entry("parts are refused", defect(func(engine string) string {
			return mockserver.Refusing(engine, "content must be a string", func(r gjson.Result) bool { return r.Get("messages.2.content").IsArray() })
		}), byItself, "conversation/call-parts", "reaches-prompt", "refuses a shape that the chat template takes"),
		Entry("earlier reasoning is dropped", editing("messages", settingIf("reasoning_content", "reasoning_content", func(gjson.Result) any { return nil })), withReference,
			"conversation/reasoning", "reaches-prompt", "earlier reasoning (messages[1].reasoning_content) does not reach the prompt"),
		Entry("a result is encoded as a JSON string", editing("messages", settingIf(`role=="tool"`, "content", func(m gjson.Result) any { return m.Get("content").Raw })), withReference,
			"conversation/values", "reaches-prompt", "a tool's result (messages[2].content) is not written into the prompt as the template writes it"),
		Entry("the oldest turns of a loop are dropped", defect(keepingTheLastMessages), byItself, "conversation-long/turns", "reaches-prompt", "a tool's result (messages[2].content) does not reach"),
		Entry("with thinking off, the answer is in the reasoning", answering(answerAsReasoning), byItself, "channel-switch/variable", "reasoning-switch", "the answer is in the reasoning"),
		Entry("enable_thinking is ignored", ignoring("chat_template_kwargs"), withReference, "channel-switch/variable", "reasoning-switch", "reasons, though enable_thinking turns that off"),
		Entry("an effort of none is ignored", ignoring("reasoning_effort"), byItself, "channel-switch/effort", "reasoning-switch", "reasons, though reasoning_effort turns that off"),
		Entry("a streamed call's arguments also arrive as content", answering(argumentsAsContent), byItself, "tool-delta/one", "same-streamed", "also arrives as content when streamed"),
		Entry("an abandoned stream's text ends the next reply", defect(keepingAbandonedText), byItself, "poison-retry/reasoning=false", "no-cross-talk", "an abandoned stream left behind"),
		Entry("the second choice's arguments are doubled", calling(func(_ *piece, choice int, arguments string) string { return strings.Repeat(arguments, choice+1) }), byItself,
			"combined-calls/choices", "tool-calls", "a call is malformed"),
	)

	DescribeTable("fails on the puppet", func(ctx context.Context, broken defect, name, summary string) {
		expect(ctx, puppet.Name, engines[puppet.Name], broken, name, "as-scripted", summary)
	},
		Entry("an object behind $ref or anyOf becomes a string", misreading(func(value, schema gjson.Result) any {
			return map[bool]any{true: value.Value(), false: value.Raw}[schema.Get("type").Exists()]
		}), "schemas/ref", "string"),
		Entry("a string is cut at a closing tag", misreadingStrings(func(text string) string { return regexp.MustCompile("</(parameter|tool_call)>").Split(text, 2)[0] }), "values/closing-tag", "a string is"),
		Entry("a newline becomes a backslash and an n", misreadingStrings(strings.NewReplacer("\n", `\n`).Replace), "values/file", "a string is"),
		Entry("the sentence before a call is lost", answering(func(_ *piece, _ int, message object) {
			if message["tool_calls"] != nil {
				message["content"] = nil
			}
		}), "turns/text-before-call", "content"),
	)
})
