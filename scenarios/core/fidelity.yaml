format: 1
name: fidelity
description: Greedy tokens and logprobs match the reference's, within the noise of honest rounding
# Each kind of prompt is a case of its own, so that a fault in one is not diluted by the others.
matrix:
  prompts:
    short: {system: true, language: english, turns: 0, pad: 0, batched: false}
    languages: {system: true, language: other, turns: 0, pad: 0, batched: true}
    dialogue: {system: true, language: english, turns: 2, pad: 0, batched: true}
    no-system: {system: false, language: any, turns: 0, pad: 0, batched: true}
    long: {system: true, language: any, turns: 0, pad: 448, batched: true}
    very-long: {system: true, language: any, turns: 0, pad: 2000, batched: true}
# Servers have other kernels for a request that is alone, so one case keeps to those.
independent: $prompts.batched
needs: reference
rounds: 128
steps:
  - name: prose
    task: {prose: {language: $prompts.language, turns: $prompts.turns}}
    system: $prompts.system
    pad: {tokens: $prompts.pad}
    logprobs: true
    request: {temperature: 0, max_tokens: 40}
# The statistics pass over a rare fault, so each reply is also held to what can be seen on its face.
checks: [fidelity, no-leak, no-degeneration]
about: fidelity
