format: 1
name: state-forks
description: A prompt that parts from a cached one, before or after a snapshot of recurrent state, gets the reply that it gets cold
# Recurrent state cannot be wound back, so servers keep snapshots of it. llama.cpp's are at the start of the last user
# message, and 516 and 4 tokens before the prompt's end. vLLM's are at the ends of blocks, which on hybrids have hundreds of tokens.
rounds: 16
steps:
  # A wrong state fades, so the replies are short, and do not open with stock reasoning.
  - &prose
    name: trunk
    task: prose
    system: true
    pad: {tokens: 860, fresh: true}
    reasoning: false
    logprobs: true
    request: {temperature: 0, max_tokens: 12}
  - {name: next turn, again: trunk, from_reply: next-turn}
  # A shorter padding is the start of a longer one. So each of these parts from the last between two snapshots, just before a question.
  - {<<: *prose, name: between, each: {question: 1..4, tokens: [620, 460, 380]}, pad: &shorter {tokens: $tokens, fresh: true}}
  # The last of these parts before every snapshot.
  - {<<: *prose, name: forks, each: {tokens: [620, 400, 100]}, pad: *shorter}
  - {name: cold, again: forks, flush: true}
checks: [fidelity, same-prefill, deterministic, no-degeneration]
about: fidelity
