format: 1
name: conversation
description: Each role, form of content, earlier call and result that agents and SDKs send reaches the prompt whole
independent: true
# Each shape is the plain request in another form, or with one sentence more. The sentence is longer than any turn's markers.
matrix:
  shapes:
    system:
      may_refuse: false
      plain:
        <<: &one {temperature: 0, max_tokens: 1}
        messages: [&system {role: system, content: Be brief.}, &hi {role: user, content: Hi.}, &hello {role: assistant, content: Hello.}, &go {role: user, content: Go on.}]
      others:
        second:
          <<: *one
          messages:
            - *system
            - &more-system
              role: system
              content: &more The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town.
            - *hi
            - *hello
            - *go
        late: {<<: *one, messages: [*system, *hi, *hello, *more-system, *go]}
        last: {<<: *one, messages: [*system, *hi, *hello, *go, *more-system]}
        first-of-two: {<<: *one, messages: [*more-system, *system, *hi, *hello, *go]}
    developer:
      may_refuse: true
      plain: {<<: *one, messages: [&developer {role: developer, content: Be brief.}, *hi]}
      others:
        longer:
          <<: *one
          messages:
            - &longer-developer
              role: developer
              content: Be brief. The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town.
            - *hi
        late: {<<: *one, messages: [*developer, *hi, {role: developer, content: *more}]}
    developer-and-system:
      may_refuse: true
      plain: {<<: *one, messages: [*system, *developer, *hi]}
      others:
        developer: {<<: *one, messages: [*system, *longer-developer, *hi]}
    turns:
      may_refuse: false
      plain: {<<: *one, messages: [*hi, *hello, *go]}
      others:
        two-users: {<<: *one, messages: [*hi, *hello, &more-user {role: user, content: *more}, *go]}
        two-assistants: {<<: *one, messages: [*hi, *hello, &more-assistant {role: assistant, content: *more}, *go]}
        assistant-first: {<<: *one, messages: [*more-assistant, *hi, *hello, *go]}
        named: {<<: *one, messages: [*hi, *hello, {<<: *more-user, name: ada}, {<<: *hello, name: planner}, *go]}
        after-empty-reply: {<<: *one, messages: [*hi, *hello, *go, {role: assistant, content: ""}, *more-user]}
        sdk-nulls: {<<: *one, messages: [*hi, {<<: *hello, refusal: null, annotations: [], audio: null, function_call: null, tool_calls: null}, *go]}
    parts:
      may_refuse: false
      plain: {<<: *one, messages: [*system, *hi, *hello, *go]}
      others:
        system-one: {<<: *one, messages: [{role: system, content: [&brief-part {type: text, text: Be brief.}]}, *hi, *hello, *go]}
        assistant-one: {<<: *one, messages: [*system, *hi, {role: assistant, content: [&hello-part {type: text, text: Hello.}]}, *go]}
        user-one: {<<: *one, messages: [*system, {role: user, content: [&hi-part {type: text, text: Hi.}]}, *hello, *go]}
        system-several: {<<: *one, messages: [{role: system, content: [*brief-part, &more-part {type: text, text: *more}, &end-part {type: text, text: Yes.}]}, *hi, *hello, *go]}
        assistant-several: {<<: *one, messages: [*system, *hi, {role: assistant, content: [*hello-part, *more-part, *end-part]}, *go]}
        user-several: {<<: *one, messages: [*system, {role: user, content: [*hi-part, *more-part, *end-part]}, *hello, *go]}
    extensions:
      may_refuse: true
      plain: {<<: *one, messages: [*hi, *hello, *go]}
      others:
        cache-control: {<<: *one, messages: [{role: user, content: [{<<: *hi-part, cache_control: {type: ephemeral}}]}, *hello, *go]}
        empty-lists: {<<: *one, messages: [*hi, {<<: *hello, tool_calls: []}, *go], tools: []}
        null-fields: {<<: *one, messages: [*hi, *hello, *go], tools: null, tool_choice: null, response_format: null, stop: null, seed: null, n: null, stream: null}
        refusal-part: {<<: *one, messages: [*hi, *hello, *go, {role: assistant, content: [{type: refusal, refusal: *more}]}, *go]}
        after-null-reply: {<<: *one, messages: [*hi, *hello, *go, {role: assistant, content: null}, *more-user]}
    calls:
      may_refuse: false
      plain:
        <<: &tools
          <<: *one
          tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}}}}]
        messages:
          - *go
          - &call {role: assistant, content: "", tool_calls: [&oslo {id: past00001, type: function, function: {name: store, arguments: '{"value": "Oslo"}'}}]}
          - &done {role: tool, tool_call_id: past00001, content: Done.}
      others:
        null-content: {<<: *tools, messages: [*go, {<<: *call, content: null}, *done]}
        no-content: {<<: *tools, messages: [*go, {role: assistant, tool_calls: [*oslo]}, *done]}
        sdk-nulls: {<<: *tools, messages: [*go, {<<: *call, content: null, refusal: null, annotations: [], audio: null, function_call: null, tool_calls: [{<<: *oslo, index: 0}]}, *done]}
        text-beside: {<<: *tools, messages: [*go, &text-and-call {<<: *call, content: *more}, *done]}
        no-arguments: {<<: *tools, messages: [*go, *call, *done, {<<: *call, tool_calls: [&second {id: past00002, type: function, function: {name: store, arguments: "{}"}}]}, &more-done {role: tool, tool_call_id: past00002, content: *more}]}
        user-after-result: {<<: *tools, messages: [*go, *call, *done, *more-user]}
        named-result: {<<: *tools, messages: [*go, *call, {<<: *done, name: store, content: &longer-result "Done. The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town."}]}
    values:
      may_refuse: false
      plain: {<<: *tools, messages: [*go, *call, *done]}
      others:
        code: {<<: *tools, messages: [*go, {<<: *call, tool_calls: [{<<: *oslo, function: {name: store, arguments: '{"value": "Oslo\n\tprint(\"a\", \"b\")\n\tpath = \"C:\\\\new\"\n{{ c }} {% d %} $e %s"}'}}]}, *done]}
        markup: {<<: *tools, messages: [*go, {<<: *call, tool_calls: [{<<: *oslo, function: {name: store, arguments: '{"value": "Oslo <b> && <i>"}'}}]}, *done]}
        scripts: {<<: *tools, messages: [*go, {<<: *call, tool_calls: [{<<: *oslo, function: {name: store, arguments: '{"value": "Oslo 你好 🦄 é Привет"}'}}]}, *done]}
        json-result: {<<: *tools, messages: [*go, *call, {<<: *done, content: "{\n  \"state\": \"Done.\",\n  \"rows\": [{\"a\": \"<é>\"}, {\"a\": null}]\n}"}]}
        terminal-result: {<<: *tools, messages: [*go, *call, {<<: *done, content: "Done.\r\n\e[31mFAIL\e[0m\t\"a\\b\"\n    at main.go:12\n\n\n{{ c }} exit 1."}]}
        empty-result: {<<: *tools, messages: [*go, *call, {<<: *done, content: ""}]}
    call-parts:
      may_refuse: false
      plain: {<<: *tools, messages: [*go, *text-and-call, *done]}
      others:
        text-beside: {<<: *tools, messages: [*go, {<<: *call, content: [*more-part]}, *done]}
        result-one: {<<: *tools, messages: [*go, *text-and-call, {<<: *done, content: [&done-part {type: text, text: Done.}]}]}
        result-several: {<<: *tools, messages: [*go, *text-and-call, {<<: *done, content: [*done-part, *more-part, *end-part]}]}
    results:
      may_refuse: false
      plain:
        <<: *tools
        messages: [*go, &two-calls {<<: *call, tool_calls: [*oslo, &lima {<<: *second, function: {name: store, arguments: '{"value": "Lima."}'}}]}, *done, &done-too {<<: *done, tool_call_id: past00002}]
      others:
        first: {<<: *tools, messages: [*go, *two-calls, &longer-done {<<: *done, content: *longer-result}, *done-too]}
        second-call:
          <<: *tools
          messages:
            - *go
            - <<: *call
              tool_calls:
                - *oslo
                - <<: *lima
                  function: {name: store, arguments: '{"value": "Lima. The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town."}'}
            - *done
            - *done-too
        out-of-order: {<<: *tools, messages: [*go, *two-calls, {<<: *done-too, content: *longer-result}, *done]}
    ids:
      may_refuse: false
      plain: {<<: *tools, messages: [*go, *call, *done, {<<: *call, tool_calls: [*lima]}, *done-too]}
      others:
        reused: {<<: *tools, messages: [*go, *call, *longer-done, {<<: *call, tool_calls: [{<<: *lima, id: past00001}]}, *done]}
        other-servers:
          <<: *tools
          messages:
            - *go
            - {<<: *call, tool_calls: [{<<: *oslo, id: &long-id chatcmpl-tool-9f8e7d6c5b4a39281706f5e4}]}
            - {<<: *longer-done, tool_call_id: *long-id}
            - {<<: *call, tool_calls: [{<<: *lima, id: &named-id "functions.store:1"}]}
            - {<<: *done, tool_call_id: *named-id}
    loose-calls:
      may_refuse: true
      plain: {<<: *tools, messages: [*go, *call, *done]}
      others:
        empty-parts: {<<: *tools, messages: [*go, {<<: *call, content: []}, *done]}
        object-arguments: {<<: *tools, messages: [*go, {<<: *call, tool_calls: [{<<: *oslo, function: {name: store, arguments: {value: Oslo, note: *more}}}]}, *done]}
        empty-arguments: {<<: *tools, messages: [*go, *call, *done, {<<: *call, tool_calls: [{<<: *second, function: {name: store, arguments: ""}}]}, *more-done]}
        cut-arguments: {<<: *tools, messages: [*go, *call, *done, {<<: *call, tool_calls: [{<<: *second, function: {name: store, arguments: '{"value": "Li'}}]}, *more-done]}
        null-result: {<<: *tools, messages: [*go, *call, *done, {<<: *call, tool_calls: [*lima]}, {<<: *done-too, content: null}, *more-user]}
    system-and-tools:
      may_refuse: false
      plain: {<<: *tools, messages: [*system, *go]}
      others:
        longer: {<<: *tools, messages: [{<<: *longer-developer, role: system}, *go]}
    reasoning:
      may_refuse: true
      plain: {<<: *tools, messages: [*go, {<<: *call, reasoning_content: So.}, *done]}
      others:
        longer: {<<: *tools, messages: [*go, &reasoned {<<: *call, reasoning_content: &thought "So. The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town."}, *done]}
        both-fields: {<<: *tools, messages: [*go, {<<: *reasoned, content: null, reasoning: *thought}, *done]}
    reasoning-field:
      may_refuse: true
      plain: {<<: *tools, messages: [*go, *reasoned, *done]}
      others:
        reasoning: {<<: *tools, messages: [*go, {<<: *call, reasoning: *thought}, *done]}
steps:
  - {name: plain, optional: true, sentinel: true, request: $shapes.plain}
  - {name: shape, each: {shape: $shapes.others}, optional: true, request: $shape}
checks:
  - reaches-prompt: {may_refuse: $shapes.may_refuse}
---
format: 1
name: conversation-long
description: No turn of a long loop, and none of dozens of tools, is left out of the prompt
independent: true
order: last
matrix:
  size:
    turns: {turns: 30, tools: 2, places: [nothing, question, first-result, middle-call, last-result]}
    tools: {turns: 1, tools: 36, places: [nothing, first-tool, last-tool]}
rounds: 1
steps:
  - name: longer
    each: {place: $size.places}
    task: {agent-loop: {turns: $size.turns, tools: $size.tools, longer: $place}}
    cut: true
    request: {temperature: 0, max_tokens: 1}
checks: [reaches-prompt]
