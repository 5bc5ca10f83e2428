package server

import (
	"context"
	"math"
	"net/http"

	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

func (s *server) chatCompletions(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	j, err := s.readChat(r.Context(), f)
	if err != nil {
		return err
	}
	if err := j.setPrompt("messages", j.Prompt, s.Info); err != nil {
		return err
	}
	object := "chat.completion"
	if j.stream {
		object += ".chunk"
	}
	return s.reply(r.Context(), w, []job{j}, s.newEnvelope("chatcmpl", object), func(j job) format { return chatFormat{j, s.vocabulary} })
}

// readChat returns a job whose prompt may not fit the model.
func (s *server) readChat(ctx context.Context, f *fields) (j job, err error) {
	j = s.readJob(f, math.MaxInt, 1)
	j.api, j.chat = Chat, f.body
	refuseUnless(f, "echo", `false`)
	refuseUnless(f, "add_special_tokens", `false`)
	refuseUnless(f, "chat_template")
	s.readToolUse(f, &j)
	j.Logprobs = f.boolean("logprobs")
	j.Top = f.integer("top_logprobs", 0, 0, maxTopLogprobs)
	if j.Top > 0 && !j.Logprobs {
		f.fail(badField("top_logprobs", "invalid_value", "top_logprobs needs logprobs to be true"))
	}
	_, j.Prompt, err = s.renderChat(ctx, f)
	return j, err
}

// renderChat turns a chat request into its prompt.
func (s *server) renderChat(ctx context.Context, f *fields) (text string, tokens []int32, err error) {
	if checkEffort(f); f.err != nil {
		return "", nil, f.err
	}
	return s.renderBody(ctx, f.body)
}

func (s *server) renderBody(ctx context.Context, body []byte) (text string, tokens []int32, err error) {
	if s.Template == nil {
		return "", nil, badField("messages", "no_chat_template", "the model has no chat template: use /v1/completions")
	}
	text, err = s.Template.Render(ctx, body)
	if ctx.Err() != nil {
		return "", nil, context.Cause(ctx)
	}
	if err != nil {
		return "", nil, failure(http.StatusBadRequest, "invalid_conversation", "%v", err)
	}
	// The rendered text already has any BOS token.
	if tokens, err = s.Tokenizer.Encode(text, tokenizer.EncodeOptions{}); err != nil {
		return "", nil, badField("messages", "invalid_value", "%v", err)
	}
	return text, tokens, nil
}

type chatChoice struct {
	Index        int              `json:"index"`
	Message      *chatMessage     `json:"message,omitempty"`
	Delta        *chatDelta       `json:"delta,omitempty"`
	Logprobs     *chatLogprobs    `json:"logprobs"`
	FinishReason *generate.Finish `json:"finish_reason"`
	TokenIDs     []int32          `json:"token_ids,omitempty"`
}

type chatMessage struct {
	Role      string     `json:"role"`
	Content   *string    `json:"content"` // null if there are only calls
	Refusal   *string    `json:"refusal"` // always null, but the API requires it
	Reasoning string     `json:"reasoning_content,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
}

type chatDelta struct {
	Role      string     `json:"role,omitempty"`
	Content   *string    `json:"content,omitempty"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
}

type chatLogprobs struct {
	Content []chatLogprob `json:"content"`
	Refusal []chatLogprob `json:"refusal"` // as in chatMessage
}

type chatLogprob struct {
	ID      int32         `json:"id"`
	Token   string        `json:"token"`
	Logprob float32       `json:"logprob"`
	Bytes   []int         `json:"bytes"`
	Top     []chatLogprob `json:"top_logprobs,omitzero"` // nil in the alternatives themselves
}

type chatFormat struct {
	job        job
	vocabulary vocabulary
}

func (f chatFormat) whole(e envelope, p part) envelope {
	choice := f.choice(p)
	choice.Message = &chatMessage{Role: "assistant", Reasoning: p.Reasoning, ToolCalls: p.calls}
	if p.Content != "" || len(p.calls) == 0 {
		choice.Message.Content = &p.Content
	}
	e.Choices, e.PromptTokenIDs = append(e.Choices, choice), f.job.promptIDs()
	return e
}

func (f chatFormat) opening(e envelope, index int) envelope {
	e.Choices = []any{chatChoice{Index: index, Delta: &chatDelta{Role: "assistant", Content: new("")}}}
	if index == 0 {
		e.PromptTokenIDs = f.job.promptIDs()
	}
	return e
}

func (f chatFormat) delta(e envelope, p part) envelope {
	choice := f.choice(p)
	choice.Delta = &chatDelta{Reasoning: p.Reasoning, ToolCalls: p.calls}
	if p.Content != "" || p.silent() && p.finish == nil {
		choice.Delta.Content = &p.Content
	}
	e.Choices = []any{choice}
	return e
}

func (f chatFormat) choice(p part) chatChoice {
	choice := chatChoice{Index: p.index, FinishReason: p.finish, TokenIDs: p.ids}
	if !f.job.Logprobs || len(p.Tokens) == 0 {
		return choice
	}
	choice.Logprobs = &chatLogprobs{}
	for _, token := range p.Tokens {
		entry := f.logprob(token.Logprobs.Token)
		entry.Top = []chatLogprob{}
		for _, alternative := range token.Logprobs.Top {
			entry.Top = append(entry.Top, f.logprob(alternative))
		}
		choice.Logprobs.Content = append(choice.Logprobs.Content, entry)
	}
	return choice
}

func (f chatFormat) logprob(c score.Candidate) chatLogprob {
	entry := chatLogprob{ID: c.ID, Token: f.vocabulary.spell(c.ID), Logprob: c.Logprob, Bytes: []int{}}
	for _, b := range f.vocabulary.Bytes(c.ID) {
		entry.Bytes = append(entry.Bytes, int(b))
	}
	return entry
}
