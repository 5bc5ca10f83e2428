format: 1
name: kv-quant
description: A quantized cache may reword replies, but answers and calls stay right and nothing loops, short or long
matrix:
  task:
    answer: {task: {needle: {depth: 1}}, check: {known-answer: {trust_sentinels: false}}}
    call: {task: {tool-call: {arguments: string}}, check: tool-calls}
  tokens: [400, 6500]
steps:
  - {name: short, each: {question: 1..2}, task: $task.task, system: true, sentinel: true, request: &greedy {temperature: 0, max_tokens: 100}}
  - name: padded
    each: {stream: [false, true]}
    task: $task.task
    pad: {tokens: $tokens, in: system}
    logprobs: true
    request: {<<: *greedy, stream: $stream}
checks: [$task.check, no-degeneration, no-flat-logits]
about: $task.check
