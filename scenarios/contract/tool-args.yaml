format: 1
name: tool-args
description: Awkward arguments arrive as they were dictated, with their types, spaces and nesting
matrix:
  turn:
    first: tool-call
    after-result: next-call
steps:
  - name: plain
    each: {arguments: [digits, whitespace, nested, array, boolean, empty]}
    task: {$turn: {arguments: $arguments}}
    request: {temperature: 0, max_tokens: 160}
  - name: streamed together
    again: plain
    concurrent: true
    request: {stream: true}
checks: [tool-calls, same-streamed]
about: tool-calls
