package mockedservers_test

// Every dialect here is DERIVED from reading its server. README.md has the revisions.

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
)

// sgLang speculates, which the real one does only with its compiled kernels.
func sgLang(engine string) dialect {
	return dialect{
		refuse: func(asked gjson.Result) string {
			if asked.Get("stream").Bool() && asked.Get("[return_meta_info,return_prompt_token_ids]").Raw != "[]" {
				return `{"object":"error","message":"not in a stream","type":"BadRequest","param":null,"code":400}`
			}
			return ""
		},
		rewrite: func(p *piece) {
			for i, choice := range p.choices {
				if p.asked.Get("return_prompt_token_ids").Bool() {
					choice["prompt_token_ids"] = p.fields["prompt_token_ids"]
				}
				if p.asked.Get("return_meta_info").Bool() {
					choice["meta_info"] = metaInfo(p, p.engine.Get("choices").Array()[i])
				}
			}
			p.hideIDs()
		},
		routes: map[string]http.HandlerFunc{"POST /generate": generate(engine)},
	}
}

func metaInfo(p *piece, choice gjson.Result) object {
	info := object{"id": p.fields["id"], "cached_tokens": p.engine.Get("usage.prompt_tokens_details.cached_tokens").Int()}
	if proposed, accepted := p.drafts(); proposed > 0 {
		info["spec_num_proposed_drafts"], info["spec_num_correct_drafts"] = proposed, accepted
	}
	if p.asked.Get("logprobs").Bool() {
		info["output_token_logprobs"] = triples(choice.Get("logprobs.content.#.logprob"), choice.Get("token_ids"))
	}
	return info
}

func triples(logprobs, ids gjson.Result) (list [][]any) {
	for i, logprob := range logprobs.Array() {
		list = append(list, []any{logprob.Value(), ids.Array()[i].Int(), nil})
	}
	return list
}

func generate(engine string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The engine refuses a broken request.
		ids := gjson.GetBytes(body, "input_ids")
		post(r.Context(), w, engine+"/v1/completions", `{"echo":true,"logprobs":0,"max_tokens":0,"prompt":`+ids.Raw+`}`, func(reply io.Reader) {
			echo, _ := io.ReadAll(reply) // A cut reply gives too few scores.
			scores := triples(gjson.GetBytes(echo, "choices.0.logprobs.token_logprobs"), ids)
			_ = json.NewEncoder(w).Encode(object{"text": "", "meta_info": object{"input_token_logprobs": scores}})
		})
	}
}

func lucebox(string) dialect {
	return dialect{
		ignores: []string{"logprobs", "top_logprobs", "n", "response_format", "logit_bias"},
		rewrite: func(p *piece) {
			if p.hideIDs(); p.streamed() {
				p.renameFinish("stop", "length")
			} else {
				proposed, accepted := p.drafts()
				p.usage["accept_rate"], p.usage["timings"] = float64(accepted)/float64(max(proposed, 1)), object{}
			}
		},
	}
}

func oMLX(string) dialect {
	const keepAlive = `data: {"id":"chatcmpl-keepalive","created":0,"model":"keepalive","choices":[{"index":0,"delta":{"content":""},"finish_reason":null}]}` + "\n\n"
	return dialect{
		beforeWhole: "  ", beforeStream: keepAlive + ": keep-alive\n\n" + keepAlive,
		rewrite: func(p *piece) {
			p.hideIDs()
			p.hideUnaskedUsage()
			for _, choice := range p.choices {
				if choice["logprobs"] = nil; !p.streamed() && p.asked.Get("logprobs").Bool() {
					choice["logprobs"] = object{"content": []any{}}
				}
			}
		},
	}
}

func quantCpp(string) dialect {
	return dialect{
		ignores: []string{
			"logprobs", "top_logprobs", "n", "response_format", "logit_bias", "tools", "tool_choice", "parallel_tool_calls", "stop", "seed",
			"top_k", "top_p", "min_p", "frequency_penalty", "max_completion_tokens", "chat_template_kwargs", "reasoning_effort",
		},
		busy: `{"error":{"message":"busy","type":"server_error","code":"busy"}}`,
		rewrite: func(p *piece) {
			if p.hideIDs(); p.usage != nil {
				// It counts a quarter of the prompt's bytes, and not the end of the turn.
				const opening, perTurn = len("<|im_start|>assistant\n"), len("<|im_start|>\n<|im_end|>\n")
				size, written := opening, int(p.engine.Get("usage.completion_tokens").Int())
				for _, message := range p.asked.Get("messages").Array() {
					size += perTurn + len(message.Get("role").Str) + len(message.Get("content").Str)
				}
				if p.engine.Get("choices.0.finish_reason").Str == "stop" {
					written--
				}
				p.fields["usage"], p.dropped = object{"prompt_tokens": size / 4, "completion_tokens": written, "total_tokens": size/4 + written}, p.streamed()
			}
			p.renameFinish("stop", "length")
		},
	}
}
