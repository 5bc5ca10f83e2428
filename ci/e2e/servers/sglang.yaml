format: 1
known_failing:
  # framing always fails, and ordinary-client only if the second choice is the first to arrive.
  - case: "frame/*choices"
    reason: &ids With n above 1, each choice of a stream has an id of its own, so OpenAI's Go SDK keeps only one.
  - case: "{combined-*/choices,tool-choice-choices}"
    oracle: framing
    reason: *ids
  - case: "{combined-*/choices,tool-choice-choices}"
    oracle: ordinary-client
    reason: *ids
  - case: "tool-choice/single"
    oracle: tool-choice
    reason: With a tool_choice of auto, parallel_tool_calls is ignored.
  - case: "{tool-choice-forced,api-tool-choice-forced/*}/named"
    oracle: tool-choice
    reason: For a named tool_choice, the grammar of the qwen parser allows every tool.
  - case: "combined-calls/schema"
    oracle: tool-calls
    reason: With a response_format and the qwen3 reasoning parser, no tool can be called.
  - case: "messages-stop"
    oracle: finish-reason
    reason: A message that a stop sequence ended has the stop_reason end_turn.
  - case: "api-tool-choice-forced/messages"
    oracle: well-formed
    reason: A message gets HTTP 500 if the model writes a call whose arguments are not an object.
