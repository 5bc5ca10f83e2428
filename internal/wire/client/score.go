package client

import (
	"context"
	"encoding/json"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Score has the server read tokens as a prompt and give the logprob of each, and its top rivals, for wire.ReadScores to read.
// If no route does that, the response is that of the last one tried.
func (c *Client) Score(ctx context.Context, model string, tokens []int32, top int) (response Response) {
	type object = map[string]any
	// SGLang advises against echo with logprobs, and refuses a cap of 0 there.
	native := object{"input_ids": tokens, "return_logprob": true, "logprob_start_len": 0, "sampling_params": object{"max_new_tokens": 0}}
	if top > 1 {
		native["top_logprobs_num"], native["return_text_in_logprobs"] = top, true
	}
	echo := object{"prompt": tokens, "echo": true, "logprobs": top, "max_tokens": 1, "temperature": 0}
	if model != "" {
		echo["model"] = model
	}
	for _, route := range []struct {
		url    string
		fields object
	}{{c.address.root + "/generate", native}, {c.address.api + "/completions", echo}} {
		body, _ := json.Marshal(route.fields) // Numbers and strings always encode.
		response = c.waitOutBusy(ctx, func() outcome { return outcome{Response: c.fetch(ctx, route.url, body)} }).Response
		if response.Failure == nil && wire.ReadScores(response.Status, response.Body, len(tokens)) != nil {
			break
		}
	}
	return response
}
