format: 1
name: degeneration
description: Replies stay sound under a long system prompt, and so do the short requests after it
independent: true
matrix:
  request:
    plain:
      check: &answers {known-answer: {at_least: 0.3}}
      step:
        name: long
        each: {stream: [false, true]}
        task: fact
        pad: &long {tokens: $tokens, in: system}
        request: {temperature: 0, max_tokens: 32, stream: $stream}
    tools:
      check: tool-calls
      step:
        name: long
        each: {stream: [false, true]}
        task: {tool-call: {tools: 3, arguments: string}}
        pad: *long
        request: {temperature: 0, max_tokens: 100, tool_choice: auto, stream: $stream}
    # A server may take an effort that it does not know for the highest, and never finish.
    efforts:
      check: *answers
      step:
        name: long
        each: {effort: [none, low, medium, high]}
        task: fact
        pad: *long
        optional: true
        request: {temperature: 0, max_tokens: 32, reasoning_effort: $effort}
  tokens: [400, 2000, 6500]
steps:
  - name: before
    each: {question: 1..2}
    task: fact
    system: true
    sentinel: true
    logprobs: true
    request: {temperature: 0, max_tokens: 32}
  # Any drafter guesses most of an echo.
  - name: drafted
    task: {echo: {words: 16}}
    sentinel: true
    request: {temperature: 0, max_tokens: 40}
  - name: structured
    sentinel: true
    optional: true
    answer: river
    request:
      messages: [{role: user, content: 'Reply with only a JSON object in which "name" is "river", "count" is 7 and "ready" is true.'}]
      temperature: 0
      max_tokens: 1024
      response_format:
        type: json_schema
        json_schema:
          name: sentinel
          schema:
            type: object
            properties: {name: {enum: [river]}, count: {enum: [7]}, ready: {type: boolean}}
            required: [name, count, ready]
            additionalProperties: false
  - $request.step
  - name: after
    again: before
  - name: drafted-after
    again: drafted
  - name: structured-after
    again: structured
  - name: after-fresh
    task: fact
    system: true
    sentinel: true
    request: {temperature: 0, max_tokens: 32}
checks:
  - no-degeneration
  - no-leak
  - whole-prompt
  # These two catch nonsense that is made of ordinary letters.
  - $request.check
  - deterministic
  - steady-drafts
