format: 2
name: completions
description: A plain completion keeps to the protocol and to max_tokens, and its stream has the same text
steps:
  - name: plain
    each:
      # Nearly any model goes on counting, with no near tie. The lengths are in no order.
      prompt: &prompts {long: "11, 12, 13, 14, 15, 16, 17,", short: "1, 2, 3, 4, 5,", middle: "21, 22, 23, 24, 25, 26,"}
      cap: [5, 12]
      stream: [false, true]
    optional: true
    http: {path: /v1/completions, json: {prompt: $prompt, temperature: 0, max_tokens: $cap, stream: $stream}}
  - name: scored
    each: {prompt: *prompts}
    optional: true
    http: {path: /v1/completions, json: {prompt: $prompt, temperature: 0, max_tokens: 12, logprobs: 2}}
checks: [completions, completion-usage]
about: completions
---
format: 2
name: completions-batch
description: Each prompt of a batch gets the text that it gets alone, under its own index
# A list where it expects a text has put a server out of service.
order: last
steps:
  - name: alone
    each:
      prompt: &prompts {long: &a "11, 12, 13, 14, 15, 16, 17,", short: &b "1, 2, 3, 4, 5,", middle: &c "21, 22, 23, 24, 25, 26,"}
    optional: true
    http: {path: /v1/completions, json: {prompt: $prompt, temperature: 0, max_tokens: 12}}
  - name: batch
    each: {stream: [false, true]}
    optional: true
    http: {path: /v1/completions, json: {prompt: [*a, *b, *c], temperature: 0, max_tokens: 12, stream: $stream}}
  - name: scored
    each: {prompt: *prompts}
    optional: true
    http: {path: /v1/completions, json: {prompt: $prompt, temperature: 0, max_tokens: 12, logprobs: 2}}
  - {name: afterwards, again: alone}
checks: [completions, completion-usage]
about: completions
---
format: 2
name: completions-stop
description: A plain completion ends just before a stop string, streamed or not
steps:
  - name: free
    optional: true
    http: {path: /v1/completions, json: {prompt: "1, 2, 3, 4, 5,", temperature: 0, max_tokens: 20, stream: false}}
  - name: stopped
    each:
      # The marks are for a model that does not count.
      stop: {across: ["7, 8"], one-of-several: ["8", ",", "?"], near-miss: ["7, 9"]}
      stream: [false, true]
    optional: true
    http: {path: /v1/completions, json: {prompt: "1, 2, 3, 4, 5,", temperature: 0, max_tokens: 20, stream: $stream, stop: $stop}}
checks: [completions]
---
format: 2
name: completions-echo
description: With echo, a plain completion begins with its prompt
steps:
  - name: echo
    each: {stream: [false, true]}
    optional: true
    http: {path: /v1/completions, json: {prompt: "1, 2, 3, 4, 5,", temperature: 0, max_tokens: 4, stream: $stream, echo: true}}
checks: [completions]
---
format: 2
name: completions-rendered
description: The rendered prompt of a chat request, as text and as token ids, gets that request's reply
order: last
steps:
  - name: chat
    task: {echo: {words: 6}}
    system: true
    reasoning: false
    request: {temperature: 0, max_tokens: 40}
    capture: {text: {prompt: text}, ids: {prompt: ids}}
  - name: text
    optional: true
    http: {path: /v1/completions, json: {prompt: $text, temperature: 0, max_tokens: 40}}
  - name: ids
    optional: true
    http: {path: /v1/completions, json: {prompt: $ids, temperature: 0, max_tokens: 40}}
  - name: scored-text
    optional: true
    http: {path: /v1/completions, json: {prompt: $text, temperature: 0, max_tokens: 40, logprobs: 2}}
  - name: scored-ids
    optional: true
    http: {path: /v1/completions, json: {prompt: $ids, temperature: 0, max_tokens: 40, logprobs: 2}}
  - {name: afterwards, again: text}
checks: [completions]
