format: 1
name: logprobs
description: Logprobs are probabilities that spell the reply, in both modes, under speculation and under a narrow sampler
matrix:
  reply:
    prose: {task: prose, checks: &greedy [sound-logprobs, no-flat-logits, same-prefill], request: {max_tokens: 24, temperature: 0}}
    drafted: {task: {echo: {words: 16}}, checks: *greedy, request: {max_tokens: 24, temperature: 0}}
    wide: {task: {echo: {words: 6, script: wide}}, checks: *greedy, request: {max_tokens: 24, temperature: 0}}
    narrow: {task: prose, checks: [sound-logprobs, no-flat-logits], request: {max_tokens: 24, temperature: 0.01, top_p: 0.3, seed: 1}}
steps:
  - name: plain
    each: {prompt: 1..2}
    task: $reply.task
    system: true
    reasoning: false
    cut: true
    logprobs: true
    request: $reply.request
  # Asked for whatever the probe found, since support must not depend on the mode.
  - name: streamed
    again: plain
    optional: true
    request: {stream: true, logprobs: true}
  - name: together
    again: plain
    concurrent: true
checks: $reply.checks
about: sound-logprobs
