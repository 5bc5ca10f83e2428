format: 1
name: schemas
description: Arguments keep their types under schemas as pydantic, zod and MCP servers write them
matrix:
  schemas:
    ref:
      object:
        parameters: {type: object, properties: {value: {$ref: "#/$defs/Pair"}}, required: [value], $defs: &pairs {Pair: &pair {type: object, title: Pair, properties: {tag: {type: string}, x: {type: integer}}, required: [tag, x]}}}
        arguments: {value: &one {tag: a, x: 1}}
      number:
        parameters: {type: object, properties: {value: {$ref: "#/definitions/Count"}}, required: [value], definitions: {Count: {type: integer}}}
        arguments: {value: 7}
      optional:
        parameters: {type: object, properties: {value: {anyOf: [{$ref: "#/$defs/Pair"}, {type: "null"}], default: null}}, $defs: *pairs}
        arguments: {value: *one}
    ref-to-text:
      enum:
        parameters: {type: object, properties: {value: {$ref: "#/$defs/Version"}}, required: [value], $defs: {Version: {type: string, enum: ["1", "2"]}}}
        arguments: {value: "2"}
    ref-inside:
      items:
        parameters: {type: object, properties: {value: {type: array, items: {$ref: "#/$defs/Pair"}}}, required: [value], $defs: *pairs}
        arguments: {value: [*one]}
    all-of:
      object: {parameters: {type: object, properties: {value: {allOf: [*pair]}}, required: [value]}, arguments: {value: *one}}
    optional:
      integer: {parameters: {type: object, properties: {value: {anyOf: [{type: integer}, {type: "null"}], default: null, title: Value}}}, arguments: {value: 123}}
      array: {parameters: {type: object, properties: {value: {anyOf: [{type: array, items: {type: string}}, {type: "null"}], default: null}}}, arguments: {value: [a]}}
      digits: {parameters: {type: object, properties: {value: {anyOf: [{type: string}, {type: "null"}], default: null}}}, arguments: {value: "123"}}
    type-list:
      integer: {parameters: {type: object, properties: {value: {type: [integer, "null"]}}, required: [value]}, arguments: {value: 123}}
      digits: {parameters: {type: object, properties: {value: {type: [string, "null"]}}, required: [value]}, arguments: {value: "123"}}
    union:
      tagged:
        parameters: {type: object, required: [value], properties: {value: {oneOf: [{type: object, properties: {kind: {const: cat}}, required: [kind]}, {type: object, properties: {kind: {const: dog}}, required: [kind]}]}}}
        arguments: {value: {kind: dog}}
      text-or-list:
        parameters: {type: object, required: [value], properties: {value: {anyOf: [{type: string}, {type: array, items: {type: string}}]}}}
        arguments: {value: [a, b]}
    enum:
      digits: {parameters: {type: object, properties: {value: {type: string, enum: ["1", "10"]}}, required: [value]}, arguments: {value: "10"}}
      numbers: {parameters: {type: object, properties: {value: {type: integer, enum: [1, 10]}}, required: [value]}, arguments: {value: 10}}
    untyped:
      enum: {parameters: {type: object, properties: {value: {enum: [1, 10]}}, required: [value]}, arguments: {value: 10}}
      const: {parameters: {type: object, properties: {value: {const: "5"}}, required: [value]}, arguments: {value: "5"}}
      anything: {parameters: {type: object, properties: {value: {}}, required: [value]}, arguments: {value: {a: 1}}}
    zod:
      strict:
        parameters:
          $schema: "http://json-schema.org/draft-07/schema#"
          type: object
          properties: {limit: {type: integer, exclusiveMinimum: 0, maximum: 100}, tags: {type: object, additionalProperties: {type: string}}, url: {type: string, format: uri}}
          required: [limit]
          additionalProperties: false
        arguments: {limit: 10, tags: {a: "1"}, url: "https://example.com/?a=1&b=2"}
    no-arguments:
      none-exist: {parameters: {type: object, properties: {}}, arguments: {}}
      none-given: {parameters: {type: object, properties: {value: &text {type: string}}}, arguments: {}}
    key-order:
      reversed: {parameters: {type: object, properties: {first: *text, second: *text}, required: [first, second]}, arguments: {second: b, first: a}}
    keys:
      like-the-call: {parameters: {type: object, properties: {arguments: *text, name: *text, parameters: *text}, required: [arguments, name, parameters]}, arguments: {arguments: a, name: b, parameters: c}}
      prefixes: {parameters: {type: object, properties: {path: *text, paths: *text}}, arguments: {paths: a}}
      punctuated: {parameters: {type: object, properties: {-i: {type: boolean}, file.path: *text}, required: [-i, file.path]}, arguments: {-i: true, file.path: a}}
steps:
  - name: plain
    each: {schema: $schemas}
    request:
      messages: [{role: user, content: Go on.}]
      tools: [{type: function, function: {name: store, description: Stores a value., parameters: $schema.parameters}}]
      temperature: 0
    say: {calls: [{name: store, arguments: $schema.arguments}]}
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
---
format: 1
name: tool-names
description: A tool's name of any legal form comes back, beside another that begins alike
matrix:
  names:
    usual: [get_weather_now, getWeather, mcp__files__read_2]
    hyphen: [get-weather]
    digit-first: [3d_view]
    short-and-long: [g, get_weather_for_the_city_that_the_user_has_named_in_the_question]
steps:
  - name: plain
    each: {name: $names}
    request:
      messages: [{role: user, content: Go on.}]
      tools:
        - {type: function, function: {name: get_weather, description: Another tool., parameters: &city {type: object, properties: {city: {type: string, description: A city.}}, required: [city]}}}
        - {type: function, function: {name: $name, description: The tool., parameters: *city}}
      temperature: 0
    say: {calls: [{name: $name, arguments: {city: Oslo}}]}
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
