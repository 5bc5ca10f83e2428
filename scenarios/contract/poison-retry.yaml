format: 1
name: poison-retry
description: A request that is sent again after its stream was abandoned gets a clean reply
order: last
matrix:
  reasoning: [true, false]
steps:
  - name: whole
    task: {echo: {words: 16}}
    system: true
    sentinel: true
    reasoning: $reasoning
    logprobs: true
    request: {temperature: 0, max_tokens: 60}
  - {name: abandoned, again: whole, hang_up: midway}
  - {name: retried, again: whole, sentinel: false}
  - {name: abandoned again, again: whole, hang_up: midway}
  - {name: retried as a stream, again: retried, request: {stream: true}}
checks: [deterministic]
