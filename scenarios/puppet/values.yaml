format: 1
name: values
description: Arguments as coding agents send them come back with every character, and with their types
matrix:
  values:
    words:
      word: {schema: &text {type: string, description: The value.}, is: Oslo}
      sentence: {schema: *text, is: "Two  spaces, a comma: and\ta tab."}
    empty:
      text: {schema: *text, is: ""}
      array: {schema: &texts {type: array, items: {type: string}, description: The value.}, is: []}
      object: {schema: {type: object, properties: {}, description: The value.}, is: {}}
    leading-space:
      indented: {schema: *text, is: "    return x"}
      tab: {schema: *text, is: "\tgo vet"}
    outer-newline:
      last: {schema: *text, is: "one\ntwo\n"}
      first: {schema: *text, is: "\none"}
      blank-lines: {schema: *text, is: "one\n\n\ntwo\n\n"}
    trailing-space:
      last: {schema: *text, is: "name: "}
    blank:
      space: {schema: *text, is: " "}
      newline: {schema: *text, is: "\n"}
    quotes:
      inner: {schema: *text, is: "say \"hi\" and 'bye'"}
      outer: {schema: *text, is: '"quoted"'}
    backslashes:
      path: {schema: *text, is: 'C:\new\table\'}
      escapes: {schema: *text, is: '\n \u00e9 \" \\ \d+'}
    control-characters:
      windows: {schema: *text, is: "one\r\ntwo"}
      colour: {schema: *text, is: "red \e[31m bell \a"}
    markup:
      html: {schema: *text, is: "<p class=\"a\">fish &amp; chips &lt; 5</p>"}
      operators: {schema: *text, is: "a < b && c >= d"}
      cdata: {schema: *text, is: "<![CDATA[ x ]]> <!-- y -->"}
    ends-like-a-tag:
      bracket: {schema: *text, is: "a <"}
    scripts:
      wide: {schema: *text, is: "你好 🦄 é 👩‍💻"}
      others: {schema: *text, is: "Привет مرحبا שלום नमस्ते ไทย"}
    file:
      python: {schema: *text, is: "def f(a, b):\n    if a < b:\n\t\tprint(\"C:\\\\new\\n\", {'k': [a]})\n\n    return f\"{a}%\""}
      diff: {schema: *text, is: "--- a/x.go\n+++ b/x.go\n@@ -1,2 +1,2 @@\n func f() {\n-\treturn `a`\n+\treturn \"b\"\n }"}
      shell: {schema: *text, is: "cat <<'EOF' | grep -E \"^\\s+$HOME\" 2>&1 \\\n  > out\nEOF"}
      markdown: {schema: *text, is: "```json\n{\"name\": \"f\", \"arguments\": {}}\n```"}
    text-like-number:
      digits: {schema: *text, is: "00420"}
      version: {schema: *text, is: "1.10"}
    text-like-boolean:
      json: {schema: *text, is: "true"}
      python: {schema: *text, is: "False"}
    text-like-null:
      json: {schema: *text, is: "null"}
      python: {schema: *text, is: "None"}
    text-like-json:
      object: {schema: *text, is: '{"a":  [1,2]}'}
      unbalanced: {schema: *text, is: '}} ], {"a": ['}
    closing-tag:
      of-value: {schema: *text, is: "first {{value.close}} second"}
      of-call: {schema: *text, is: "first {{call.close}} second"}
    numbers:
      zero: {schema: &integer {type: integer, description: The value.}, is: 0}
      negative: {schema: *integer, is: -42}
      fraction: {schema: &number {type: number, description: The value.}, is: -0.00125}
      whole: {schema: *number, is: 3.0}
    exponents:
      small: {schema: *number, is: 2.5e-10}
      python: {schema: *number, is: 1e-05}
      capital: {schema: *number, is: 1E+21}
    long-numbers:
      beyond-floats: {schema: *integer, is: 9007199254740993}
      digits: {schema: *number, is: 0.1234567890123456}
    booleans:
      "true": {schema: &boolean {type: boolean, description: The value.}, is: true}
      "false": {schema: *boolean, is: false}
    "null":
      or-text: {schema: {type: [string, "null"], description: The value.}, is: null}
      or-integer: {schema: {anyOf: [{type: integer}, {type: "null"}], description: The value.}, is: null}
    nested:
      texts: {schema: *texts, is: [" a, b ", "", "c\"]\n"]}
      objects:
        schema: {type: array, description: The value., items: {type: object, properties: {tag: {type: string}, x: {type: integer}}}}
        is: [{tag: "a}b", x: 1}, {tag: "7", x: 2}]
      deep:
        schema: {type: object, description: The value., additionalProperties: true}
        is: {a: {b: [[{c: {d: [[], {}, null, true, 1.5, "e"]}}]]}}
steps:
  - name: plain
    each: {value: $values}
    request:
      messages: [{role: user, content: Go on.}]
      tools:
        - type: function
          function: {name: store, description: Stores a value., parameters: {type: object, properties: {value: $value.schema}, required: [value]}}
      temperature: 0
    say: {calls: [{name: store, arguments: {value: $value.is}}]}
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
---
format: 1
name: values-random
description: Calls of random schemas and values come back exactly, and so does a file
matrix:
  call:
    nested: {draws: 1..8, lines: 0}
    file: {draws: 1..1, lines: 24}
rounds: 1
steps:
  - name: plain
    each: {draw: $call.draws}
    task: {random-call: {lines: $call.lines}}
    request: {temperature: 0}
  - name: streamed
    again: plain
    request: {stream: true}
checks: [as-scripted]
---
format: 1
name: values-long
description: A whole file of up to 4,000 tokens comes back exactly. Its prompt alone is over --max-prompt-tokens 8192
rounds: 1
steps:
  - name: streamed
    task: {random-call: {lines: 165}}
    request: {temperature: 0, stream: true}
checks: [as-scripted]
