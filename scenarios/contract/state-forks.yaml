format: 1
name: state-forks
description: A prompt that parts from a cached one, before or after a snapshot of recurrent state, gets the reply that it gets cold
# Recurrent state cannot be wound back, so servers keep snapshots of it. llama.cpp's are at the start of the last user
# message, and 516 and 4 tokens before the prompt's end. vLLM's are at the ends of blocks, which on hybrids have hundreds of tokens.
rounds: 16
steps:
  - {name: trunk, task: prose, system: true, pad: {tokens: 860, fresh: true}, request: {temperature: 0, max_tokens: 8}}
  # The shorter padding is the start of the longer, so each parts from the last just before its question.
  - name: forks
    each: {tokens: [860, 600, 400, 200]}
    task: prose
    system: true
    pad: {tokens: $tokens, fresh: true}
    logprobs: true
    request: &greedy {temperature: 0, max_tokens: 24}
  - name: more forks
    each: {question: 1..4, tokens: [300, 140, 60]}
    task: prose
    system: true
    pad: {tokens: $tokens, fresh: true}
    logprobs: true
    request: *greedy
  - {name: cold, again: forks, flush: true}
checks: [fidelity, same-prefill, deterministic, no-degeneration]
about: fidelity
