format: 1
name: detok
description: Emoji, CJK and accents arrive whole, streamed and not, with logprobs and without
scriptable: true
matrix:
  logprobs: [false, true]
steps:
  - name: plain
    each: {words: [3, 6, 9]}
    task: {echo: {words: $words, script: wide}}
    system: true
    reasoning: false
    logprobs: $logprobs
    request: {temperature: 0, max_tokens: 40}
  - name: streamed
    again: plain
    request: {stream: true}
  - name: together
    again: streamed
    concurrent: true
checks: [intact-text, same-streamed]
about: intact-text
