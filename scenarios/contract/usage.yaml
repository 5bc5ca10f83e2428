format: 1
name: usage
description: Token counts add up, and are the same cold, warm, streamed and under load
scriptable: true
matrix:
  turn:
    first: fact
    after-result: tool-result
steps:
  - name: cold
    task: $turn
    pad: {tokens: 400, in: system, fresh: true}
    logprobs: true
    request: {temperature: 0, max_tokens: 40}
    repeat: 2
  - name: streamed
    again: cold
    request: {stream: true}
  # A cap inside the reasoning has made servers count more of that than they sent.
  - name: cut
    again: cold
    each: {cap: [2, 3, 5], stream: [false, true]}
    cut: true
    concurrent: true
    request: {max_tokens: $cap, stream: $stream}
checks: [usage]
