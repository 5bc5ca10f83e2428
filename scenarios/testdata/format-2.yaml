# Frozen: every later version must read this file. It uses every key that came with format 2.
format: 2
name: everything
matrix:
  city: [Oslo]
vars:
  question: Is it cold in {{city}}?
steps:
  - name: ask
    headers: {X-Tenant: "${INFERDIFF_HEADER_TENANT}"}
    request:
      messages: [{role: user, content: '{{ question }} Write \{{yes}}.'}]
      tool_choice: required
      temperature: 0
    expect:
      status: 200
      error: false
      finish_reason: tool_calls
      call: [weather, {name: weather, arguments: {city: $city}}]
      only_calls: [weather]
      arguments: {$.city: {matches: ^O}}
      body: {$.usage.total_tokens: {at_least: 1, at_most: 99}, $.choices: {count: 1}, $.error: {exists: false}}
    capture: {id: $.id, place: {arguments: $.city}}
  - name: answer
    after: ask
    results: [{name: weather, arguments: {city: Oslo}, result: {degrees: -3}}]
    user: And in {{place}} tomorrow?
    expect:
      - contains: [cold, 3]
      - not_contains: warm
      - any_of: [equals: Cold., matches: "(?i){{place}}"]
      - not: {json: {$.tags: {contains: a, not_contains: b}, $.sky: {equals: {}}}}
    capture: {word: {matches: '\w+'}, sky: {json: $.sky}, model: {body: $.model}}
  - http: {method: PUT, path: "/notes/{{id}}", json: {sky: $sky}}
    invalid: maybe
  - http: {path: /notes, text: "{{word}}"}
    invalid: true
