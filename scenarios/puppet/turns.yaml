format: 1
name: turns
description: Reasoning, text and calls keep to their channels, and what only looks like a call does not vanish
matrix:
  turns:
    text:
      paragraphs: {content: "First line.\n\n    indented\n- a < b\n\n```sh\nls\n```"}
      wide: {content: "你好 🦄 é Привет"}
      brackets: {content: "[1] See <b>this</b> and [that]."}
    ends-like-a-tag:
      bracket: {content: "Compare with <"}
    text-like-call:
      json: {content: 'For example {"name": "store", "arguments": {"value": "Lima"}} would work.'}
      only-json: {content: '{"city": "Lima", "rainy": true}'}
    text-with-marker:
      opening: {content: "Calls begin with {{call.open}} in this format."}
    text-before-call:
      sentence: {content: I will store it now., calls: &call [&oslo {name: store, arguments: {value: Oslo}}]}
      after-reasoning: {reasoning: &thought "It needs storing.\n\nSo: a call.", content: Storing., calls: *call}
    text-between-calls:
      sentence: {calls: [{<<: *oslo, after: Now the other.}, &lima {name: store, arguments: {value: Lima}}]}
    many-calls:
      two: {calls: [*oslo, &count {name: count, arguments: {limit: 2}}]}
      same-twice: {calls: [*oslo, *oslo]}
      six: {calls: [*oslo, *count, *lima, {name: count, arguments: {}}, *oslo, *count]}
    reasoning:
      before-text: {reasoning: "First, 你好 < 3.\n\n  Then {\"a\": 1}.", content: Done.}
      before-call: {reasoning: *thought, calls: *call}
      blank: {reasoning: "\n", content: Done.}
    reasoning-with-marker:
      opening: {reasoning: "I could write {{call.open}} here, but not yet.", content: Done.}
      closing: {reasoning: "A call ends with {{call.close}} as usual.", calls: *call}
    unknown-tool:
      call: {calls: [{name: fetch, arguments: {address: Bergen}}]}
    broken-call:
      unclosed-call: {calls: &bergen [{name: store, arguments: {value: Bergen harbour}}], without: "{{call.close}}"}
      unclosed-value: {calls: *bergen, without: "{{value.close}}"}
      unfinished: {calls: *bergen, up_to: Bergen}
    other-tokens:
      bytes-of-text: {content: "Grüße 🦄 < 3", tokens: bytes}
      bytes-of-call: {calls: [{name: store, arguments: {value: "a \"é\\ 🦄"}}], tokens: bytes}
      bytes-of-reasoning: {reasoning: Grüße., content: Done., tokens: bytes}
      longest: {calls: [{name: store, arguments: {value: "f(\"a\");\n}"}}], tokens: longest}
steps:
  - name: plain
    each: {turn: $turns}
    request:
      messages: [&go {role: user, content: Go on.}]
      tools: &tools
        - {type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}
        - {type: function, function: {name: count, description: Counts the values., parameters: {type: object, properties: {limit: {type: integer, description: The most.}}}}}
      parallel_tool_calls: true
      temperature: 0
    say: $turn
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
---
format: 1
name: turns-after-result
description: A turn that follows a tool's result is read as a first one is
steps:
  - name: plain
    each:
      turn:
        text: {content: It is stored.}
        reasoning: {reasoning: That worked., content: It is stored.}
        call: {calls: &call [{name: store, arguments: {value: Oslo}}]}
        reasoning-and-call: {reasoning: One more., calls: *call}
    request:
      messages:
        - {role: user, content: Go on.}
        - {role: assistant, content: "", tool_calls: [{id: past00001, type: function, function: {name: store, arguments: '{"value": "Lima"}'}}]}
        - {role: tool, tool_call_id: past00001, content: Done.}
      tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}]
      temperature: 0
    say: $turn
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
