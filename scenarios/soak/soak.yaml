format: 1
name: soak
description: Mixed traffic stays sound for hours, through evictions, hang-ups, a nearly full context and much decoding
soak: true
order: last
steps:
  - name: before
    each: {question: 1..2}
    task: &easy {echo: {words: 8}}
    system: true
    sentinel: true
    logprobs: true
    request: &greedy {temperature: 0, max_tokens: 32}
  # New prefixes push the old ones out of the cache.
  - name: cold
    each: {tokens: [150, 300, 450]}
    chance: 0.6
    concurrent: true
    task: {needle: {depth: 0.5}}
    pad: {tokens: $tokens, in: system, fresh: true}
    request: *greedy
  - {name: copy, each: {words: [6, 14, 30], stream: [false, true]}, chance: 0.5, concurrent: true, task: {echo: {words: $words}}, system: true, request: {temperature: 0, max_tokens: 48, stream: $stream}}
  - {name: call, each: {stream: [false, true]}, chance: 0.4, concurrent: true, task: tool-call, request: {temperature: 0, max_tokens: 120, stream: $stream}}
  - {name: result, chance: 0.4, concurrent: true, task: tool-result, request: *greedy}
  - {name: chat, chance: 0.7, concurrent: true, task: {prose: {turns: 2}}, system: true, request: {temperature: 0.7, max_tokens: 64, stream: true}}
  - {name: leave, each: {when: [early, midway]}, chance: 0.3, concurrent: true, hang_up: $when, task: &count {count: {numbers: 100}}, cut: true, request: &long {temperature: 0, max_tokens: 500}}
  - {name: long reply, chance: 0.5, concurrent: true, task: *count, system: true, request: *long}
  - {name: long prompt, chance: 0.05, task: {needle: {depth: 0.1}}, pad: {tokens: 3000, fresh: true}, request: *greedy}
  - {name: full context, chance: 0.02, task: {needle: {depth: 1}}, pad: {context: 0.85}, invalid: maybe, request: *greedy}
  - {name: after, again: before, request: {stream: true}}
checks: [no-degeneration, known-answer: {at_least: 0.3}, tool-calls, deterministic, no-flat-logits]
