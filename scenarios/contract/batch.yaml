format: 1
name: batch
description: A greedy reply is the same alone and in a batch, whatever its neighbours' lengths and sampler settings
matrix:
  batch:
    # Only prose is unsure enough to show a neighbour's temperature.
    "2": {greedy: 1..1, others: 1..1, task: prose}
    "3": {greedy: 1..2, others: 1..1, task: &echo {echo: {words: 12}}}
    "4": {greedy: 1..2, others: 1..2, task: *echo}
    "8": {greedy: 1..4, others: 1..4, task: *echo}
    after-result: {greedy: 1..2, others: 1..2, task: tool-result}
steps:
  - name: alone
    each: {request: $batch.greedy}
    task: $batch.task
    system: true
    sentinel: true
    logprobs: true
    request: {temperature: 0, max_tokens: 32}
  - {name: first, again: alone, sentinel: false, concurrent: true}
  - name: neighbours
    each: {request: $batch.others}
    task: prose
    pad: {tokens: 200}
    concurrent: true
    request: {temperature: 1, seed: 1, frequency_penalty: 1.5, max_tokens: 24}
  - {name: between, again: alone}
  # Only streams show that a batch was one.
  - {name: neighbours again, again: neighbours, concurrent: true, request: {stream: true}}
  - {name: last, again: first, concurrent: true, request: {stream: true}}
checks: [deterministic, no-degeneration, batched]
about: batched
