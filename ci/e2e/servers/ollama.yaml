format: 1
known_failing:
  - case: "budget/max_completion_tokens"
    oracle: token-cap
    reason: max_completion_tokens is ignored.
  - case: "{frame/*choices,combined-*/choices,tool-choice-choices}"
    oracle: framing
    reason: n is ignored.
  # What the model then writes may repeat itself, and so fail other checks too.
  - case: "input-loss-overflow"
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
  - case: "stop/at-the-cap"
    oracle: stop-strings
    reason: A stop string in the last token that max_tokens allows stays in the reply.
  - case: "{tool-choice*,api-tool-choice*}"
    oracle: tool-choice
    reason: tool_choice and parallel_tool_calls are ignored.
  - case: "channel-switch/variable"
    oracle: reasoning-switch
    reason: chat_template_kwargs is ignored, so enable_thinking is too.
  - case: "combined-calls/schema"
    reason: With a response_format, no tool can be called.
  - case: "conversation/developer*"
    oracle: reaches-prompt
    reason: A developer message is not taken for a system message, so a template that has no such role drops it.
  - case: "conversation/loose-calls"
    oracle: reaches-prompt
    reason: A call whose content is an empty list is attached to the message before it, and lost.
  - case: "conversation/reasoning*"
    oracle: reaches-prompt
    reason: Reasoning that is sent back as reasoning_content, and not as reasoning, is dropped.
  - case: "conversation{/values,-schemas/text}"
    oracle: reaches-prompt
    reason: In tools and earlier calls, <, > and & reach the model as escapes.
  - case: "conversation-schemas/{unions,keywords}"
    oracle: reaches-prompt
    reason: A tool's schema loses $ref, oneOf, additionalProperties, default, pattern and minimum.
  - case: "conversation-tools/forms"
    oracle: reaches-prompt
    reason: A tool is refused if a property's schema is true.
  - case: "completions-echo"
    oracle: completions
    reason: echo is ignored.
  - case: "completions-rendered"
    oracle: completions
    reason: /v1/completions puts the chat template around the prompt.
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
  - case: "tool-choice-reasoning"
    oracle: well-formed
    reason: After 31 equal tokens a reply ends, with no finish reason.
  - case: "tool-choice-reasoning"
    oracle: framing
    reason: After 31 equal tokens a reply ends, with no finish reason.
  - case: "api-schema/messages"
    oracle: fits-schema
    reason: Messages ignores output_config.format.
  - case: "api-tool-choice-forced/messages/named"
    oracle: framing
    reason: An empty message has null as its content, and not a list.
