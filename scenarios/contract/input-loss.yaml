format: 1
name: input-loss
description: The model sees all of a long prompt, from its head to its tail
matrix:
  tokens: [400, 2000, 6500]
steps:
  - {name: short, each: {question: 1..2}, task: needle, system: true, sentinel: true, request: &greedy {temperature: 0, max_tokens: 24}}
  # Each needle but the last parts the prompt from the shared padding, and so costs a cold prefill from there on.
  - name: tail
    each: {stream: [false, true]}
    task: {needle: {depth: 1}}
    pad: &system {tokens: $tokens, in: system}
    request: {<<: *greedy, stream: $stream}
  - {name: middle, task: {needle: {depth: 0.5}}, pad: *system, request: *greedy}
  - {name: head, task: {needle: {depth: 0}}, system: true, pad: {tokens: $tokens, in: user}, request: *greedy}
checks: [known-answer: {trust_sentinels: false}, whole-prompt]
---
format: 1
name: input-loss-overflow
description: A prompt that is longer than the context is refused, and not silently cut
steps:
  - name: too long
    task: {needle: {depth: 0}}
    pad: {context: 1.4}
    invalid: maybe
    request: {temperature: 0, max_tokens: 8}
checks: [whole-prompt]
