format: 1
name: tool-delta
description: The pieces of streamed calls join into the calls of the unstreamed reply, each with one id and one name
scriptable: true
matrix:
  calls:
    one: tool-call
    two: two-calls
    after-result: next-call
steps:
  - name: plain
    each: {question: 1..3}
    task: $calls
    request: {temperature: 0, max_tokens: 160, parallel_tool_calls: true}
  - name: streamed
    again: plain
    request: {stream: true}
  - name: together
    again: streamed
    concurrent: true
checks: [same-streamed, tool-calls, framing]
about: tool-calls
