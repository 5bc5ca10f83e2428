package scenarios

import (
	"maps"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/schema"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

type object = schema.Object

// Schema returns the JSON Schema of a scenario file. It serves editors: the loader checks more.
func Schema(checks Checks) map[string]any {
	taskOptions := map[string]func() any{}
	for name, build := range tasks.Registry() {
		taskOptions[name] = func() any { return build() }
	}
	axes := object{"type": "object"}
	step := withVariables(schema.Of(stepFields{}, map[string]any{
		"name":    "For again, and for reports.",
		"request": schema.Said("A chat completion body. Unknown fields are sent too.", requestSchema()),
		"task":    schema.Said("Generates the messages.", choiceOf(taskOptions)),
		"again":   "The name of an earlier step, whose requests are sent again.",
		"system":  "Opens a task with a short system message.",
		"pad": schema.Said("Lengthens a task's prompt.", withVariables(schema.Of(padding{}, map[string]any{
			"tokens": "The length of the whole prompt.", "context": "The length as a share of the server's context.",
			"in": "The message that gets the filler.", "fresh": "New filler in each case and round, so that the cache is cold.",
		}))),
		"answer":  "Text that a right reply holds.",
		"exact":   "A right reply holds nothing but the answer.",
		"secrets": schema.Said("Random values in the prompt, which no reply to another request may hold.", object{"type": "array"}),
		"calls":   schema.Said("The tool calls of a right reply, each with a name and arguments.", object{"type": "array"}),
		"say": schema.Said("What a puppet answers: the content, or a whole turn.", object{"anyOf": []object{{"type": "string"}, withVariables(schema.Of(sayFields{}, map[string]any{
			"reasoning": "The turn's reasoning.", "content": "Its text.",
			"calls":   schema.Said("Its tool calls, each with a name and arguments, and any text after it.", object{"type": "array"}),
			"raw":     "Text to say in place of what the template writes for the turn.",
			"without": "Breaks the turn by leaving out the last such text.", "up_to": "Breaks the turn by ending it after this text.",
			"then": "The next message, which the model goes on to if it is not stopped.", "tokens": "Spells the same text in other tokens.",
		}))}}),
		"each":       schema.Said("Axes. The step runs once for each combination, within one case.", axes),
		"repeat":     "Sends each request this many times in a row.",
		"sentinel":   "Marks an easy request that shows the server's health around the harder ones.",
		"optional":   "Lets a server refuse the request.",
		"logprobs":   "Asks for logprobs and token ids, in the way that the server supports.",
		"chance":     "The chance that each request is sent in a round.",
		"concurrent": "Sends the requests at once, with those of the concurrent steps beside it.",
		"flush":      "Has each request find the prefix cache cold.",
		"verbatim":   "Leaves the sampler fields that the request does not set to the server's defaults.",
		"hang_up":    "When the client leaves without the whole reply.",
		"from_reply": "With again, adds a stop string, a ban or a next turn from the first reply. previous-id works with after too.",
		"reasoning":  "false turns the model's reasoning off.",
		"invalid":    schema.Said("true fails a request that gets no error, and maybe allows either.", object{"enum": []any{true, false, "maybe"}}),
		"expect":     schema.Said("Assertions about the reply, all of which must hold.", object{"allOf": []object{{"$ref": assertionsRef}}}),
		"capture":    schema.Said("Variables from the reply: each a JSON path into the body, or one of body, json, arguments, matches and prompt.", object{"type": "object"}),
		"after":      "The name of an earlier step, whose real reply the conversation goes on from.",
		"results":    schema.Said("With after, what each tool returns, by its name.", object{"type": []string{"object", "array"}}),
		"user":       "With after, the user's next message.",
		"http":       schema.Said("A raw request to any route of the target.", rawSchema()),
		"headers":    schema.Said("Further headers. ${INFERDIFF_HEADER_NAME} is a secret from the environment.", object{"type": "object"}),
		"cut":        "The cap is meant to cut the reply.",
	}))
	document := schema.Document("An inferdiff scenario", schema.Of(scenarioFields{}, map[string]any{
		"format":      schema.Said("The format's version.", object{"maximum": Format}),
		"name":        "Unique in a run.",
		"description": "What must hold.",
		"soak":        "Repeats the steps until a budget is spent, and reports rates.",
		"scriptable":  "Offers a built-in scenario for a puppet too.",
		"order":       "Runs before or after the other scenarios.",
		"independent": schema.Said("Lets the requests be in flight together, and with those of other such cases.", orVariable(object{"type": "boolean"})),
		"needs":       "Skips the scenario in a run without a reference.",
		"rounds":      "The most times that the steps run, while a check asks for more.",
		"matrix":      schema.Said("Axes. Each combination of their values is one case.", axes),
		"vars":        schema.Said("Constants, for $name and for {{name}} in text.", object{"type": "object"}),
		"steps":       schema.Said("The requests, sent in order.", orVariable(object{"type": "array", "items": orVariable(step)})),
		"about":       schema.Said("The check that the scenario is about. If it is skipped, the others cannot pass the case.", orVariable(choiceOf(checks))),
		"checks":      schema.Said("What the replies are judged by.", orVariable(object{"type": "array", "items": orVariable(choiceOf(checks))})),
	}, "name", "steps"))
	document["definitions"] = object{"assertions": assertionsSchema()}
	return document
}

func requestSchema() object {
	properties := object{"tools": object{"type": "array"}, "messages": object{"type": "array", "items": orVariable(object{
		"type": "object", "properties": object{"role": object{"examples": []string{"system", "user", "assistant", "tool"}}, "content": object{}},
	})}}
	for key := range requestKinds {
		if properties[key] == nil {
			properties[key] = object{}
		}
	}
	return withVariables(object{"type": "object", "properties": properties})
}

// choiceOf is a name, or a mapping from one name to its options.
func choiceOf(options map[string]func() any) object {
	properties := object{}
	for name, build := range options {
		properties[name] = object{"anyOf": []object{withVariables(schema.Of(build(), nil)), {"type": "null"}}}
	}
	return object{"anyOf": []object{
		{"enum": slices.Sorted(maps.Keys(options))},
		withVariables(object{"type": "object", "properties": properties, "additionalProperties": false, "maxProperties": 1}),
	}}
}

func orVariable(of object) object {
	either := object{"anyOf": []object{of, {"type": "string", "pattern": `^\$`}}}
	if description, described := of["description"]; described {
		either["description"] = description
	}
	return either
}

// withVariables lets an axis stand for any key or value of a mapping.
func withVariables(of object) object {
	properties, _ := of["properties"].(object)
	for key, property := range properties {
		described, _ := property.(object)
		properties[key] = orVariable(described)
	}
	of["patternProperties"] = object{`^\$`: object{}}
	return of
}

// KnownFailingSchema returns the JSON Schema of a known-failing list.
func KnownFailingSchema(checks Checks) map[string]any {
	entry := schema.Of(knownFields{}, map[string]any{
		"case":   "A glob, as for --filter.",
		"oracle": schema.Said("Narrows the entry to one check.", object{"enum": slices.Sorted(maps.Keys(checks))}),
		"target": "Narrows the entry to one target.",
		"reason": "Why it fails.",
	}, "case", "reason")
	return schema.Document("An inferdiff known-failing list", schema.Of(knownListFields{}, map[string]any{
		"format":        schema.Said("The format's version.", object{"maximum": KnownFailingFormat}),
		"known_failing": schema.Said("Failures that do not fail the run.", object{"type": []string{"array", "null"}, "items": entry}),
	}))
}
