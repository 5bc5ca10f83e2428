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
  - case: "tool-choice-forced/named"
    oracle: tool-choice
    reason: A named tool_choice is ignored, with only a warning in the log.
  - case: "channel-switch/effort"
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
