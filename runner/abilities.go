package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/runner/internal/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// learnAbilities finds out what the target's model can do, as far as the cases depend on it.
func (s *session) learnAbilities(ctx context.Context, t *target) error {
	if slices.ContainsFunc(s.Cases, scenarios.Case.HasTask) {
		t.learnReasoning(ctx, "")
	}
	if !t.Reasons && s.anyCaseSets("reasoning_effort") {
		t.learnReasoning(ctx, lowEffort)
	}
	if t.Reasons && slices.ContainsFunc(s.Cases, scenarios.Case.ForbidsReasoning) {
		t.learnToSilence(ctx)
	}
	if t.referee == nil && t.Usage && slices.ContainsFunc(s.Cases, scenarios.Case.Padded) {
		t.measureTokens(ctx)
	}
	if t.Usage && slices.ContainsFunc(s.Cases, scenarios.Case.Flushes) {
		t.learnToBypass(ctx)
	}
	return s.learnLacks(ctx, t)
}

func (s *session) anyCaseSets(key string) bool {
	return slices.ContainsFunc(s.Cases, func(c scenarios.Case) bool { return c.Sets(key) })
}

// question is a request of one message. more holds further members, each after a comma.
func question(prompt string, maxTokens int, more string) []byte {
	return fmt.Appendf(nil, `{"messages":[{"role":"user","content":%s}],"temperature":0,"max_tokens":%d%s}`,
		strictyaml.QuoteJSON(prompt), maxTokens, more)
}

// ask sends a question in the form that the server takes. Before the first case, it is kept for the history.
func (t *target) ask(ctx context.Context, body []byte) client.Response {
	body = t.adapt(scenarios.Request{Body: t.form.Fit(body), Literal: true}, history.Request{})
	response := t.client.Chat(ctx, body)
	if t.Unprobed {
		t.probes = append(t.probes, history.Probe{Request: body, Response: recorded(response)})
	}
	return response
}

const (
	// Some models reason only when asked to.
	lowEffort = `,"reasoning_effort":"low"`
	// Where the template opens the reasoning and nothing parses it, only its end shows, so the reply needs room to get there.
	roomToReason = 384
)

// learnReasoning finds out whether the model thinks before it answers.
func (t *target) learnReasoning(ctx context.Context, more string) {
	reply := t.ChatFormat.Read(recorded(t.ask(ctx, question("Hi", roomToReason, more))))
	t.Reasons, t.ReasoningField = reply.Reasoned(), reply.Reasoning != ""
}

// learnToSilence tries the ways in which servers let a request turn reasoning off.
func (t *target) learnToSilence(ctx context.Context) {
	const markupTokens = 8
	for _, field := range [][2]string{
		{"chat_template_kwargs", `{"enable_thinking":false}`}, {"chat_template_kwargs", `{"thinking":false}`}, {"reasoning_effort", `"none"`},
	} {
		reply := t.ChatFormat.Read(recorded(t.ask(ctx, question("Hi", roomToReason, fmt.Sprintf(",%q:%s", field[0], field[1])))))
		// A server may only hide the reasoning, which then still uses up the cap. A token is at least a byte.
		hidden := reply.Usage != nil && reply.Usage.CompletionTokens > len(reply.Content)+markupTokens
		if reply.Content != "" && !reply.Reasoned() && !hidden {
			t.noReasoning = field
			return
		}
	}
}

func promptTokens(reply wire.Reply) int {
	if reply.Usage == nil {
		return 0
	}
	return reply.Usage.PromptTokens
}

func (t *target) countPrompt(ctx context.Context, prompt string) int {
	return promptTokens(recorded(t.ask(ctx, question(prompt, 1, ""))).Read())
}

// estimateTokens stands in for a tokenizer.
func estimateTokens(text string, perByte float64) int {
	const usual = 0.25
	return int(cmp.Or(perByte, usual) * float64(len(text)))
}

// measureTokens learns from the server's usage how it counts our filler.
func (t *target) measureTokens(ctx context.Context) {
	filler := scenarios.Filler()
	short := t.countPrompt(ctx, "Hi")
	// No tokenizer is outside these bounds, but a server that makes its usage up may be.
	if measured := float64(t.countPrompt(ctx, filler+"Hi")-short) / float64(len(filler)); short > 0 && measured > 0.1 && measured < 1.1 {
		t.TokensPerByte = measured
	}
}
