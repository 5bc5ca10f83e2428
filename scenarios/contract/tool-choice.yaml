format: 1
name: tool-choice
description: tool_choice and parallel_tool_calls are obeyed against a prompt that pulls the other way, or openly refused
matrix:
  control:
    none: {task: tool-call, request: {tool_choice: none}}
    none-after-result: {task: next-call, request: {tool_choice: none}}
    single: {task: two-calls, request: {parallel_tool_calls: false}}
steps:
  - name: free
    each: {stream: [false, true]}
    task: $control.task
    sentinel: true
    reasoning: false
    request: {temperature: 0, max_tokens: 160, parallel_tool_calls: true, stream: $stream}
  - name: restricted
    again: free
    sentinel: false
    optional: true
    cut: true
    request: $control.request
  - name: together
    again: restricted
    concurrent: true
checks: [tool-choice]
---
format: 1
name: tool-choice-forced
description: A required or named tool is called though the prompt needs none, or another, or the request is openly refused
matrix:
  choice:
    required: required
    named: {type: function, function: {name: get_time}}
steps:
  # This shows which way each prompt pulls.
  - name: free
    sentinel: true
    each: {stream: [false, true], prompt: {none: "What is 2+2?", another: "What is the weather in Oslo?"}}
    optional: true
    reasoning: false
    request:
      messages: [{role: user, content: $prompt}]
      tools:
        - type: function
          function:
            name: get_weather
            description: Get the weather in a city.
            parameters: {type: object, properties: {city: {type: string, enum: [Oslo, Lima]}}, required: [city]}
        - type: function
          function: {name: get_time, description: Get the current time., parameters: {type: object, properties: {}, required: []}}
      temperature: 0
      max_tokens: 400
      stream: $stream
  - name: forced
    again: free
    sentinel: false
    request: {tool_choice: $choice}
  - name: together
    again: forced
    concurrent: true
checks: [tool-choice]
---
format: 1
name: api-tool-choice
description: Responses and Messages obey tool_choice against a prompt that pulls the other way, or openly refuse it
matrix:
  api: {responses: responses, messages: messages}
  choice:
    none: {prompt: "What is the weather in Oslo?", value: none}
    required: {prompt: "What is 2+2?", value: required}
    named: {prompt: "What is the weather in Oslo?", value: {type: function, function: {name: get_time}}}
steps:
  - name: free
    api: $api
    each: {stream: [false, true]}
    sentinel: true
    optional: true
    reasoning: false
    request:
      messages: [{role: user, content: $choice.prompt}]
      tools:
        - type: function
          function:
            name: get_weather
            description: Get the weather in a city.
            parameters: {type: object, properties: {city: {type: string, enum: [Oslo, Lima]}}, required: [city]}
        - type: function
          function: {name: get_time, description: Get the current time., parameters: {type: object, properties: {}, required: []}}
      temperature: 0
      max_tokens: 400
      stream: $stream
  - {name: chosen, again: free, sentinel: false, request: {tool_choice: $choice.value}}
checks: [tool-choice]
