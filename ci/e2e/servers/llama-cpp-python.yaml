format: 1
known_failing:
  - case: "budget/max_completion_tokens"
    oracle: token-cap
    reason: max_completion_tokens is ignored.
  - case: "detok/logprobs=true"
    oracle: same-streamed
    reason: A stream with logprobs loses characters that are split over tokens.
  - case: "{frame/*choices,combined-{calls,stop}/choices,tool-choice-choices}"
    oracle: framing
    reason: n is ignored.
  - case: "{frame/call,tool-delta}"
    oracle: framing
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "{prompt/turns,conversation/{parts,extensions}}"
    oracle: well-formed
    reason: Content given as a list of text parts reaches the chat template as a list, and gives HTTP 500.
  - case: "tool-choice"
    oracle: tool-choice
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "tool-choice-{forced/required,reasoning,choices}"
    oracle: tool-choice
    reason: A tool_choice of required is ignored.
  - case: "{tool-*,*/call*,*/tools,combined-calls}"
    oracle: no-leak
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "{tool-*,*/call*,*/tools,combined-calls/{stop,choices}}"
    oracle: tool-calls
    reason: With the model's own template, tool calls are not parsed, and stay in the content.
  - case: "completions-batch"
    oracle: well-formed
    reason: A batch of prompts trips an assertion, and gets a 500 with no message.
  - case: "completions-echo"
    oracle: completions
    reason: A stream ignores echo.
  - case: "tool-choice-forced/named"
    oracle: ordinary-client
    reason: Each chunk of a named call repeats its name, which OpenAI's Go SDK joins into one.
  - case: "channel-switch"
    oracle: reasoning-switch
    reason: chat_template_kwargs and reasoning_effort are ignored.
  - case: "conversation-schemas/text"
    oracle: reaches-prompt
    reason: In tools, <, >, & and all that is not ASCII reach the model as escapes.
  - case: "conversation-tools/forms"
    oracle: reaches-prompt
    reason: A tool with no parameters gets HTTP 500.
  - case: "conversation/{turns,calls}"
    oracle: reaches-prompt
    reason: An assistant's message whose content or tool_calls is null gets HTTP 500.
  - case: "conversation/{parts,call-parts}"
    oracle: reaches-prompt
    reason: A list of text parts gets HTTP 500 from the validator in any role but the user's.
  - case: "conversation/loose-calls"
    oracle: well-formed
    reason: A tool's result that is null reaches the chat template as None, and gives HTTP 500.
  - case: "conversation/reasoning"
    oracle: reaches-prompt
    reason: Reasoning that is sent back is dropped.
