format: 1
known_failing:
  - case: "finish/call"
    oracle: well-formed
    reason: Reaching max_tokens inside a tool call gives HTTP 400, from the parser.
  - case: "frame/*choices"
    oracle: framing
    reason: n is ignored.
  - case: "sampler/{temperature,top_p,seed}"
    oracle: sampler-settings
    reason: The temperature does nothing unless the model's generation_config.json sets do_sample.
  - case: "sampler-distribution"
    oracle: fits-distribution
    reason: The temperature does nothing unless the model's generation_config.json sets do_sample.
  - case: "schema"
    oracle: fits-schema
    reason: response_format is ignored.
  - case: "stop/{inside,at-the-cap,after-result}"
    oracle: stop-strings
    reason: Stop strings stay in the reply.
  - case: "tool-choice*"
    oracle: tool-choice
    reason: tool_choice and parallel_tool_calls are ignored.
  - case: "completions-echo"
    oracle: completions
    reason: echo is ignored.
  - case: "completions-stop"
    oracle: completions
    reason: Stop strings stay in the reply.
