format: 1
name: messages
description: /v1/messages keeps to its grammar of events, blocks, stop reasons and usage, and a stream adds up to the whole reply
scriptable: true
matrix:
  turn:
    answer: {task: fact, reasoning: true, questions: [1]}
    call: {task: tool-call, reasoning: true, questions: [1]}
    two-calls: {task: two-calls, reasoning: true, questions: [1]}
    after-result: {task: tool-result, reasoning: true, questions: [1]}
    # The first token is then often a part of a character, which gives a stream nothing to send.
    wide: {task: {echo: {words: 3, script: wide}}, reasoning: false, questions: 1..2}
steps:
  - name: whole
    api: messages
    each: {question: $turn.questions}
    task: $turn.task
    reasoning: $turn.reasoning
    system: true
    request: {temperature: 0, max_tokens: 160}
  - name: streamed
    again: whole
    request: {stream: true}
checks: [framing, ordinary-client, same-streamed, usage, finish-reason]
---
format: 1
name: messages-answers
description: Tools and their results reach the model through /v1/messages, and its calls come back
scriptable: true
matrix:
  turn:
    call: {task: tool-call, check: tool-calls}
    after-result: {task: tool-result, check: known-answer}
steps:
  - name: asked
    api: messages
    each: {question: 1..2, stream: [false, true]}
    task: $turn.task
    request: {temperature: 0, max_tokens: 160, stream: $stream}
checks: [$turn.check]
---
format: 1
name: messages-round-trip
description: A reply's own blocks can be sent back to /v1/messages, and reach the next prompt with what follows them
matrix:
  turn:
    answer: {task: fact, reasoning: false, request: {temperature: 0, max_tokens: 160}}
    calls: {task: two-calls, reasoning: false, request: {temperature: 0, max_tokens: 160}}
    reasoning: {task: fact, reasoning: true, request: &thinking {temperature: 0, max_tokens: 160, reasoning_effort: low}}
    reasoning-call: {task: tool-call, reasoning: true, request: *thinking}
steps:
  - name: whole
    api: messages
    task: $turn.task
    optional: $turn.reasoning
    request: $turn.request
  - name: streamed
    again: whole
    request: {stream: true}
  - name: next
    again: whole
    each: {stream: [false, true]}
    from_reply: next-turn
    request: {stream: $stream, max_tokens: 16}
checks: [{round-trip: {reasoning: $turn.reasoning}}, same-streamed]
about: round-trip
---
format: 1
name: messages-limit
description: /v1/messages obeys its token limit, and says when that cut a reply
scriptable: true
steps:
  - name: whole
    api: messages
    task: {echo: {words: 24}}
    reasoning: false
    request: {temperature: 0, max_tokens: 80}
  - name: cut
    again: whole
    each: {cap: [16, 18], stream: [false, true]}
    cut: true
    request: {max_tokens: $cap, stream: $stream}
checks: [finish-reason, token-cap]
---
format: 1
name: messages-count
description: /v1/messages/count_tokens counts a prompt as the reply's usage does
scriptable: true
steps:
  - name: counted
    api: messages
    each: {task: [fact, tool-result]}
    task: $task
    system: true
    cut: true
    request: {temperature: 0, max_tokens: 16}
checks: [count-tokens]
---
format: 1
name: messages-stop
description: A stop sequence ends a reply of /v1/messages, which then names it
steps:
  - name: free
    api: messages
    task: {echo: {words: 10}}
    reasoning: false
    cut: true
    optional: true
    request: {temperature: 0, max_tokens: 40, thinking: {type: disabled}}
  - name: stopped
    again: free
    each: {stream: [false, true]}
    from_reply: stop-word
    request: {stream: $stream}
checks: [stop-strings, finish-reason]
about: stop-strings
