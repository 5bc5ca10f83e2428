# A target is a glob of the families in ci/internal/puppets.
format: 1
known_failing:
  - case: turns/broken-call
    reason: A broken call vanishes, and the finish reason may still be `tool_calls` (`ToolCallFormatter`, GLM's `parse_tool_call`).
    target: "{hermes,qwen,glm,mistral,gemma,minimax,granite}"
  - case: turns/ends-like-a-tag
    target: "{hermes,qwen,glm,kimi,gemma,minimax,granite}"
    reason: A text loses a last `<` (`TextStateMachine.discard`).
  - case: "{schemas/ref,values/text-like-null}"
    target: "{qwen,minimax}"
    reason: A value under `$ref` can become a string, and `"null"` becomes null (`_convert_param_value`).
  - case: values/leading-space
    target: "{glm,minimax}"
    reason: A value loses all its indentation (`parse_tool_call`).
  - case: turns/text-between-calls
    target: mistral
    reason: Text between calls vanishes (`_parse_header_calls`).
