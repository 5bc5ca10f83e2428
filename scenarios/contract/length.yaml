format: 1
name: length
description: Answers stay right on each side of the usual block, chunk and window sizes, and at every length in a span
matrix:
  lengths:
    # One more word is one more token, so these meet every offset of a block of 32. The padding only keeps the system message the same.
    consecutive: {name: copy, each: {words: 1..32}, task: {echo: {words: $words}}, pad: {tokens: 1, in: system}, request: {temperature: 0, max_tokens: 40}}
    # A reply that starts just below a size crosses it.
    small: &ladder
      name: copy
      each: {tokens: [250, 290, 390, 500]}
      task: {echo: {words: 20}}
      pad: {tokens: $tokens, in: system}
      concurrent: true
      request: {temperature: 0, max_tokens: 40, stream: true}
    large: {<<: *ladder, concurrent: false, each: {tokens: [550, 1020, 1070, 1500, 2040, 2100, 3100, 4090, 4150]}}
steps:
  - {name: short, each: {question: 1..2}, task: {echo: {words: 20}}, system: true, sentinel: true, request: {temperature: 0, max_tokens: 40}}
  - $lengths
checks: [known-answer: {trust_sentinels: false}, no-degeneration]
about: known-answer
