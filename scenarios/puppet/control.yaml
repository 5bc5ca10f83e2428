format: 1
name: control
description: A plain text, plain reasoning and a plain call come back. Cases that need one that does not are skipped
order: first
steps:
  - name: text
    each: &modes {mode: {plain: false, stream: true}}
    request: {messages: &go [{role: user, content: Go on.}], temperature: 0, stream: $mode}
    say: Plain words.
  - name: call
    each: *modes
    request: &offer
      messages: *go
      tools:
        - type: function
          function:
            name: store
            description: Stores a value.
            parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}
      temperature: 0
      stream: $mode
    say: {calls: &call [{name: store, arguments: {value: Oslo}}]}
  - name: reasoning
    each: *modes
    request: {messages: *go, temperature: 0, stream: $mode}
    say: {reasoning: Simple thought., content: Plain words.}
  - name: reasoning and call
    each: *modes
    request: *offer
    say: {reasoning: Simple thought., calls: *call}
  - name: after a result
    each: {turn: {text: Plain words., reasoning: {reasoning: Simple thought., content: Plain words.}}}
    request:
      <<: *offer
      messages:
        - {role: user, content: Go on.}
        - {role: assistant, content: "", tool_calls: [{id: past00001, type: function, function: {name: store, arguments: '{"value": "Lima"}'}}]}
        - {role: tool, tool_call_id: past00001, content: Done.}
      stream: false
    say: $turn
checks: [as-scripted]
