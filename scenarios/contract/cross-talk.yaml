format: 1
name: cross-talk
description: No reply holds another request's random values, under load and when the cache is full of other conversations
matrix:
  turn:
    first: {echo: {words: 8}}
    after-result: tool-result
steps:
  - {name: fill, each: {request: 1..8}, task: $turn, system: true, sentinel: true, request: &greedy {temperature: 0, max_tokens: 32}}
  - {name: crowd, each: {stream: [false, true], request: 1..4}, task: $turn, system: true, concurrent: true, request: {<<: *greedy, stream: $stream}}
  - {name: alone, task: $turn, system: true, request: *greedy}
  - {name: return, again: fill, sentinel: false, concurrent: true}
checks: [no-cross-talk, known-answer: {at_least: 0.3}, batched: {at_least: 2}]
