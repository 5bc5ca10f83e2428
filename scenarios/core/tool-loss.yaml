format: 1
name: tool-loss
description: The model sees its tools' definitions at any length, streamed or not, greedy or sampled
independent: true
matrix:
  tokens: [400, 2000, 6500]
  tools: [1, 2, 6]
steps:
  # The key that the call must pass is only in the tool's description, so no grammar can supply it.
  - name: short
    each: {question: 1..2}
    task: &call {tool-call: {tools: $tools, arguments: string}}
    system: true
    sentinel: true
    request: {temperature: 0, max_tokens: 100}
  - name: short sampled
    again: short
    request: &sampled {temperature: 0.6, seed: drawn}
  # The padding lies between the definitions and the question.
  - name: greedy
    each: {question: 1..2}
    task: *call
    system: true
    pad: {tokens: $tokens, in: user}
    request: {temperature: 0, max_tokens: 100}
  - name: greedy streamed
    again: greedy
    request: {stream: true}
  - name: sampled
    again: greedy
    request: *sampled
  - name: sampled streamed
    again: sampled
    request: {stream: true}
checks: [tool-calls, no-leak, no-degeneration, whole-prompt]
about: tool-calls
