format: 1
name: budget
description: A reply has no more tokens than max_tokens, under either name, and no fewer than it claims
scriptable: true
matrix:
  cap:
    max_tokens: {name: max_tokens, task: {echo: {words: 24}}, sizes: 1..18}
    max_completion_tokens: {name: max_completion_tokens, task: {echo: {words: 24}}, sizes: [1, 4, 7]}
    # These caps fall inside characters.
    wide: {name: max_tokens, task: {echo: {words: 12, script: wide}}, sizes: 2..7}
    after-result: {name: max_tokens, task: tool-result, sizes: [1, 3, 5]}
steps:
  - name: short
    task: $cap.task
    system: true
    reasoning: false
    cut: true
    optional: true
    request: {temperature: 0, $cap.name: 2}
  - name: sweep
    again: short
    each: {size: $cap.sizes, stream: [false, true]}
    request: {$cap.name: $size, stream: $stream}
  - name: together
    again: short
    each: {size: [1, 3, 5, 6]}
    concurrent: true
    logprobs: true
    request: {$cap.name: $size}
checks: [token-cap]
