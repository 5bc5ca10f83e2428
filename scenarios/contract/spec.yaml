format: 1
name: spec
description: Long counts and copies, which speculation drafts nearly whole, come out right
matrix:
  task:
    count: {count: {numbers: 60}}
    copy: {echo: {words: 32}}
    misdrafted: {join: {words: 24}}
steps:
  - {name: short, each: {question: 1..2}, task: {echo: {words: 2}}, system: true, sentinel: true, request: {temperature: 0, max_tokens: 16}}
  # Asking for logprobs turns speculation off on some servers, so these do not.
  - {name: long, each: {stream: [false, true]}, task: $task, system: true, request: {temperature: 0, max_tokens: 320, stream: $stream}}
  - {name: together, again: long, concurrent: true}
checks: [known-answer: {trust_sentinels: false}, deterministic]
about: known-answer
