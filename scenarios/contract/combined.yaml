format: 1
name: combined-calls
description: Calls come back right beside an output schema, stop strings that never occur, and several choices
matrix:
  beside:
    schema:
      response_format:
        type: json_schema
        json_schema: {name: answer, strict: true, schema: {type: object, properties: {answer: {type: string}}, required: [answer], additionalProperties: false}}
    stop: {stop: "\nObservation:"}
    # Some servers refuse several choices at temperature 0, where all would be the same.
    choices: {n: 2, temperature: 0.01}
steps:
  - name: alone
    task: tool-call
    sentinel: true
    reasoning: false
    request: {temperature: 0, max_tokens: 160}
  - name: plain
    again: alone
    sentinel: false
    optional: true
    request: $beside
  - name: streamed
    again: plain
    request: {stream: true}
checks: [tool-calls]
about: tool-calls
---
format: 1
name: tool-choice-reasoning
description: A required call is made by a model that reasons first, in any turn
steps:
  - name: free
    each:
      turn:
        first: [{role: user, content: "What is 2+2?"}]
        later: [{role: user, content: Hi}, {role: assistant, content: Hello.}, &time {role: user, content: "What time is it?"}]
        after-result:
          - *time
          - {role: assistant, content: "", tool_calls: [{id: call00001, type: function, function: {name: get_time, arguments: "{}"}}]}
          - {role: tool, tool_call_id: call00001, content: It is noon.}
    sentinel: true
    optional: true
    request:
      messages: $turn
      tools: [{type: function, function: {name: get_time, description: Get the current time., parameters: {type: object, properties: {}, required: []}}}]
      temperature: 0
      max_tokens: 1024
  - name: forced
    again: free
    each: {stream: [false, true]}
    sentinel: false
    request: {tool_choice: required, stream: $stream}
checks: [tool-choice]
---
format: 1
name: tool-choice-choices
description: A required call is made in every choice, by a model that may reason first
steps:
  - name: free
    sentinel: true
    optional: true
    request:
      messages: [{role: user, content: "What is 2+2?"}]
      tools: [{type: function, function: {name: get_time, description: Get the current time., parameters: {type: object, properties: {}, required: []}}}]
      temperature: 0
      max_tokens: 1024
  - name: forced
    again: free
    each: {stream: [false, true]}
    sentinel: false
    request: {tool_choice: required, n: 2, temperature: 0.01, stream: $stream}
checks: [tool-choice]
---
format: 1
name: combined-schema
description: An output schema as pydantic writes it holds after a tool's result, and in every choice
matrix:
  beside:
    tools: {task: tool-result, n: 1, temperature: 0}
    choices: {task: fact, n: 2, temperature: 0.01}
steps:
  - name: shaped
    each: {stream: [false, true]}
    task: $beside.task
    cut: true
    optional: true
    reasoning: false
    request:
      temperature: $beside.temperature
      max_tokens: 200
      n: $beside.n
      stream: $stream
      response_format:
        type: json_schema
        json_schema:
          name: Verdict
          strict: true
          schema:
            $defs: {Shade: {enum: [amber, teal], title: Shade, type: string}}
            properties:
              shade: {$ref: "#/$defs/Shade"}
              sure: {anyOf: [{type: boolean}, {type: "null"}], title: Sure}
            required: [shade, sure]
            additionalProperties: false
            title: Verdict
            type: object
checks: [fits-schema]
---
format: 1
name: combined-stop
description: A stop string ends every choice
scriptable: true
matrix:
  beside:
    choices: {n: 2, temperature: 0.01, max_tokens: 40}
steps:
  - {name: free, task: {echo: {words: 10}}, system: true, reasoning: false, cut: true, optional: true, request: $beside}
  - {name: plain, again: free, from_reply: stop-across}
  - {name: streamed, again: plain, request: {stream: true}}
checks: [stop-strings]
