// Package compare weighs a target's reply by another server's, live or recorded. Such a reference cannot be made to
// follow the target's tokens unless it has a scoring route, so a replay mostly ends where the two replies part.
package compare

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// Answer is a reply, less all that a comparison does not need.
type Answer struct {
	Content      history.Bytes  `json:"content,omitempty"`
	Reasoning    history.Bytes  `json:"reasoning,omitempty"`
	Calls        []history.Call `json:"calls,omitempty"`
	Finish       string         `json:"finish"`
	PromptTokens int            `json:"prompt_tokens,omitempty"`
	Tokens       int            `json:"tokens,omitempty"`
	Steps        []Step         `json:"steps,omitempty"`
}

// Step has the token that was emitted, and then its rivals, best first.
type Step []Choice

// Choice is a token with its logprob, and the logprob that it had when the request was sent again.
type Choice struct {
	Text           string
	Logprob, Again float32
}

// farBehind is the lead, in nats, from which it no longer matters how large a lead is.
const farBehind = 5

// AnswerOf keeps what matters of a reply.
func AnswerOf(reply wire.Reply) Answer {
	a := Answer{Content: []byte(reply.Content), Reasoning: []byte(reply.Reasoning), Finish: reply.FinishReason}
	for _, call := range reply.ToolCalls {
		a.Calls = append(a.Calls, history.Call{Name: call.Name, Arguments: call.Arguments})
	}
	if reply.Usage != nil {
		a.PromptTokens, a.Tokens = reply.Usage.PromptTokens, reply.Usage.CompletionTokens
	}
	for _, entry := range reply.Logprobs {
		a.Steps = append(a.Steps, stepOf(entry))
	}
	return a
}

// stepOf gives no rivals to an entry whose logprobs say nothing: a placeholder, or a split character's.
func stepOf(entry wire.TokenLogprob) Step {
	choiceOf := func(c wire.Candidate) Choice {
		rounded := float32(math.Round(c.Logprob*1000) / 1000)
		return Choice{string(c.Bytes), rounded, rounded}
	}
	finite := func(c wire.Candidate) bool { return math.Abs(c.Logprob) < 1e4 }
	if !finite(entry.Candidate) {
		return Step{{Text: string(entry.Bytes)}}
	}
	step := Step{choiceOf(entry.Candidate)}
	if !slices.ContainsFunc(entry.Top, func(c wire.Candidate) bool { return string(c.Bytes) == step[0].Text }) {
		return step
	}
	for _, rival := range entry.Top {
		if finite(rival) && step.find(string(rival.Bytes)) == nil && step[0].Logprob-step[len(step)-1].Logprob < farBehind {
			step = append(step, choiceOf(rival))
		}
	}
	return step
}

func (s Step) find(text string) *Choice {
	if i := slices.IndexFunc(s, func(c Choice) bool { return c.Text == text }); i >= 0 {
		return &s[i]
	}
	return nil
}

// NoteRepeat takes the noise from a second reply to the same request, as far as that has the same tokens.
func (a Answer) NoteRepeat(again Answer) {
	for i := range min(len(a.Steps), len(again.Steps)) {
		for j, choice := range a.Steps[i] {
			if other := again.Steps[i].find(choice.Text); other != nil && len(again.Steps[i]) > 1 {
				a.Steps[i][j].Again = other.Logprob
			}
		}
		if a.Steps[i][0].Text != again.Steps[i][0].Text {
			return
		}
	}
}

// MarshalJSON writes [text, logprob] or [text, logprob, again], since baselines are mostly these.
func (c Choice) MarshalJSON() ([]byte, error) {
	if c.Again == c.Logprob {
		return json.Marshal([]any{history.Bytes(c.Text), c.Logprob})
	}
	return json.Marshal([]any{history.Bytes(c.Text), c.Logprob, c.Again})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Choice) UnmarshalJSON(data []byte) error {
	var text history.Bytes
	fields := []any{&text, &c.Logprob, &c.Again}
	if err := json.Unmarshal(data, &fields); err != nil || len(fields) < 2 {
		return errors.New("a token must be a list of its text and one or two logprobs")
	}
	if c.Text = string(text); len(fields) == 2 {
		c.Again = c.Logprob
	}
	return nil
}

// Response spells the answer as a server would, for the history.
func (a Answer) Response() history.Response {
	type object = map[string]any
	var calls, entries []object
	for i, call := range a.Calls {
		calls = append(calls, object{"id": "call_" + strconv.Itoa(i), "type": "function", "function": call})
	}
	spell := func(c Choice) object { return object{"token": c.Text, "logprob": c.Logprob} }
	for _, step := range a.Steps {
		entry, top := spell(step[0]), []object{}
		for _, choice := range step {
			top = append(top, spell(choice))
		}
		entry["top_logprobs"], entries = top, append(entries, entry)
	}
	message := object{"role": "assistant", "content": string(a.Content), "reasoning_content": string(a.Reasoning), "tool_calls": calls}
	body, _ := json.Marshal(object{ // It is plain data, with finite numbers.
		"choices": []object{{"index": 0, "message": message, "finish_reason": a.Finish, "logprobs": object{"content": entries}}},
		"usage":   object{"prompt_tokens": a.PromptTokens, "completion_tokens": a.Tokens},
	})
	return history.Response{Status: http.StatusOK, ContentType: "application/json", Body: body}
}
