package runner

import (
	"encoding/json"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/scenarios"
)

// reasoningTokens is added to the cap of a generated request whose answer matters, if the model thinks first.
const reasoningTokens = 1024

// adapt adds to a request what this server needs, or is known to take.
func (t *target) adapt(request scenarios.Request, asked history.Request) []byte {
	body := t.reword(request)
	add := func(wanted bool, key string, value any) {
		if wanted && !gjson.GetBytes(body, key).Exists() {
			body, _ = sjson.SetBytes(body, key, value) // The keys and the values are ours.
		}
	}
	add(t.Model != "", "model", t.Model)
	add(asked.Stream && t.StreamUsage && !request.Literal, "stream_options", map[string]bool{"include_usage": true})
	metaInfo := t.MetaInfo && !asked.Stream
	add(metaInfo && (request.Logprobs || !request.Literal), "return_meta_info", true)
	if request.Logprobs {
		// llama.cpp refuses logprobs in a stream that has tools.
		available := t.Logprobs && (!asked.Stream || t.StreamLogprobs && asked.Tools == "")
		add(available, "logprobs", true)
		add(available && t.TopLogprobs > 0, "top_logprobs", t.TopLogprobs)
		add(t.returnsIDs && (!asked.Stream || t.streamsIDs), "return_token_ids", true)
		add(metaInfo, "return_prompt_token_ids", true)
	}
	silenced := request.NoReasoning && t.noReasoning[0] != ""
	add(silenced, t.noReasoning[0], json.RawMessage(t.noReasoning[1]))
	for _, limit := range []string{"max_tokens", "max_completion_tokens"} {
		if t.Reasons && !silenced && !request.Literal && (request.Answer != "" || request.Calls != nil) && gjson.GetBytes(body, limit).Exists() {
			body, _ = sjson.SetBytes(body, limit, asked.Cap+reasoningTokens)
		}
	}
	return body
}

// reword says the same in other words, for a target that is known not to take a generated request as it is. The paths are valid.
func (t *target) reword(request scenarios.Request) []byte {
	body := request.Body
	if request.Literal {
		return body
	}
	if limit := gjson.GetBytes(body, "max_tokens"); limit.Exists() && t.Declared.Lacks("max_tokens") {
		body, _ = sjson.DeleteBytes(body, "max_tokens")
		if !t.Declared.Lacks("max_completion_tokens") {
			body, _ = sjson.SetRawBytes(body, "max_completion_tokens", []byte(limit.Raw))
		}
	}
	if first := gjson.GetBytes(body, "messages.0"); t.NoSystem != "" && first.Get("role").Str == "system" {
		body, _ = sjson.DeleteBytes(body, "messages.0")
		body, _ = sjson.SetBytes(body, "messages.0.content", first.Get("content").Str+"\n\n"+gjson.GetBytes(body, "messages.0.content").Str)
	}
	return body
}
