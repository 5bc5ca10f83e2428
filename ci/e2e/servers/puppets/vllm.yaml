# A target is a glob of the families in ci/internal/puppets.
format: 1
known_failing:
  - case: schemas/ref
    target: "{llama,qwen,glm,mistral,kimi,gemma,minimax}"
    reason: A value under `$ref` becomes a string, even a number that the model wrote in JSON (`extract_types_from_schema`).
  - case: turns/text-between-calls
    target: "{hermes,qwen,glm,mistral,gemma}"
    reason: Text between calls vanishes (`_single_pass_parse`, Hermes's `extract_tool_calls`, Mistral's `_extract_args_json`).
  - case: turns/broken-call
    target: "{qwen,deepseek,minimax}"
    reason: Unstreamed, a value or call that is not closed vanishes (`_build_extracted_result`, DeepSeek's `extract_tool_calls`).
  - case: turns/ends-like-a-tag
    target: hermes
    reason: &held A stream never sends what it holds back, such as a last `<` (`extract_tool_calls_streaming`).
  - case: turns/{ends-like-a-tag,broken-call}
    target: granite
    reason: *held
