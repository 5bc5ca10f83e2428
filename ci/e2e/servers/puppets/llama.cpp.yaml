# A target is a glob of the families in ci/internal/puppets.
format: 1
known_failing:
  - case: turns/ends-like-a-tag
    target: "{hermes,qwen,glm,harmony,deepseek,kimi,gemma,minimax,granite}"
    reason: A text loses a last `<`, as if a tag might follow (`common_chat_peg_parse`).
  - case: values/{leading-space,outer-newline,trailing-space,blank}
    target: "{qwen,glm,minimax}"
    reason: A value loses a space or newline at its ends (`common_chat_peg_mapper::map`).
  - case: values/ends-like-a-tag
    target: minimax
    reason: After a value that ends in `<`, the grammar misses the closing tag, and the reply is an error (`gbnf_excluding_pattern`).
  - case: schemas/keys
    target: minimax
    reason: A stream takes the key `paths` for `path`, and ends in an error (`string_diff`).
  - case: control
    target: deepseek
    reason: No call is parsed. The model's own template takes arguments as text, and is probed with an object (`analyze_tools`).
