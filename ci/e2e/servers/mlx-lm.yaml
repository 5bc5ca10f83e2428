format: 1
known_failing:
  - case: "{frame/*choices,combined-*/choices,tool-choice-choices}"
    oracle: framing
    reason: n is ignored.
  - case: "logprobs"
    oracle: sound-logprobs
    reason: With top_logprobs above 1, an entry is often not the token that was generated.
  - case: "{schema,combined-schema}"
    oracle: fits-schema
    reason: response_format is ignored.
  - case: "{stop/{inside,at-the-cap},combined-stop}"
    oracle: stop-strings
    reason: A stop string that is not a run of whole tokens is deleted, and the reply goes on.
  - case: "tool-choice*"
    oracle: tool-choice
    reason: tool_choice and parallel_tool_calls are ignored.
  - case: "completions-batch"
    oracle: completions
    reason: A batch of prompts kills the thread that generates, and every later request gets a 404.
  - case: "completions-echo"
    oracle: completions
    reason: echo is ignored.
  - case: "channel-switch/effort"
    oracle: reasoning-switch
    reason: A reasoning_effort of none is ignored.
