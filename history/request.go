package history

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Request is what the oracles need to know of a chat request.
type Request struct {
	Messages []Message
	// Tools is the JSON of the tools offered, or "".
	Tools string
	// ToolChoice is auto, none, required, or the name of the tool to call if NamedTool is set.
	ToolChoice string
	NamedTool  bool
	// Choices is the number of replies asked for.
	Choices int
	// Effort is the reasoning_effort asked for, or "".
	Effort string
	// Temperature is 1 if the request leaves it to the server.
	Temperature float64
	// TopOne is set for a top_k of 1. Some servers ignore that, so the checks that run on every case go by Temperature.
	TopOne bool
	// Cap is the most tokens that the reply may have, or 0.
	Cap         int
	Stream      bool
	StopStrings bool
	// KeepsMarkers is set when the request asks to see special tokens or to run past the end of the turn.
	KeepsMarkers bool
	// Steered is set when something besides the model and the temperature chooses the tokens.
	Steered bool
}

// Message is one turn of a request, as text.
type Message struct{ Role, Text string }

// ReadRequest reads a chat request's body.
func ReadRequest(body []byte) Request {
	fields := gjson.ParseBytes(body).Map()
	given := func(key string) bool {
		value := fields[key]
		return value.Type != gjson.Null && value.Raw != "[]" && value.Raw != "{}" && value.Raw != `""`
	}
	request := Request{
		Temperature:  1,
		TopOne:       fields["top_k"].Int() == 1,
		Cap:          int(max(0, fields["max_tokens"].Int(), fields["max_completion_tokens"].Int())),
		Effort:       fields["reasoning_effort"].Str,
		Stream:       fields["stream"].Bool(),
		StopStrings:  given("stop") || given("stop_token_ids"),
		KeepsMarkers: fields["ignore_eos"].Bool() || fields["min_tokens"].Int() > 0 || fields["skip_special_tokens"].Type == gjson.False,
	}
	if given("temperature") {
		request.Temperature = fields["temperature"].Float()
	}
	request.Choices, request.ToolChoice = max(1, int(fields["n"].Int())), cmp.Or(fields["tool_choice"].Str, "auto")
	if name := fields["tool_choice"].Get("function.name").Str; name != "" {
		request.ToolChoice, request.NamedTool = name, true
	}
	if given("tools") {
		request.Tools = fields["tools"].Raw
	}
	for key, neutral := range map[string]string{
		"frequency_penalty": "0", "presence_penalty": "0", "repetition_penalty": "1", "repeat_penalty": "1",
		"ignore_eos": "false", "min_tokens": "0", "tool_choice": "auto", "response_format": "",
		"logit_bias": "", "grammar": "", "json_schema": "", "guided_json": "", "structured_outputs": "",
	} {
		isPlainText := key == "response_format" && fields[key].Get("type").Str == "text"
		request.Steered = request.Steered || given(key) && fields[key].String() != neutral && !isPlainText
	}
	for _, message := range fields["messages"].Array() {
		request.Messages = append(request.Messages, Message{message.Get("role").String(), messageText(message)})
	}
	return request
}

func messageText(message gjson.Result) string {
	var parts []string
	for _, part := range message.Get("content").Array() {
		if part.IsObject() {
			part = part.Get("text")
		}
		parts = append(parts, part.String())
	}
	if calls := message.Get("tool_calls"); calls.Exists() {
		parts = append(parts, calls.Raw)
	}
	return strings.Join(parts, "\n")
}

// Greedy reports whether the request asks for the likeliest token every time.
func (r Request) Greedy() bool { return r.Temperature == 0 || r.TopOne }

// ForcesCall reports whether the request leaves the model no choice but to call a tool.
func (r Request) ForcesCall() bool { return r.NamedTool || r.ToolChoice == "required" }

// RendersFreely reports whether healthy servers may make different prompts of the request: they
// re-encode tool definitions, and not all of them pass an effort on to the template.
func (r Request) RendersFreely() bool { return r.Tools != "" || r.Effort != "" }

// HitCap reports whether the token cap or the context ended a reply, whatever reason it gives:
// some servers always say "stop".
func (r Request) HitCap(reply wire.Reply) bool {
	return reply.FinishReason == "length" || reply.Usage != nil && r.Cap > 0 && reply.Usage.CompletionTokens >= r.Cap
}

// Text is all the text that the request shows the model.
func (r Request) Text() string {
	var text strings.Builder
	for _, message := range r.Messages {
		text.WriteString(message.Text + "\n")
	}
	return text.String() + r.Tools
}

// Essentials returns a request less the fields that change only where it goes, what cache it may use and how the reply is reported.
func Essentials(request []byte) []byte {
	incidental := []string{
		"model", "stream", "stream_options", "logprobs", "top_logprobs",
		"return_token_ids", "return_meta_info", "return_prompt_token_ids", "cache_prompt", "cache_salt",
	}
	keys := gjson.GetBytes(request, "@keys").Array()
	for _, field := range incidental {
		for _, key := range keys {
			if key.Str == field { // It may be there twice.
				request, _ = sjson.DeleteBytes(request, field) // The paths are valid.
			}
		}
	}
	return request
}
