format: 1
known_failing:
  - case: "combined-calls/schema"
    oracle: tool-calls
    reason: With a response_format, no tool can be called unless one is strict.
