format: 1
name: cache
description: A prompt keeps its answer when it is repeated, extended, shortened and forked from a prefix that the server has cached
matrix:
  prefix:
    short: {task: {needle: {depth: 1}}, less: 200, tokens: 330, more: 460, checks: &all [deterministic, known-answer: {at_least: 0.5}, no-degeneration, same-prefill, cache-hit]}
    after-result: {task: tool-result, less: 400, tokens: 600, more: 800, checks: *all}
    # Some servers cache in blocks of 2,048 tokens. Scoring so many takes logits for each, which can exhaust a GPU.
    long: {task: {needle: {depth: 1}}, less: 2200, tokens: 2400, more: 2600, checks: [deterministic, known-answer: {at_least: 0.5}, no-degeneration, cache-hit]}
steps:
  - name: cold
    task: $prefix.task
    pad: {tokens: $prefix.tokens, in: system, fresh: true}
    sentinel: true
    logprobs: true
    request: &greedy {temperature: 0, max_tokens: 24}
  - {name: warm, again: cold, sentinel: false}
  - name: forks
    each: {length: {extended: $prefix.more, shortened: $prefix.less, forked: $prefix.tokens}}
    task: $prefix.task
    pad: {tokens: $length, in: system, fresh: true}
    logprobs: true
    request: *greedy
  - {name: back, again: warm, concurrent: true, request: {stream: true}}
  - {name: forks again, again: forks, concurrent: true}
  - {name: flushed, again: warm, flush: true}
checks: $prefix.checks
about: cache-hit
