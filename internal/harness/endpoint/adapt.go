package endpoint

import (
	"encoding/json"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/scenarios"
)

// reasoningTokens is added to the cap of a generated request whose answer matters, if the model thinks first.
const reasoningTokens = 1024

// usualLimit is the max_tokens of a request that has none, on the API that demands one.
const usualLimit = 1024

// Adapt adds to a request what this server needs, or is known to take.
func (e *Endpoint) Adapt(request scenarios.Request, asked history.Request) []byte {
	body := e.Reword(request)
	add := func(wanted bool, key string, value any) {
		if wanted && !gjson.GetBytes(body, key).Exists() {
			body, _ = sjson.SetBytes(body, key, value) // The keys and the values are ours.
		}
	}
	add(e.Model != "", "model", e.Model)
	add(e.API == wire.Messages && !gjson.GetBytes(body, "max_completion_tokens").Exists(), "max_tokens", usualLimit)
	add(asked.Stream && e.StreamUsage && !request.Literal, "stream_options", map[string]bool{"include_usage": true})
	metaInfo := e.MetaInfo && !asked.Stream
	add(metaInfo && (request.Logprobs || !request.Literal), "return_meta_info", true)
	if request.Logprobs {
		// llama.cpp refuses logprobs in a stream that has tools.
		available := e.Logprobs && (!asked.Stream || e.StreamLogprobs && asked.Tools == "")
		add(available, "logprobs", true)
		add(available && e.TopLogprobs > 0, "top_logprobs", e.TopLogprobs)
		add(e.returnsIDs && (!asked.Stream || e.streamsIDs), "return_token_ids", true)
		add(metaInfo, "return_prompt_token_ids", true)
	}
	silenced := request.NoReasoning && e.NoReasoning[0] != ""
	add(silenced, e.NoReasoning[0], json.RawMessage(e.NoReasoning[1]))
	for _, limit := range []string{"max_tokens", "max_completion_tokens"} {
		if e.Reasons && !silenced && !request.Literal && (request.Answer != "" || request.Calls != nil) && gjson.GetBytes(body, limit).Exists() {
			body, _ = sjson.SetBytes(body, limit, asked.Cap+reasoningTokens)
		}
	}
	return body
}

// Reword says the same in other words, for a target that is known not to take a generated request as it is. The paths are valid.
func (e *Endpoint) Reword(request scenarios.Request) []byte {
	body := request.Body
	if request.Literal {
		return body
	}
	if limit := gjson.GetBytes(body, "max_tokens"); limit.Exists() && e.Declared.Lacks("max_tokens") {
		body, _ = sjson.DeleteBytes(body, "max_tokens")
		if !e.Declared.Lacks("max_completion_tokens") {
			body, _ = sjson.SetRawBytes(body, "max_completion_tokens", []byte(limit.Raw))
		}
	}
	if first := gjson.GetBytes(body, "messages.0"); e.NoSystem != "" && first.Get("role").Str == "system" {
		body, _ = sjson.DeleteBytes(body, "messages.0")
		body, _ = sjson.SetBytes(body, "messages.0.content", first.Get("content").Str+"\n\n"+gjson.GetBytes(body, "messages.0.content").Str)
	}
	return body
}
