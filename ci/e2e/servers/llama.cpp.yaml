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
  - case: "completions-batch"
    oracle: completion-usage
    reason: The usage of a batch of prompts counts only the first.
  - case: "completions-echo"
    oracle: completions
    reason: echo is ignored.
