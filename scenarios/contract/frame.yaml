format: 1
name: frame
description: Replies keep to the protocol, streamed and not, with several choices, and when they repeat themselves on request
scriptable: true
matrix:
  reply:
    answer: {task: fact, n: 1, temperature: 0}
    # Some servers refuse several choices at temperature 0, where all would be the same.
    choices: {task: fact, n: 3, temperature: 0.01}
    call: {task: tool-call, n: 1, temperature: 0}
    call-choices: {task: tool-call, n: 3, temperature: 0.01}
    after-result: {task: tool-result, n: 1, temperature: 0}
steps:
  - name: alone
    each: {stream: [false, true]}
    task: $reply.task
    system: true
    optional: true
    request: {temperature: $reply.temperature, max_tokens: 100, stream: $stream, n: $reply.n}
  - name: together
    again: alone
    concurrent: true
  # This shows that there is something to say, should every choice be empty.
  - name: single
    again: alone
    request: {stream: false, n: 1}
checks: [framing, ordinary-client]
about: framing
---
format: 1
name: frame-repetition
description: A reply that repeats one token on request is complete, and has its ending
steps:
  - name: zeros
    each: {stream: [false, true]}
    reasoning: false
    request:
      messages:
        - &go {role: user, content: Go}
        - &zeros {role: assistant, content: "000000000000000000000000000000000000000000000000000000000000"}
        - *go
        - *zeros
        - *go
      temperature: 0
      max_tokens: 45
      stream: $stream
checks: [framing, ordinary-client]
