# yaml-language-server: $schema=../.inferdiff/scenario.schema.json
format: 2
name: example
description: The server calls the right tool, and gives a greedy request the same reply each time.

# Each combination of values is one case, and $stream stands for its value, as does {{stream}} in text.
matrix:
  stream: [false, true]

steps:
  # A request of your own, which is sent as it stands.
  - request:
      messages: [{role: user, content: "What is 4 + 2?"}]
      temperature: 0
      max_tokens: 200
      stream: $stream
    repeat: 3
    # What must hold of each reply. Your editor lists the other assertions.
    expect:
      any_of: [contains: "6", contains: six]
      finish_reason: stop
  # A generated one, with random values and a known right call. `inferdiff list tasks` has more.
  - task: {tool-call: {tools: 2}}
    request: {temperature: 0, max_tokens: 200, stream: $stream}

# `inferdiff list oracles` has more.
checks: [deterministic, tool-calls, no-leak, no-degeneration]
