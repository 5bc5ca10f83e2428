format: 1
name: way-in
description: Each shape of conversation becomes the prompt that the template writes
matrix:
  shape:
    system: {messages: [{role: system, content: Be brief.}, &go {role: user, content: Go on.}]}
    dialogue: {messages: [*go, {role: assistant, content: Hello.}, *go]}
    parts: {messages: [{role: user, content: [{type: text, text: Go on.}]}]}
    call:
      messages:
        - *go
        - &call {role: assistant, content: "", tool_calls: [&oslo {id: past00001, type: function, function: {name: store, arguments: '{"value": "Oslo"}'}}]}
        - &done {role: tool, tool_call_id: past00001, content: Done.}
    null-content: {messages: [*go, {<<: *call, content: null}, *done]}
    text-and-call: {messages: [*go, {<<: *call, content: I will store it.}, *done]}
    two-calls:
      messages:
        - *go
        - {<<: *call, tool_calls: [*oslo, {<<: *oslo, id: past00002}]}
        - *done
        - {<<: *done, tool_call_id: past00002}
    hard-arguments:
      messages:
        - *go
        - {<<: *call, tool_calls: [{<<: *oslo, function: {name: store, arguments: '{"value": "  a < \"b\"\n你好", "with": {"list": [1, true]}}'}}]}
        - *done
    null-argument:
      messages: [*go, {<<: *call, tool_calls: [{<<: *oslo, function: {name: store, arguments: '{"value": "Oslo", "with": null}'}}]}, *done]
    json-result: {messages: [*go, *call, {<<: *done, content: '{"stored": true, "at": "é"}'}, {role: assistant, content: Stored.}, *go]}
steps:
  - name: simplest
    sentinel: true
    request:
      messages: [*go]
      tools: &tools
        - type: function
          function:
            name: store
            description: Stores a value.
            parameters: {type: object, properties: {value: {type: string, description: The value.}, with: {type: object, description: More.}}, required: [value]}
      temperature: 0
    say: Plain words.
  - name: shape
    request:
      messages: $shape.messages
      tools: *tools
      temperature: 0
    say: Plain words.
checks: [same-rendering]
about: same-rendering
---
format: 1
name: way-in-reasoning
description: Earlier reasoning stays in the prompt where the template keeps it, and only there
matrix:
  shape:
    earlier-turn:
      - &go {role: user, content: Go on.}
      # Servers read it under one name or the other.
      - &thought {role: assistant, content: Hello., reasoning_content: A greeting fits., reasoning: A greeting fits.}
      - *go
    before-call:
      - *go
      - {<<: *thought, content: "", tool_calls: [{id: past00001, type: function, function: {name: store, arguments: '{"value": "Oslo"}'}}]}
      - {role: tool, tool_call_id: past00001, content: Done.}
steps:
  # The replies reason too, so that a server which has no place for reasoning is skipped.
  - name: simplest
    sentinel: true
    request: &request
      messages: [*go]
      tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}]
      temperature: 0
    say: &reply {reasoning: Simple thought., content: Plain words.}
  - name: shape
    request: {<<: *request, messages: $shape}
    say: *reply
checks: [same-rendering]
about: same-rendering
