format: 1
known_failing:
  - case: "tool-leakage/arguments"
    oracle: tool-calls
    reason: A value in an XML call loses a space at its start (`common_chat_peg_mapper::map`).
