format: 1
name: poison
description: Easy requests are still answered right after a client hangs up, after an error and after a long reply
order: last
matrix:
  stressor:
    hang-up-early: {name: stress, each: {request: 1..3}, task: &count {count: {numbers: 100}}, pad: {tokens: 480, fresh: true}, cut: true, hang_up: early, request: &long {temperature: 0, max_tokens: 200}}
    hang-up-midway: {name: stress, each: {request: 1..3}, task: *count, cut: true, hang_up: midway, request: *long}
    hang-up-together: {name: stress, each: {request: 1..4}, task: *count, cut: true, concurrent: true, hang_up: midway, request: *long}
    error:
      name: stress
      each: {mistake: {role: {role: nobody, temperature: 0}, temperature: {role: user, temperature: -1}}, stream: [false, true]}
      invalid: maybe
      request: {messages: [{role: $mistake.role, content: Hi}], temperature: $mistake.temperature, max_tokens: 2, stream: $stream}
    long-reply: {name: stress, task: *count, cut: true, request: {temperature: 0, max_tokens: 400}}
steps:
  - name: before
    each: {question: 1..2}
    task: &easy {echo: {words: 6}}
    system: true
    sentinel: true
    logprobs: true
    request: &greedy {temperature: 0, max_tokens: 24}
  - $stressor
  - {name: after, again: before}
  - {name: after-fresh, task: *easy, system: true, sentinel: true, request: {<<: *greedy, stream: true}}
  - {name: flushed, again: before, flush: true}
checks: [deterministic, known-answer: {at_least: 0.3}]
