package endpoint

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/scenarios"
)

// RoomToReason is a limit on tokens. Where the template opens the reasoning and nothing parses it, only its end shows, so the reply needs room to get there.
const RoomToReason = 384

// Glance is the limit for a reply that nobody reads. With 1, llama.cpp 9222 aborts on a recurrent model when the prompt comes again.
const Glance = 2

// Question is a request of one message. more holds further members, each after a comma.
func Question(prompt string, maxTokens int, more string) []byte {
	return fmt.Appendf(nil, `{"messages":[{"role":"user","content":%s}],"temperature":0,"max_tokens":%d%s}`,
		strictyaml.QuoteJSON(prompt), maxTokens, more)
}

// Ask sends a Question in the form that the server takes. Before the first case, it is kept for the history.
func (e *Endpoint) Ask(ctx context.Context, body []byte) history.Response {
	body = e.Adapt(scenarios.Request{Body: e.Form.Fit(body), Literal: true}, history.Request{})
	response := e.Chat(ctx, body)
	if e.Unprobed {
		e.Probes = append(e.Probes, history.Probe{Request: body, Response: response})
	}
	return response
}

func promptTokens(reply wire.Reply) int {
	if reply.Usage == nil {
		return 0
	}
	return reply.Usage.PromptTokens
}

// CountPrompt returns the server's count of a prompt of one message, or 0.
func (e *Endpoint) CountPrompt(ctx context.Context, prompt string) int {
	return promptTokens(e.Ask(ctx, Question(prompt, Glance, "")).Read())
}

const probeTools = `,"tools":[{"type":"function","function":{"name":"get_time",` +
	`"description":"Get the current time.","parameters":{"type":"object","properties":{},"required":[]}}}]`

// ToolsOffer is what came of offering a server a tool. Its zero value says nothing.
type ToolsOffer struct {
	// Refusal is the server's error, if it gave one.
	Refusal string
	status  int
	// A tool is seen if it lengthens the prompt or is called, and dropped if the count shows that it does neither.
	Seen, Dropped bool
}

func (o ToolsOffer) String() string {
	if o.Dropped {
		return "the server leaves tools out of the prompt"
	}
	return fmt.Sprintf("the server refuses tools with HTTP %d: %.200q", o.status, o.Refusal)
}

// OfferTools sends a tool. If the prompt is judged by other means, it does not look for whether the tool was dropped.
func (e *Endpoint) OfferTools(ctx context.Context, promptIsJudged bool) ToolsOffer {
	response := e.Ask(ctx, Question("Hi", Glance, probeTools))
	reply := response.Read()
	// llama.cpp without --jinja says so with a 500.
	if response.Refused() || response.Status == http.StatusInternalServerError && strings.Contains(reply.Error.Message, "tools") {
		return ToolsOffer{Refusal: reply.Error.Message, status: response.Status}
	}
	if count := promptTokens(reply); count == 0 || promptIsJudged || count != e.CountPrompt(ctx, "Hi") {
		return ToolsOffer{Seen: count > 0}
	}
	// Some servers count the messages alone.
	called := len(e.Ask(ctx, Question("What time is it?", RoomToReason, probeTools)).Read().ToolCalls) > 0
	return ToolsOffer{Seen: called, Dropped: !called}
}

// OfferSystem sends a system message, and returns the server's error, or "".
func (e *Endpoint) OfferSystem(ctx context.Context) (refusal string) {
	request := fmt.Appendf(nil, `{"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}],"temperature":0,"max_tokens":%d}`, Glance)
	if reported := e.Ask(ctx, request).Read().Error; reported != nil {
		return reported.Message
	}
	return ""
}
