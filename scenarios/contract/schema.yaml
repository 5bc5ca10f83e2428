format: 1
name: schema
description: Structured output is valid JSON of its schema, though the prompt asks for something else
matrix:
  format:
    object: {tasks: {asked: json, unasked: fact}, response: {type: json_object}}
    schema:
      tasks: {unasked: fact}
      response:
        type: json_schema
        json_schema:
          name: verdict
          strict: true
          schema:
            type: object
            properties:
              colour: {enum: [amber, teal]}
              sure: {type: boolean}
              place: {type: object, properties: {tags: {type: array, items: {enum: [x, y]}, minItems: 2, maxItems: 3}}, required: [tags], additionalProperties: false}
            required: [colour, sure, place]
            additionalProperties: false
steps:
  - name: alone
    each: {task: $format.tasks, reasoning: [true, false], stream: [false, true]}
    task: $task
    cut: true
    system: true
    optional: true
    reasoning: $reasoning
    request: {temperature: 0, max_tokens: 200, stream: $stream, response_format: $format.response}
  - name: together
    again: alone
    concurrent: true
    request: {temperature: 0.8, seed: 1}
  # Where the grammar allows any white space, a weak model pads with it until the cap. The penalty moves it on.
  - name: unpadded
    task: fact
    cut: true
    system: true
    optional: true
    sentinel: true
    reasoning: false
    request: {temperature: 0, max_tokens: 120, frequency_penalty: 2, response_format: $format.response}
checks: [fits-schema]
