format: 1
name: api-schema
description: An output schema holds on Responses and Messages, though the prompt asks for something else, or is openly refused
matrix:
  api: {responses: responses, messages: messages}
steps:
  - name: shaped
    api: $api
    each: {stream: [false, true]}
    task: fact
    cut: true
    optional: true
    reasoning: false
    request:
      temperature: 0
      max_tokens: 200
      stream: $stream
      response_format:
        type: json_schema
        json_schema:
          name: verdict
          strict: true
          schema: {type: object, properties: {colour: {type: string, enum: [amber, teal]}, sure: {type: boolean}}, required: [colour, sure], additionalProperties: false}
checks: [fits-schema]
---
format: 1
name: api-switch
description: Responses and Messages turn reasoning off when asked in their own way, or openly refuse that
matrix:
  api: {responses: responses, messages: messages}
steps:
  - {name: plain, api: $api, task: fact, sentinel: true, request: {temperature: 0, max_tokens: 160}}
  # This shows whether the model can do without.
  - {name: any-switch, again: plain, reasoning: false}
  - {name: switched, again: plain, sentinel: false, optional: true, request: {reasoning_effort: none}}
checks: [reasoning-switch]
---
format: 2
name: responses-forms
description: /v1/responses takes each form in which clients write a plain conversation, and fields that ask for nothing
matrix:
  forms:
    input:
      text: {<<: &short {temperature: 0, max_output_tokens: 16, store: false}, input: Hi}
      untyped: {<<: *short, input: [{role: system, content: Be brief.}, &hi {role: user, content: Hi}, {role: assistant, content: Hello.}, *hi]}
      untyped-parts: {<<: *short, input: [&hi-parts {role: user, content: [{type: input_text, text: Hi}]}]}
      # The OpenAI SDK's items, as Python dumps them.
      dumped:
        <<: *short
        input:
          - *hi-parts
          - {type: message, id: msg_1, role: assistant, status: completed, content: [{type: output_text, text: Hello., annotations: [], logprobs: null}]}
          - *hi-parts
    idle:
      empty: {<<: *short, input: [*hi], instructions: "", text: {}, tools: [], include: [], metadata: {}}
      nulls: {<<: *short, input: [*hi], instructions: null, reasoning: null, previous_response_id: null, include: null, metadata: null, top_p: null}
      defaults: {<<: *short, input: [*hi], text: {format: {type: text}}, parallel_tool_calls: true, truncation: disabled, stream: false}
steps:
  # Without the API, this skips the case.
  - {name: plain, api: responses, sentinel: true, request: {messages: [*hi], temperature: 0, max_tokens: 16}}
  - name: form
    each: {form: $forms}
    http: {path: /v1/responses, json: $form}
    expect: {body: {$.object: response}}
---
format: 2
name: messages-forms
description: /v1/messages takes the cache marks that Claude Code sends, and fields that ask for nothing
steps:
  - {name: plain, api: messages, sentinel: true, request: {messages: [&hi {role: user, content: Hi}], temperature: 0, max_tokens: 16}}
  - name: form
    each:
      form:
        cache-marks:
          <<: &brief {temperature: 0, max_tokens: 16}
          system: [{type: text, text: Be brief., cache_control: &mark {type: ephemeral}}]
          messages: [{role: user, content: [{type: text, text: Hi, cache_control: *mark}]}]
          metadata: {user_id: inferdiff}
        # The Anthropic SDK's blocks, as Python dumps them.
        dumped: {<<: *brief, messages: [*hi, {role: assistant, content: [{type: text, text: Hello., citations: null}]}, *hi]}
        empty: {<<: *brief, messages: [*hi], tools: [], stop_sequences: [], metadata: {}, stream: false}
    headers: {Anthropic-Version: "2023-06-01"}
    http: {path: "/v1/messages?beta=true", json: $form}
    expect: {body: {$.type: message}}
