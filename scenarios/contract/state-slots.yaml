format: 1
name: state-slots
description: A short request gets the same reply whichever request had its slot before it
rounds: 16
steps:
  - {name: long, task: {echo: {words: 12}}, pad: {tokens: 300, in: system}, request: {temperature: 0, max_tokens: 24}}
  # With no system message these share next to nothing, so each starts a slot's recurrent state afresh, and has few tokens in which to forget the old one.
  - {name: short, each: {prompt: 1..4}, task: prose, logprobs: true, request: &greedy {temperature: 0, max_tokens: 24}}
  - {name: more, each: {prompt: 1..12}, task: prose, logprobs: true, request: *greedy}
  # The second of each pair follows itself, and so another request than at first.
  - {name: cold, again: short, flush: true, repeat: 2}
checks: [fidelity, same-prefill, deterministic, no-degeneration]
about: fidelity
