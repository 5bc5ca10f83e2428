format: 1
name: stop
description: A reply ends just before a stop string, wherever that falls among its tokens, and a near miss loses nothing
scriptable: true
matrix:
  stop:
    inside: {kinds: [stop-word, stop-inside, stop-across], task: {echo: {words: 10}}, caps: [40]}
    # With speculation, the stop and the cap then fall into one block.
    at-the-cap: {kinds: [stop-last], task: {echo: {words: 16}}, caps: [6, 7, 8, 9]}
    near-miss: {kinds: [stop-near-miss], task: {echo: {words: 10}}, caps: [6, 40]}
    after-result: {kinds: [stop-word, stop-near-miss], task: tool-result, caps: [40]}
steps:
  - name: free
    each: {cap: $stop.caps}
    task: $stop.task
    system: true
    reasoning: false
    cut: true
    request: {temperature: 0, max_tokens: $cap}
  - name: plain
    again: free
    each: {kind: $stop.kinds}
    from_reply: $kind
  - name: streamed
    again: plain
    request: {stream: true}
  - name: together
    again: streamed
    concurrent: true
checks: [stop-strings]
