format: 1
known_failing:
  - case: "budget/max_completion_tokens"
    oracle: token-cap
    reason: max_completion_tokens is ignored.
  - case: "frame/*choices"
    oracle: framing
    reason: n is ignored.
  - case: "input-loss-overflow"
    oracle: whole-prompt
    reason: A prompt that is too long is cut silently.
  - case: "logprobs/wide"
    oracle: sound-logprobs
    reason: The bytes of a token that is part of a character are those of U+FFFD.
  - case: "sampler/{top_k,min_p,logit_bias}"
    oracle: sampler-settings
    reason: The OpenAI route ignores top_k, min_p and logit_bias.
  - case: "sampler/frequency_penalty"
    oracle: sampler-settings
    reason: The runner that serves Qwen3 ignores frequency_penalty, even at 50.
  - case: "schema/object"
    reason: After 31 equal tokens a reply ends, with no finish reason.
  - case: "stop/at-the-cap"
    oracle: stop-strings
    reason: A stop string in the last token that max_tokens allows stays in the reply.
  - case: "tool-choice*"
    oracle: tool-choice
    reason: tool_choice and parallel_tool_calls are ignored.
  - case: "{responses/two-calls,responses-round-trip/calls,same-on-every-api/responses/calls}"
    oracle: framing
    reason: Streamed calls of Responses share an output_index, on which OpenAI's Python SDK raises.
  - case: "responses-limit"
    oracle: finish-reason
    reason: A response that max_output_tokens cut has the status completed.
  - case: "responses-previous-id/*"
    oracle: round-trip
    reason: previous_response_id is ignored, so the earlier turns are lost.
  - case: "messages-stop"
    oracle: finish-reason
    reason: A message that a stop sequence ended has the stop_reason end_turn.
