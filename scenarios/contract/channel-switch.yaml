format: 1
name: channel-switch
description: A request that turns reasoning off gets none and its answer as content, or is openly refused, and the next one reasons again
matrix:
  switch:
    # Templates have one name or the other.
    variable: {chat_template_kwargs: {enable_thinking: false, thinking: false}}
    effort: {reasoning_effort: none}
steps:
  - {name: plain, task: fact, sentinel: true, request: {temperature: 0, max_tokens: 160}}
  # This shows whether the model can do without.
  - {name: any-switch, again: plain, reasoning: false}
  - {name: switched, again: plain, sentinel: false, optional: true, request: $switch}
  - {name: streamed, again: switched, request: {stream: true}}
  - {name: after, again: plain, sentinel: false}
checks: [reasoning-switch]
