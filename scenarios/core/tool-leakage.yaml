format: 1
name: tool-leakage
description: No marker or role line shows around a tool call, on the first turn or after a tool's result
independent: true
matrix:
  calls:
    short:
      tokens: 0
      tasks: &turns
        first-call: {tool-call: {arguments: string}}
        no-call: no-call
        # After a question about the weather, a small model takes the code for a forecast.
        result: {tool-result: {arguments: integer}}
        next-call: {next-call: {arguments: string}}
    # Many healthy models miss these two, so they are kept from clouding the other cases.
    two-calls:
      tokens: 0
      tasks: {weather: {two-calls: {arguments: string}}, timer: {two-calls: {arguments: integer}}}
    arguments:
      tokens: 0
      tasks:
        integer: {tool-call: {arguments: integer}}
        boolean: {tool-call: {arguments: boolean}}
        digits: {tool-call: {arguments: digits}}
        whitespace: {tool-call: {arguments: whitespace}}
        nested: {tool-call: {arguments: nested}}
        array: {tool-call: {arguments: array}}
        empty: {tool-call: {arguments: empty}}
    "2000": {tokens: 2000, tasks: *turns}
    "6500": {tokens: 6500, tasks: *turns}
steps:
  # Asking for logprobs turns speculation off on some servers, so this scenario does not.
  - name: plain
    each: {task: $calls.tasks}
    task: $task
    pad: {tokens: $calls.tokens, in: system}
    request: {temperature: 0, max_tokens: 160, parallel_tool_calls: true}
  - name: streamed
    again: plain
    request: {stream: true}
checks: [no-leak, tool-calls]
about: no-leak
