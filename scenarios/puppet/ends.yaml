format: 1
name: ends-max-tokens
description: Wherever max_tokens falls in a turn, what was said comes back, and no cut call passes for a finished one
matrix:
  turn:
    text: {content: "One two, three."}
    reasoning: {reasoning: Red blue., content: One two.}
    call: {calls: [{name: store, arguments: {value: one two}}]}
  mode: {plain: false, stream: true}
steps:
  # Limits beyond the turn are not sent.
  - name: cut
    each: {limit: 1..96}
    cut: true
    request:
      messages: [{role: user, content: Go on.}]
      tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}]
      temperature: 0
      max_tokens: $limit
      stream: $mode
    say: $turn
checks: [as-scripted]
---
format: 1
name: ends-stop-anywhere
description: Wherever a stop string begins in a streamed turn, what was said before it comes back, and nothing after it
matrix:
  turn:
    text: {content: "One two, three."}
    reasoning: {reasoning: Red blue., content: One two.}
    call: {calls: [{name: store, arguments: {value: one two}}]}
steps:
  # The number stands for a text that begins at that token. Those beyond the turn are not sent.
  - name: cut
    each: {token: 1..96}
    cut: true
    request:
      messages: [{role: user, content: Go on.}]
      tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}]
      temperature: 0
      stop: $token
      stream: true
    say: $turn
checks: [as-scripted]
---
format: 1
name: ends-stop
description: A stop string ends the content just before it, wherever it falls, and one that does not match loses nothing
matrix:
  stops:
    in-text:
      say: {content: "One two, three four."}
      strings: {first: [One], inside: [hre], across: ["o, th"], last: ["four."], earlier-of-two: [four, two]}
    after-reasoning:
      say: &reasoned {reasoning: Red blue green., content: One two three.}
      strings: {first: [One], inside: [hre]}
    # Servers differ on whether these count, so either way is right.
    in-reasoning:
      say: *reasoned
      strings: {across: [ue gr], last: [green.]}
    in-call:
      say: &call {calls: [{name: store, arguments: {value: one two three}}]}
      strings: {name: [tore], value: [two]}
    near-miss:
      say: {content: "One two, three."}
      strings: {middle: ["two, #"], last: ["three.#"]}
    near-miss-in-call:
      say: *call
      strings: {value: ["two #"], markup: ["}#", ">#"]}
steps:
  - name: plain
    each: {stop: $stops.strings}
    request:
      messages: [{role: user, content: Go on.}]
      tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}]
      temperature: 0
      stop: $stop
    say: $stops.say
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
---
format: 1
name: ends-overrun
description: A reply ends with its turn, though the model would go on to the next message and a drafter proposes that
matrix:
  turn:
    # The conversation has the same turn before, and the same message after it, for a drafter to copy.
    text:
      step:
        each:
          text: {one: One., three: One two three., six: One two three four five six., eight: One two three four five six seven eight.}
          mode: &modes {plain: false, stream: true}
        request:
          messages: [&go {role: user, content: Go on.}, {role: assistant, content: $text}, {role: user, content: &next Say that again please.}]
          temperature: 0
          stream: $mode
        say: {content: $text, then: *next}
    call:
      step:
        each: {mode: *modes}
        request:
          messages:
            - *go
            - {role: assistant, content: "", tool_calls: [{id: said00000, type: function, function: {name: store, arguments: '{"value": "Oslo"}'}}]}
            - {role: tool, tool_call_id: said00000, content: &result The disk was full.}
          tools: [{type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: {type: string, description: The value.}}, required: [value]}}}]
          temperature: 0
          stream: $mode
        say: {calls: [{name: store, arguments: {value: Oslo}}], then: *result}
steps: [$turn.step]
checks: [as-scripted]
