format: 1
known_failing:
  - case: "budget/max_completion_tokens"
    oracle: token-cap
    reason: max_completion_tokens is ignored.
  - case: "detok/logprobs=true"
    oracle: same-streamed
    reason: A stream with logprobs loses characters that are split over tokens.
  - case: "frame/*choices"
    oracle: framing
    reason: n is ignored.
  - case: "{frame/call,tool-delta}"
    oracle: framing
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "prompt/turns"
    oracle: well-formed
    reason: Content given as a list of text parts reaches the chat template as a list, and gives HTTP 500.
  - case: "tool-choice"
    oracle: tool-choice
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "tool-choice-forced/required"
    oracle: tool-choice
    reason: A tool_choice of required is ignored.
  - case: "{tool-*,*/call*,*/tools}"
    oracle: no-leak
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "{tool-*,*/call*,*/tools}"
    oracle: tool-calls
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "completions-batch"
    oracle: well-formed
    reason: A batch of prompts trips an assertion, and gets a 500 with no message.
  - case: "completions-echo"
    oracle: completions
    reason: A stream ignores echo.
