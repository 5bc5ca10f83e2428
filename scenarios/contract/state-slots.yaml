format: 1
name: state-slots
description: A short request gets the same reply whichever request had its slot before it
rounds: 16
steps:
  - {name: long, task: {echo: {words: 12}}, reasoning: false, logprobs: true, request: {temperature: 0, max_tokens: 24}}
  # With no system message these share next to nothing, so each starts its slot's recurrent state afresh.
  # An old state fades, so they and their replies are short.
  - &prose
    name: short
    each: {prompt: 1..4}
    task: prose
    reasoning: false
    logprobs: true
    request: {temperature: 0, max_tokens: 12}
  - {<<: *prose, name: more, each: {prompt: 1..14}}
  # The second of each pair follows itself, and so another request than at first.
  - {name: cold, again: short, flush: true, repeat: 2}
checks: [fidelity, same-prefill, deterministic, no-degeneration]
about: fidelity
