package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// sizesBelow returns the few largest powers of two that are below a length.
func sizesBelow(length int) (sizes []int) {
	const smallest, most = 32, 4
	for size := smallest; size < length; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes[max(0, len(sizes)-most):]
}

// promptHypotheses are about what the model was shown, mildest first, since the first of equals wins. s is the sample
// that they are first tried on, and count the server's of its prompt, or 0.
func (l *lab) promptHypotheses(ctx context.Context, s *history.Sample, count int) []hypothesis {
	onTokens := func(stage oracles.Stage, name string, edit func(own []int32) []int32) hypothesis {
		return hypothesis{name: name, stage: stage, prompt: func(_ context.Context, _ *history.Sample, own engineapi.Prompt) ([]int32, error) {
			return edit(own.Tokens), nil
		}}
	}
	onRequest := func(name string, edit func(request []byte) ([]byte, error)) hypothesis {
		return hypothesis{name: name, stage: oracles.Template, prompt: func(ctx context.Context, s *history.Sample, _ engineapi.Prompt) ([]int32, error) {
			request, _ := edit(slices.Clone(s.Request)) // The paths are valid.
			prompt, err := l.Render(ctx, request)
			return prompt.Tokens, err
		}}
	}
	all := []hypothesis{
		onRequest("without the tools", func(request []byte) ([]byte, error) { return sjson.DeleteBytes(request, "tools") }),
		onRequest("with the template's own system prompt in place of the request's", withoutSystemMessages),
		{name: "with no system prompt", stage: oracles.Template, prompt: l.withoutSystem},
		{name: "with a plain ChatML template in place of the model's", stage: oracles.Template, prompt: l.inChatML},
		onTokens(oracles.Tokenizer, "with the prompt's first token (BOS) doubled", func(own []int32) []int32 { return slices.Concat(own[:1], own) }),
		onTokens(oracles.Tokenizer, "without the prompt's first token (BOS)", func(own []int32) []int32 { return own[1:] }),
	}
	// A tokenizer that is told to add a token adds one of these, whatever the prompt starts with.
	for _, token := range l.Description.StopTokens {
		if count == s.Replay.PromptTokens+1 {
			all = append(all,
				onTokens(oracles.Tokenizer, fmt.Sprintf("with %s before the prompt", token.Bytes), func(own []int32) []int32 { return slices.Concat([]int32{token.ID}, own) }),
				onTokens(oracles.Tokenizer, fmt.Sprintf("with %s after the prompt", token.Bytes), func(own []int32) []int32 { return slices.Concat(own, []int32{token.ID}) }))
		}
	}
	for _, effort := range []string{"none", "low", "medium", "high", "max"} {
		if s.Asked.Effort != "" {
			all = append(all, onRequest("at reasoning_effort "+effort, func(request []byte) ([]byte, error) { return sjson.SetBytes(request, "reasoning_effort", effort) }))
		}
	}
	const leastContext = 128
	sizes := slices.DeleteFunc(sizesBelow(s.Replay.PromptTokens), func(size int) bool { return size < leastContext })
	if 0 < count && count < s.Replay.PromptTokens*9/10 {
		sizes = []int{count}
	}
	for _, size := range sizes {
		// Ollama keeps 4 tokens of the start.
		for _, head := range slices.Compact([]int{0, min(4, size/2), size / 2}) {
			name := fmt.Sprintf("with the prompt cut to its first %d and last %d tokens", head, size-head)
			all = append(all, onTokens(oracles.Template, strings.Replace(name, "first 0 and ", "", 1), func(own []int32) []int32 {
				if len(own) <= size {
					return nil
				}
				return slices.Concat(own[:head], own[len(own)-(size-head):])
			}))
		}
	}
	return append(all, l.ownPrompt(ctx, s))
}

// ownPrompt is the prompt whose ids the server gave, which needs no guess.
func (l *lab) ownPrompt(ctx context.Context, s *history.Sample) hypothesis {
	h := hypothesis{name: "on the prompt that the server says it read, which is not the model's own", stage: oracles.Template}
	h.prompt = func(_ context.Context, s *history.Sample, _ engineapi.Prompt) ([]int32, error) {
		return s.Reply.PromptTokenIDs, nil
	}
	if own, err := l.Render(ctx, s.Request); err == nil {
		if text, _ := l.Spell(s.Reply.PromptTokenIDs); text == own.Text {
			h.name, h.stage = "on the tokens that the server says it read, which spell the right prompt in another way", oracles.Tokenizer
		}
	}
	return h
}

func withoutSystemMessages(request []byte) ([]byte, error) {
	var kept []string
	for _, message := range gjson.GetBytes(request, "messages").Array() {
		if role := message.Get("role").Str; role != "system" && role != "developer" {
			kept = append(kept, message.Raw)
		}
	}
	return sjson.SetRawBytes(request, "messages", []byte("["+strings.Join(kept, ",")+"]"))
}

// withoutSystem cuts the rendered prompt, since a template may put in a system prompt of its own.
func (l *lab) withoutSystem(ctx context.Context, s *history.Sample, own engineapi.Prompt) ([]int32, error) {
	first := slices.IndexFunc(s.Asked.Messages, func(m history.Message) bool { return m.Role == "user" })
	if first < 0 {
		return nil, nil
	}
	before, _, _ := strings.Cut(own.Text, strings.TrimSpace(s.Asked.Messages[first].Text))
	user := strings.LastIndex(before[:max(0, strings.LastIndex(before, "user"))], "<")
	header, _, found := strings.Cut(before, "system")
	if user <= 0 || !found || len(header) > user {
		return nil, nil
	}
	// What precedes the system prompt's own header is the BOS.
	return l.Tokenize(ctx, header[:max(0, strings.LastIndex(header, "<"))]+own.Text[user:])
}

// inChatML is the prompt of a server that falls back on the commonest template.
func (l *lab) inChatML(ctx context.Context, s *history.Sample, _ engineapi.Prompt) ([]int32, error) {
	var text strings.Builder
	for _, message := range s.Asked.Messages {
		text.WriteString("<|im_start|>" + message.Role + "\n" + message.Text + "<|im_end|>\n")
	}
	return l.Tokenize(ctx, text.String()+"<|im_start|>assistant\n")
}

// leftovers are the hypotheses that the server reads a prompt after what it still holds of earlier requests.
func (l *lab) leftovers(f *failure) (all []hypothesis) {
	const mostTokens = 512
	for _, count := range []int{1, 3, 12} {
		name := map[bool]string{true: "the last request", false: fmt.Sprintf("up to %d earlier requests", count)}[count == 1]
		all = append(all, hypothesis{name: "with context left over from " + name, stage: oracles.Cache,
			prompt: func(ctx context.Context, s *history.Sample, own engineapi.Prompt) ([]int32, error) {
				var text strings.Builder
				for _, earlier := range f.before(s, count) {
					prompt, err := l.Render(ctx, earlier.Request)
					if err != nil {
						return nil, err
					}
					text.WriteString(prompt.Text + earlier.Reply.Content)
				}
				left, err := l.Tokenize(ctx, text.String())
				return slices.Concat(left[max(0, len(left)-mostTokens):], own.Tokens), err
			}})
	}
	return all
}
