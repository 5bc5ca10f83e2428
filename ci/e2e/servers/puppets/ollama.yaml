# A target is a glob of the families in ci/internal/puppets.
format: 1
known_failing:
  - case: values/long-numbers
    reason: An integer above 2^53 is rounded (`ToolCallFunctionArguments`, `findArguments`).
  - case: turns/ends-like-a-tag
    target: "{hermes,qwen,glm,harmony,granite}"
    reason: &held Text that is held back, such as a last `<` or an unfinished call, is never sent (each parser's `Add`).
  - case: turns/{text-with-marker,reasoning-with-marker,broken-call}
    target: "{qwen,mistral,deepseek}"
    reason: *held
  - case: turns/{text-with-marker,broken-call}
    target: "{hermes,glm,granite}"
    reason: *held
  - case: turns/{text-between-calls,unknown-tool}
    target: "{hermes,granite}"
    reason: Text between calls, and a call of an unknown tool, vanish (`Parser.parseToolCall`).
  - case: "{values/text-like-json,values-random/file}"
    target: llama
    reason: A brace in a string ends the call, which becomes text (`Parser.done`).
  - case: schemas/{ref,all-of,union,untyped}
    target: "{qwen,glm}"
    reason: A value under `$ref`, `allOf`, `oneOf` or a bare `enum` becomes a string (`parseValue`).
  - case: values/{text-like-null,exponents}
    target: "{qwen,glm}"
    reason: '`"null"` becomes null, and `1E+21` overflows (`parseValue`).'
  - case: values/control-characters
    target: "{qwen,glm}"
    reason: Values are read as XML, which drops a carriage return and refuses an escape character (`xml.Unmarshal`).
  - case: values/{outer-newline,blank}
    target: glm
    reason: A value loses a newline at its ends (`parseValue`).
  - case: way-in/hard-arguments
    target: "{qwen,glm}"
    reason: &compact The JSON of a past call loses its spaces (`json.Marshal` in each renderer).
  - case: way-in/json-result
    target: deepseek
    reason: *compact
  - case: way-in-reasoning/earlier-turn
    target: glm
    reason: The prompt keeps earlier turns' reasoning (`GLM47Renderer.Render`).
  - case: ends-{max-tokens/call,stop-anywhere/call,stop/in-call}
    oracle: well-formed
    target: harmony
    reason: A call that is cut gives HTTP 500 (`HarmonyMessageHandler.Add`).
  - case: control
    target: deepseek
    reason: The text after a tool's result comes as reasoning (`setInitialState`).
  - case: values/closing-tag
    target: deepseek
    reason: A closing marker inside a JSON string ends the calls (`DeepSeek3Parser.eat`).
  - case: ends-max-tokens/call
    target: gemma
    reason: A call that `max_tokens` cuts is mended, and reported as finished (`repairGemma4ToolCallArgs`).
  - case: "{schemas/keys,values-random/nested}"
    target: gemma
    reason: A call vanishes if a key has `-` or `.` (`gemma4BareKeyEnd`).
  - case: "{turns/text-with-marker,values/closing-tag}"
    target: gemma
    reason: What does not parse as a call vanishes (`Gemma4Parser.eat`).
  - case: "{way-in/{call,null-content,two-calls,hard-arguments,null-argument},way-in-reasoning/before-call}"
    target: gemma
    reason: After a tool's result, the prompt does not open the reasoning as today's template does (`Gemma4Renderer.Render`).
