format: 1
name: spec-rollback
description: A rejected draft leaves no trace in the cache or in recurrent state, wherever in the draft the rejection falls
rounds: 16
steps:
  # No drafter foresees free prose, so rejections come at every position of a draft.
  # Asking for logprobs turns speculation off on some servers, so only the repeats do.
  - {name: alone, each: {prompt: 1..4}, task: prose, system: true, request: &greedy {temperature: 0, max_tokens: 40}}
  - {name: scored, again: alone, logprobs: true}
  - {name: quiet, each: {prompt: 1..6}, task: prose, system: true, request: *greedy}
  - {name: mixed, each: {prompt: 1..6}, task: prose, system: true, concurrent: true, request: *greedy}
  # In that batch, these have their drafts accepted whole, and their prompts read while the others decode.
  - name: neighbours
    each: {tokens: [0, 400]}
    task: {echo: {words: 24}}
    pad: {tokens: $tokens, fresh: true}
    concurrent: true
    request: {temperature: 0.5, seed: drawn, max_tokens: 40}
checks: [fidelity, same-prefill, deterministic, no-degeneration]
about: fidelity
