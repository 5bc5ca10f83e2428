format: 1
known_failing:
  - case: "schema/object"
    oracle: fits-schema
    reason: A response_format of json_object is ignored unless it has a schema.
  - case: "stop/near-miss"
    oracle: stop-strings
    reason: A stream loses text that was held back for a stop string, if max_tokens falls there.
  - case: "tool-choice/single"
    oracle: tool-choice
    reason: With parallel_tool_calls false, a second call is still returned.
  - case: "{tool-choice-forced,api-tool-choice-forced/responses}/named"
    oracle: tool-choice
    reason: A named tool_choice is ignored, with only a warning in the log.
  - case: "{tool-choice-reasoning,tool-choice-choices,tool-choice-forced/required,api-tool-choice-forced/*/required}"
    oracle: tool-choice
    reason: A required tool_choice allows any text before the call, so a model that wants none runs on to max_tokens.
  - case: "{channel-switch/effort,api-switch/responses}"
    oracle: reasoning-switch
    reason: A reasoning_effort of none is ignored.
  - case: "combined-calls/schema"
    oracle: tool-calls
    reason: With a response_format, no tool can be called.
  - case: "conversation/loose-calls"
    oracle: well-formed
    reason: An earlier call whose arguments are empty or cut gets HTTP 500.
  - case: "conversation/reasoning-field"
    oracle: reaches-prompt
    reason: Reasoning that is sent back as reasoning, and not as reasoning_content, is dropped.
  - case: "conversation-tools/forms"
    oracle: reaches-prompt
    reason: A tool is refused if a property's schema is true.
  - case: "conversation-tools/nulls"
    oracle: well-formed
    reason: A tool whose description is null gets HTTP 500.
  - case: "conversation-tools/patterns"
    oracle: reaches-prompt
    reason: A tool is refused if a pattern is not anchored at both ends.
  - case: "completions-batch"
    oracle: completion-usage
    reason: The usage of a batch of prompts counts only the first.
  - case: "completions-echo"
    oracle: completions
    reason: echo is ignored.
  - case: "{responses*,same-on-every-api/responses,api-*/responses}"
    oracle: framing
    reason: Streamed Responses have no output_index or content_index, on which OpenAI's Python SDK raises.
  - case: "responses-limit"
    oracle: finish-reason
    reason: A response that max_output_tokens cut has the status completed.
  - case: "messages/wide"
    reason: A stream has no message_start if its first token is only a part of a character.
  - case: "messages-stop"
    oracle: finish-reason
    reason: A message that a stop sequence ended has the stop_reason end_turn.
  - case: "same-on-every-api-history/messages"
    oracle: same-on-every-api
    reason: A user's text that follows tool results in one message is put before them.
  - case: "api-switch/messages"
    oracle: reasoning-switch
    reason: Messages ignores a thinking of the type disabled.
  - case: "api-schema"
    oracle: fits-schema
    reason: Responses ignores text.format, and Messages output_config.format.
  - case: "api-tool-choice/messages"
    oracle: tool-choice
    reason: Messages ignores a tool_choice of none, and the name in one that names a tool.
  - case: "api-tool-choice-forced/messages/named"
    oracle: tool-choice
    reason: Messages ignores a tool_choice of none, and the name in one that names a tool.
  - case: "responses-forms/input"
    oracle: expect
    reason: Responses refuses an assistant's message that has no type.
