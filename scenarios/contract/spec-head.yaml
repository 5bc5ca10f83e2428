format: 1
name: spec-head
description: Drafts are accepted often enough to rule out a dead MTP head
rounds: 8
steps:
  # Any sound drafter does well on one of these. Asking for logprobs turns speculation off on some servers, so they do not.
  - {name: copy, task: {echo: {words: 32}}, system: true, reasoning: false, request: {temperature: 0, max_tokens: 160}}
  - {name: prose, task: {prose: {language: english}}, system: true, reasoning: false, request: {temperature: 0, max_tokens: 48}}
checks: [head-drafts]
about: head-drafts
