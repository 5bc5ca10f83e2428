package chat

import (
	"context"
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

// habits are where a template expects a message in another form than most do.
type habits struct {
	argumentsAsText bool // DeepSeek V3 joins them to its tags
	nullContent     bool // DeepSeek R1 writes calls only in a message whose content is None
	reasoningAsPart bool // Ministral 3 takes it as a part of the content
	// gpt-oss has one place before a call, and refuses to choose between reasoning and text. As in llama.cpp, reasoning gets it.
	reasoningOrText bool
	// Most templates skip or refuse the role that OpenAI's newer models have for instructions.
	developerAsSystem bool
}

// findHabits tries each form only if the usual one fails or loses something.
func (t *Template) findHabits(ctx context.Context) (found habits) {
	shows := func(h habits, replies, pattern string) bool {
		trial := *t
		trial.habits = h
		prompt, _ := trial.Render(ctx, []byte(`{"add_generation_prompt":false,`+probeTools+`,"messages":[`+probeQuestion+`,`+replies+`]}`))
		return regexp.MustCompile(pattern).MatchString(prompt)
	}
	for _, h := range []habits{{}, {argumentsAsText: true}, {nullContent: true}, {argumentsAsText: true, nullContent: true}} {
		if shows(h, probeCall+","+probeResult, "probe_value") {
			found = h
			break
		}
	}
	const reasoned = `{"role":"assistant","reasoning_content":"probe_thought","content":"probe_answer"`
	if !shows(found, reasoned+"}", "probe_thought") {
		// A template that knows no parts may print the list, with quotes.
		found.reasoningAsPart = shows(habits{reasoningAsPart: true}, reasoned+"}", `probe_thought[^'"]`)
	}
	if both := reasoned + "," + probeCalls + "}"; !shows(found, both, "probe_value") {
		found.reasoningOrText = shows(habits{reasoningOrText: true}, both, "probe_value") && shows(found, probeCall, "probe_value")
	}
	prompt, _ := t.Render(ctx, []byte(`{"messages":[{"role":"developer","content":"probe_system"},`+probeQuestion+`]}`))
	found.developerAsSystem = !strings.Contains(prompt, "probe_system")
	return found
}

// reshape changes a message that parseMessage has made.
func (h habits) reshape(message *pyjinja.Dict) {
	if h.developerAsSystem && field(message, "role") == "developer" {
		message.Set("role", "system")
	}
	if field(message, "role") != "assistant" {
		return
	}
	content, reasoning, calls := field(message, "content"), field(message, "reasoning_content"), message.Has("tool_calls")
	switch {
	case h.nullContent && calls && content == "":
		message.Set("content", pyjinja.None)
	case h.reasoningOrText && calls && pyjinja.Truthy(reasoning):
		message.Set("content", "")
	case h.reasoningAsPart && pyjinja.Truthy(reasoning):
		message.Set("content", &pyjinja.List{Items: []pyjinja.Value{contentPart("thinking", reasoning), contentPart("text", content)}})
	}
}

func contentPart(kind string, text pyjinja.Value) pyjinja.Value {
	part := &pyjinja.Dict{}
	part.Set("type", kind)
	part.Set(kind, text)
	return part
}
