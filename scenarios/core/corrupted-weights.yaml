format: 1
name: corrupted-weights
description: The files are sound and the logits are alive; if not, it says whether the files or the engine are at fault
independent: true
matrix:
  prompt:
    short:
      questions: 1..12
      tokens: 0
      checks:
        - files-or-engine
        # A small model gets some facts wrong, and a damaged one nearly all. The reference may have
        # loaded the same damaged file, so it can vouch neither for that nor for a wall of one token.
        - known-answer: {at_least: 0.4, trust_reference: false}
        - no-flat-logits
        - no-degeneration: {trust_reference: false}
    # An overflow looks just like damaged weights, and may need a long prompt to show.
    long:
      questions: 1..2
      tokens: 2000
      checks: [files-or-engine, no-flat-logits, no-degeneration]
steps:
  - name: probe
    each: {question: $prompt.questions}
    task: fact
    system: true
    pad: {tokens: $prompt.tokens, in: system}
    logprobs: true
    request: {temperature: 0, max_tokens: 24}
checks: $prompt.checks
