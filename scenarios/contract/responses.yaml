format: 1
name: responses
description: /v1/responses keeps to its grammar of events, items, indexes and usage, and a stream adds up to the whole reply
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
    api: responses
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
name: responses-answers
description: Tools and their results reach the model through /v1/responses, and its calls come back
scriptable: true
matrix:
  turn:
    call: {task: tool-call, check: tool-calls}
    after-result: {task: tool-result, check: known-answer}
steps:
  - name: asked
    api: responses
    each: {question: 1..2, stream: [false, true]}
    task: $turn.task
    request: {temperature: 0, max_tokens: 160, stream: $stream}
checks: [$turn.check]
---
format: 1
name: responses-round-trip
description: A reply's own items can be sent back to /v1/responses, and reach the next prompt with what follows them
matrix:
  turn:
    answer: {task: fact, reasoning: false, request: {temperature: 0, max_tokens: 160}}
    calls: {task: two-calls, reasoning: false, request: {temperature: 0, max_tokens: 160}}
    reasoning: {task: fact, reasoning: true, request: &thinking {temperature: 0, max_tokens: 160, reasoning_effort: low}}
    reasoning-call: {task: tool-call, reasoning: true, request: *thinking}
steps:
  - name: whole
    api: responses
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
name: responses-limit
description: /v1/responses obeys its token limit, and says when that cut a reply
scriptable: true
steps:
  - name: whole
    api: responses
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
name: responses-count
description: /v1/responses/input_tokens counts a prompt as the reply's usage does
scriptable: true
steps:
  - name: counted
    api: responses
    each: {task: [fact, tool-result]}
    task: $task
    system: true
    cut: true
    request: {temperature: 0, max_tokens: 16}
checks: [count-tokens]
---
format: 1
name: responses-previous-id
description: previous_response_id brings the stored conversation into the prompt, or is refused
matrix:
  turn:
    answer: {echo: {words: 16}}
    call: tool-call
steps:
  - name: stored
    api: responses
    each: {stream: [false, true]}
    task: $turn
    request: {temperature: 0, max_tokens: 160, store: true, stream: $stream}
  - name: whole
    again: stored
    from_reply: next-turn
    request: {max_tokens: 16}
  - name: by-id
    again: whole
    from_reply: previous-id
checks: [round-trip]
