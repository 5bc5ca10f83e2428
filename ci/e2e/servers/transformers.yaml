format: 1
known_failing:
  - case: "finish/call"
    oracle: well-formed
    reason: Reaching max_tokens inside a tool call gives HTTP 400, from the parser.
  - case: "{frame/*choices,combined-*/choices,tool-choice-choices}"
    oracle: framing
    reason: n is ignored.
  - case: "sampler/{temperature,top_p,seed}"
    oracle: sampler-settings
    reason: The temperature does nothing unless the model's generation_config.json sets do_sample.
  - case: "sampler-distribution"
    oracle: fits-distribution
    reason: The temperature does nothing unless the model's generation_config.json sets do_sample.
  - case: "{schema,combined-schema,api-schema/responses}"
    oracle: fits-schema
    reason: response_format is ignored.
  - case: "{stop/{inside,at-the-cap,after-result},combined-stop}"
    oracle: stop-strings
    reason: Stop strings stay in the reply.
  - case: "{tool-choice*,api-tool-choice*/responses}"
    oracle: tool-choice
    reason: tool_choice and parallel_tool_calls are ignored.
  - case: "completions-echo"
    oracle: completions
    reason: echo is ignored.
  - case: "completions-stop"
    oracle: completions
    reason: Stop strings stay in the reply.
  - case: "{channel-switch/effort,api-switch/responses}"
    oracle: reasoning-switch
    reason: A reasoning_effort of none is ignored.
  - case: "conversation/calls"
    oracle: reaches-prompt
    reason: The text beside an earlier call is dropped.
  - case: "conversation/reasoning"
    oracle: reaches-prompt
    reason: Reasoning that is sent back to the chat route is dropped.
  - case: "{responses{/*call*,-answers/call,-round-trip/*call*,-previous-id/call},same-on-every-api/responses/calls,api-tool-choice/responses,api-tool-choice-forced/responses/named}"
    oracle: framing
    reason: In Responses, a streamed call skips an output_index, and shares its own with the message after it.
  - case: "responses-previous-id"
    oracle: round-trip
    reason: previous_response_id is ignored, so the earlier turns are lost.
  - case: "responses-limit"
    oracle: finish-reason
    reason: A response that max_output_tokens cut has the status completed.
  - case: "batch/{8,after-result}"
    oracle: no-leak
    reason: A turn that ends inside its reasoning keeps the end-of-turn marker there.
  # The failure ends a case's rounds, which may leave batched inconclusive.
  - case: "batch/{8,after-result}"
    reason: frequency_penalty is applied as a repetition penalty, to the prompt's tokens too.
