format: 1
known_failing:
  - case: "frame/*choices"
    oracle: framing
    reason: With n above 1, each choice of a stream has an id of its own.
  - case: "tool-choice/single"
    oracle: tool-choice
    reason: With a tool_choice of auto, parallel_tool_calls is ignored.
  - case: "tool-choice-forced/named"
    oracle: tool-choice
    reason: For a named tool_choice, the grammar of the qwen parser allows every tool.
