format: 1
name: spec-rollback
description: A rejected draft leaves no trace in the cache or in recurrent state, wherever in the draft the rejection falls
# Logprobs show a far smaller trace than text does, but asking for them turns speculation off on some servers.
matrix:
  evidence:
    logprobs: {logprobs: true, checks: [fidelity, same-prefill, no-degeneration]}
    text: {logprobs: false, checks: [fidelity, no-degeneration]}
rounds: 32
steps:
  # No drafter foresees free prose, so rejections come at every position of a draft.
  - &prose
    name: alone
    each: {prompt: 1..4}
    task: prose
    system: true
    reasoning: false
    logprobs: $evidence.logprobs
    request: {temperature: 0, max_tokens: 64}
  - {<<: *prose, name: mixed, concurrent: true}
  # In that batch, this has its drafts accepted whole, and its prompt read while the others decode.
  - name: neighbour
    task: {echo: {words: 16}}
    reasoning: false
    concurrent: true
    request: {temperature: 0.5, seed: drawn, max_tokens: 24}
checks: $evidence.checks
about: fidelity
