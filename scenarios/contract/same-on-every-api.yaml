format: 1
name: same-on-every-api
description: A greedy request gets the same reply through Responses and Messages as through chat
scriptable: true
matrix:
  api: {responses: responses, messages: messages}
  turn:
    answer: {task: needle, pad: 200}
    calls: {task: two-calls, pad: 0}
    after-result: {task: tool-result, pad: 0}
steps:
  # Not every API can turn the sampler's defaults off, so none is asked to.
  - name: chat
    api: chat
    task: $turn.task
    pad: {tokens: $turn.pad, in: system}
    system: true
    verbatim: true
    logprobs: true
    request: {temperature: 0, max_tokens: 160}
  - name: other
    again: chat
    api: $api
    each: {stream: [false, true]}
    request: {stream: $stream}
checks: [same-on-every-api]
---
format: 1
name: same-on-every-api-history
description: The forms in which agents send a conversation back lose nothing on the way through Responses or Messages
matrix:
  api: {responses: responses, messages: messages}
steps:
  # Each text is long enough for its loss to show in the count of the prompt.
  - name: chat
    api: chat
    verbatim: true
    logprobs: true
    optional: true
    request:
      messages:
        - role: system
          content:
            - {type: text, text: "You help people to plan a day out. Keep each answer short and plain, use the tools when you need a fact, and never make up what a tool would have told you."}
            - {type: text, text: "The people that you help live in a small town by the sea. They have no car, so they go by train or by boat, and they like to be home again before it gets dark."}
        - role: user
          content:
            - {type: text, text: "We would like to go away for a day this week, and we cannot make up our minds where to go. It all depends on the weather, as we want to be out of doors."}
            - {type: text, text: "Please look up the weather in Oslo and in Lima for us. We have friends in both of those cities, and any of them would be glad to show us around."}
        - role: assistant
          content: I will look up both of those cities for you now, one after the other, and then I will tell you which of the two has the better weather for a day out of doors.
          tool_calls:
            - {id: call1Oslo, type: function, function: {name: get_weather, arguments: '{"city": "Oslo"}'}}
            - {id: call2Lima, type: function, function: {name: get_weather, arguments: '{"city": "Lima"}'}}
        - role: tool
          tool_call_id: call1Oslo
          content: It is cold and wet in Oslo, with a strong wind from the north. More rain is on its way, and by the end of the week some of it may well fall as snow on the hills.
        - role: tool
          tool_call_id: call2Lima
          content:
            - {type: text, text: "It is warm and dry in Lima, with a light wind from the sea. The mornings start with a little mist, but the sun is out by ten and stays until the evening."}
        - role: user
          content: Thank you for looking those up. We have talked it over, and we would now like you to do one more thing for us before we book. Repeat these words, and nothing else, apple river stone.
      tools:
        - type: function
          function:
            name: get_weather
            description: Get the weather in a city. The answer tells of the heat, the rain and the wind today, and of what is likely to come in the next few days of the week.
            parameters: {type: object, properties: {city: {type: string}}, required: [city]}
      temperature: 0
      max_tokens: 16
  - name: other
    again: chat
    api: $api
checks: [same-on-every-api]
