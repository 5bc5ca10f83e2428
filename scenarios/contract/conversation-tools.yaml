format: 1
name: conversation-schemas
description: Every level and keyword of a tool's schema, as pydantic, zod and MCP servers write it, reaches the prompt
independent: true
scriptable: true
# Each request is the first with one place longer.
matrix:
  places:
    nested:
      plain: &plain
        {tool: &short Short., parameter: *short, property: street, deep: *short, item: *short, enum: [red], required: [town],
         any_of: *short, one_of: *short, definition: *short, ref: {description: *short}, values: *short, default: *short, pattern: ^a$, minimum: 1}
      parameter: {<<: *plain, parameter: &long "Short. The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town."}
      property: {<<: *plain, property: street_on_which_the_old_mill_by_the_river_stands}
      deep: {<<: *plain, deep: *long}
      item: {<<: *plain, item: *long}
      enum: {<<: *plain, enum: [red and green and white and black]}
      required: {<<: *plain, required: [town, street]}
    unions:
      plain: *plain
      any-of: {<<: *plain, any_of: *long}
      one-of: {<<: *plain, one_of: *long}
      definition: {<<: *plain, definition: *long}
      ref: {<<: *plain, ref: {description: *short, $ref: "#/$defs/Node"}}
      values: {<<: *plain, values: *long}
    keywords:
      plain: *plain
      default: {<<: *plain, default: *long}
      pattern: {<<: *plain, pattern: ^a(red|green|white|black)$}
      minimum: {<<: *plain, minimum: 1000001}
    text:
      plain: *plain
      markup: {<<: *plain, tool: "Short. Use <b> && <i>, and it's \"so\".\n- One.\n- Two."}
      scripts: {<<: *plain, tool: Short. 你好 🦄 é Привет.}
steps:
  - name: longer
    each: {text: $places}
    optional: true
    request:
      messages: [{role: user, content: Go on.}]
      tools:
        - type: function
          function:
            name: store
            description: $text.tool
            parameters:
              type: object
              properties:
                value: {type: string, description: $text.parameter, default: $text.default, pattern: $text.pattern}
                colour: {type: string, enum: $text.enum}
                size: {type: integer, minimum: $text.minimum}
                address:
                  type: object
                  properties:
                    $text.property: {type: string}
                    town: {type: object, properties: {name: {type: string, description: $text.deep}}}
                  required: $text.required
                rows: {type: array, items: {type: object, properties: {cell: {type: string, description: $text.item}}}}
                any: {anyOf: [{type: string, description: $text.any_of}, {type: "null"}]}
                one: {oneOf: [{type: string, description: $text.one_of}, {type: integer}]}
                tags: {type: object, additionalProperties: {type: string, description: $text.values}}
                tree: {$ref: "#/$defs/Node"}
                other: $text.ref
              $defs:
                Node: {type: object, description: $text.definition, properties: {next: {$ref: "#/$defs/Node"}}}
      temperature: 0
      max_tokens: 1
checks: [reaches-prompt]
---
format: 1
name: conversation-tools
description: A tool of each legal form is taken, and reaches the prompt
independent: true
matrix:
  tools:
    forms:
      may_refuse: false
      others:
        no-parameters: {name: wait, description: &more "The old mill by the river was sold last year to a family from the north, who now bake bread there for the whole town."}
        strict: {name: wait, description: *more, strict: true, parameters: {type: object, properties: {a: {type: [string, "null"], description: A.}}, required: [a], additionalProperties: false}}
        odd-types-and-bounds:
          name: wait
          description: *more
          parameters:
            type: object
            properties:
              type: {type: integer, description: A., enum: [1, 2]}
              properties: {description: B.}
              items: {type: array, description: C., items: {}}
              text: {type: string, description: D., maxLength: 65536}
              count: {type: integer, description: E., minimum: -9007199254740991, maximum: 9007199254740991}
        boolean-schema: {name: wait, description: *more, parameters: {type: object, properties: {a: true}, additionalProperties: true}}
    patterns:
      may_refuse: false
      others:
        unanchored: {name: wait, description: *more, parameters: {type: object, properties: {a: {type: string, description: A., pattern: "[a-z]+"}}}}
        classes: {name: wait, description: *more, parameters: {type: object, properties: {a: {type: string, description: A., pattern: '^(?!\.)(?:\w|\.)+@\d{1,3}$', format: email}}}}
    nulls:
      may_refuse: true
      others:
        fields: {name: the_old_mill_by_the_river_was_sold_last_year, description: null, parameters: null, strict: null}
steps:
  - name: plain
    optional: true
    sentinel: true
    request:
      messages: [{role: user, content: Go on.}]
      tools: [&store {type: function, function: {name: store, description: Stores a value., parameters: {type: object, properties: {}}}}]
      temperature: 0
      max_tokens: 1
  - name: tool
    again: plain
    each: {function: $tools.others}
    sentinel: false
    request: {tools: [*store, {type: function, function: $function}]}
checks:
  - reaches-prompt: {may_refuse: $tools.may_refuse}
