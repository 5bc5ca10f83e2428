# A target is a glob of the families in ci/internal/puppets.
format: 1
known_failing:
  - case: turns/broken-call
    target: "{hermes,qwen,mistral,deepseek,kimi,gemma,minimax,granite}"
    reason: &unparsed A broken call, or the text after a mentioned marker, vanishes (`parse_non_stream`, `parse_streaming_increment`).
  - case: turns/text-with-marker
    target: "{qwen,deepseek,kimi,gemma,minimax}"
    reason: *unparsed
  - case: turns/ends-like-a-tag
    target: "{hermes,llama,qwen,glm,granite}"
    reason: A stream loses a last `<` (`BaseFormatDetector.finish`).
  - case: turns/unknown-tool
    target: "{hermes,llama,mistral,deepseek,minimax,granite}"
    reason: A call of an unknown tool vanishes (`parse_base_json`).
  - case: turns/text-between-calls
    target: "{hermes,qwen,mistral,granite}"
    reason: Text between calls vanishes (`detect_and_parse`).
  - case: turns/text-like-call
    target: llama
    reason: An answer that is a JSON object vanishes (`Llama32Detector.has_tool_call`).
  - case: "{schemas/ref,values/text-like-null}"
    target: "{qwen,minimax}"
    reason: A value under `$ref` becomes a string, and `"null"` becomes null (`_convert_param_value`).
  - case: values/closing-tag
    target: "{qwen,gemma,minimax}"
    reason: What follows a closing tag inside a value vanishes (`tool_call_parameter_regex`, `_parse_gemma4_args`).
  - case: "{control,way-in/json-result}"
    oracle: well-formed
    target: deepseek
    reason: A past call gives HTTP 400, since the model's own template takes arguments as text (`parse_tool_call_arguments`).
