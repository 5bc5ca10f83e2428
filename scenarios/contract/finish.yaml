format: 1
name: finish
description: The finish reason tells a reply that max_tokens cut from one that ended, in both modes
scriptable: true
matrix:
  reply:
    text: {task: {echo: {words: 6}}, caps: [1, 3, 5, 6, 7, 8]}
    call: {task: {tool-call: {arguments: string}}, caps: [1, 2, 6, 12, 18, 24, 30, 36]}
    after-result: {task: tool-result, caps: [2, 5, 8]}
steps:
  - name: whole
    task: $reply.task
    system: true
    reasoning: false
    request: {temperature: 0, max_tokens: 120}
  - name: cut
    again: whole
    each: {cap: $reply.caps, stream: [false, true]}
    cut: true
    request: {max_tokens: $cap, stream: $stream}
  - name: together
    again: whole
    each: {cap: [3, 119], stream: [false, true]}
    cut: true
    concurrent: true
    request: {max_tokens: $cap, stream: $stream}
checks: [finish-reason]
