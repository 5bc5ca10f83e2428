format: 1
name: prompt
description: The server makes the model's own prompt of every shape of conversation, and drops no field
independent: true
scriptable: true
matrix:
  shapes:
    turns:
      no-system: {messages: [&hi {role: user, content: Hi}]}
      no-system-longer: {messages: [&long-hi {role: user, content: "Hi, could you tell me a little about the river valley?"}]}
      system: {messages: [&brief {role: system, content: Be brief.}, *hi]}
      system-longer: {messages: [{role: system, content: Be brief. Answer in plain words and keep to the point.}, *hi]}
      user-longer: {messages: [*brief, *long-hi]}
      dialogue: {messages: [*brief, *hi, {role: assistant, content: Hello.}, *hi]}
      assistant-longer: {messages: [*brief, *hi, {role: assistant, content: "Hello. What can I do for you on this fine morning?"}, *hi]}
      parts: {messages: [*brief, {role: user, content: [{type: text, text: Hi}]}]}
    text:
      plain: {messages: [*brief, *hi]}
      longer: {messages: [*brief, *long-hi]}
      contractions: {messages: [*brief, {role: user, content: "It's fine, we'll see; they've DON'T"}]}
      operators: {messages: [*brief, {role: user, content: "a = b; x += f(y) != z[0] // c"}]}
      numbers: {messages: [*brief, {role: user, content: "1234567 3.14159 2024-01-31 1,000,000"}]}
      spacing: {messages: [*brief, {role: user, content: "a  b   c\n\n    d\te \r\nf"}]}
      # No tokenizer has one token for all of this white space.
      spacing-longer: {messages: [*brief, {role: user, content: "a  b   c\n\n    d\te \r\n\t \n \t\r\n  \t\n\t\t \n \r\n\t \t\n  \t \n\t\r\n \t\n f"}]}
      scripts: {messages: [*brief, {role: user, content: "你好 🦄 é Привет नमस्ते"}]}
steps:
  - name: shape
    each: {shape: $shapes}
    optional: true
    request: {messages: $shape.messages, temperature: 0, max_tokens: 1}
    logprobs: true
checks: [same-prompt]
---
format: 1
name: prompt-tools
description: Tool definitions, earlier calls and their results all reach the prompt
independent: true
steps:
  - name: shape
    each:
      longer:
        nothing: {description: Get the weather., arguments: '{"city": "Oslo"}', result: Rain.}
        description: {description: "Get the weather. Use it for any city on any day of the week.", arguments: '{"city": "Oslo"}', result: Rain.}
        arguments: {description: Get the weather., arguments: '{"city": "Oslo, on the far side of the harbour by the old mill"}', result: Rain.}
        result: {description: Get the weather., arguments: '{"city": "Oslo"}', result: "Rain. It will clear by the evening and stay dry all night."}
    request:
      messages:
        - {role: user, content: "What is the weather in Oslo?"}
        - {role: assistant, content: "", tool_calls: [{id: call00001, type: function, function: {name: get_weather, arguments: $longer.arguments}}]}
        - {role: tool, tool_call_id: call00001, content: $longer.result}
      tools:
        - type: function
          function: {name: get_weather, description: $longer.description, parameters: {type: object, properties: {city: {type: string}}, required: [city]}}
      temperature: 0
      max_tokens: 1
checks: [same-prompt]
