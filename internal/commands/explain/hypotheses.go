package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
)

func isRefusal(err error) bool {
	_, refused := errors.AsType[*engineapi.Refusal](err)
	return refused
}

func ropeBase(base float64) hypothesis {
	return hypothesis{name: fmt.Sprintf("at RoPE base %.0f", base), stage: ForwardPass, variation: engineapi.Variation{RopeBase: base}}
}

// modelHypotheses are about the arithmetic. longest is the most tokens that a reply's last position sees.
func (l *lab) modelHypotheses(longest int) (all []hypothesis) {
	bases := []float64{1e4, 5e4, 1e5, 5e5, 1e6, 1e7, l.RopeBase / 10, l.RopeBase * 10}
	for _, base := range slices.Compact(slices.Sorted(slices.Values(bases))) {
		if base != l.RopeBase {
			all = append(all, ropeBase(base))
		}
	}
	for _, scale := range []float64{0.125, 0.25, 0.5, 2} {
		all = append(all, hypothesis{name: fmt.Sprintf("with RoPE positions scaled by %g", scale), stage: ForwardPass, variation: engineapi.Variation{RopeScale: scale}})
	}
	for _, size := range sizesBelow(longest) {
		all = append(all, hypothesis{name: fmt.Sprintf("with an attention window of %d tokens", size), stage: ForwardPass, variation: engineapi.Variation{Window: size}})
	}
	for _, kind := range []string{"q8_0", "q4_0"} {
		if kind != l.declared.KVCache {
			all = append(all, hypothesis{name: "with a " + kind + " KV cache", stage: Cache, variation: engineapi.Variation{KV: kind}})
		}
	}
	return all
}

// sizesBelow returns the few largest powers of two that are below a length.
func sizesBelow(length int) (sizes []int) {
	const smallest, most = 32, 4
	for size := smallest; size < length; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes[max(0, len(sizes)-most):]
}

// promptHypotheses are about what the model was shown, mildest first, since the first of equals wins. s is the sample that they are first tried on.
func (l *lab) promptHypotheses(ctx context.Context, s *history.Sample) []hypothesis {
	onTokens := func(stage Stage, name string, edit func(own []int32) []int32) hypothesis {
		return hypothesis{name: name, stage: stage, prompt: func(_ context.Context, _ *history.Sample, own engineapi.Prompt) ([]int32, error) {
			return edit(own.Tokens), nil
		}}
	}
	onRequest := func(name string, edit func(request []byte) ([]byte, error)) hypothesis {
		return hypothesis{name: name, stage: Template, prompt: func(ctx context.Context, s *history.Sample, _ engineapi.Prompt) ([]int32, error) {
			request, _ := edit(slices.Clone(s.Request)) // The paths are valid.
			prompt, err := l.Render(ctx, request)
			return prompt.Tokens, err
		}}
	}
	all := []hypothesis{
		onRequest("without the tools", func(request []byte) ([]byte, error) { return sjson.DeleteBytes(request, "tools") }),
		onRequest("with the template's own system prompt in place of the request's", withoutSystemMessages),
		{name: "with no system prompt", stage: Template, prompt: l.withoutSystem},
		onTokens(Tokenizer, "with the prompt's first token (BOS) doubled", func(own []int32) []int32 { return slices.Concat(own[:1], own) }),
		onTokens(Tokenizer, "without the prompt's first token (BOS)", func(own []int32) []int32 { return own[1:] }),
	}
	for _, effort := range []string{"none", "low", "medium", "high", "max"} {
		if s.Asked.Effort != "" {
			all = append(all, onRequest("at reasoning_effort "+effort, func(request []byte) ([]byte, error) { return sjson.SetBytes(request, "reasoning_effort", effort) }))
		}
	}
	sizes := sizesBelow(s.Replay.PromptTokens)
	if usage := s.Reply.Usage; usage != nil && 0 < usage.PromptTokens && usage.PromptTokens < s.Replay.PromptTokens*9/10 {
		sizes = []int{usage.PromptTokens}
	}
	for _, size := range sizes {
		// Ollama keeps 4 tokens of the start.
		for _, head := range slices.Compact([]int{0, min(4, size/2), size / 2}) {
			name := fmt.Sprintf("with the prompt cut to its first %d and last %d tokens", head, size-head)
			all = append(all, onTokens(Template, strings.Replace(name, "first 0 and ", "", 1), func(own []int32) []int32 {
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
	h := hypothesis{name: "on the prompt that the server says it read, which is not the model's own", stage: Template}
	h.prompt = func(_ context.Context, s *history.Sample, _ engineapi.Prompt) ([]int32, error) {
		return s.Reply.PromptTokenIDs, nil
	}
	if own, err := l.Render(ctx, s.Request); err == nil {
		if text, _ := l.Spell(s.Reply.PromptTokenIDs); text == own.Text {
			h.name, h.stage = "on the tokens that the server says it read, which spell the right prompt in another way", Tokenizer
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
