format: 1
name: eos-overrun
description: Replies stop at the end-of-turn token, wherever it falls in a block of drafted tokens
independent: true
matrix:
  reply:
    # For a drafter that copies the prompt, an echo ends inside a draft or just after one, and a join with no draft at all.
    easy:
      block: 24
      step: {name: copy, each: {words: 1..24}, task: {echo: {words: $words}}, system: true, request: &short {temperature: 0, max_tokens: 40, stream: $mode}}
    hard:
      block: 24
      step: {name: copy, each: {words: 1..24}, task: {join: {words: $words}}, system: true, request: *short}
    # At the last number it drafts the rest of the question, so the end replaces a rejected token.
    misleading:
      block: 0
      step: {name: count, each: {numbers: 2..13}, task: {count: {numbers: $numbers}}, system: true, request: {<<: *short, max_tokens: 80}}
    efforts: &efforts
      block: 0
      tokens: 0
      words: 3..5
      step:
        name: copy
        each: {effort: [none, low, medium, high], words: $reply.words}
        task: {echo: {words: $words}}
        pad: {tokens: $reply.tokens, in: system}
        optional: true
        request: {<<: *short, reasoning_effort: $effort}
    efforts-2000: {<<: *efforts, tokens: 2000, words: [4]}
    efforts-6500: {<<: *efforts, tokens: 6500, words: [4]}
    # After a call, a model that is not stopped invents the tool's result.
    calls: &calls
      block: 0
      tokens: 0
      arguments: [string, integer, boolean, digits, whitespace, nested, array, empty]
      step:
        name: call
        each: {arguments: $reply.arguments}
        task: {tool-call: {arguments: $arguments}}
        pad: {tokens: $reply.tokens, in: system}
        request: {temperature: 0, max_tokens: 160, stream: $mode}
    calls-2000: {<<: *calls, tokens: 2000, arguments: [string, integer, nested, empty]}
    calls-6500: {<<: *calls, tokens: 6500, arguments: [string, integer, nested, empty]}
  mode:
    plain: false
    stream: true
rounds: 1
# Asking for logprobs turns speculation off on some servers, so this scenario does not.
steps: [$reply.step]
checks: [stops-at-eos: {block: $reply.block}, no-leak]
about: stops-at-eos
