package scenarios

import "github.com/inferdiff/inferdiff/internal/text/schema"

// assertionsRef is where the scenario's schema defines "expect", which nests.
const assertionsRef = "#/definitions/assertions"

func assertionsSchema() object {
	nested := object{"$ref": assertionsRef}
	tests := keysSchema(valueTests(), nil)
	paths := object{"type": "object", "additionalProperties": object{"anyOf": []object{tests, {"not": object{"type": "object"}}}}}
	call := object{"anyOf": []object{
		{"type": []string{"string", "boolean"}},
		withVariables(schema.Of(callFields{}, map[string]any{"name": "The tool's name.", "arguments": "Arguments that the call has, among any others."})),
	}}
	group := keysSchema(assertionKinds(), map[string]object{
		"json": paths, "body": paths, "arguments": paths,
		"call":       {"anyOf": []object{call, {"type": "array", "items": call}}},
		"only_calls": {"type": "array", "items": call},
		"any_of":     {"type": "array", "items": nested},
		"not":        {"allOf": []object{nested}},
	})
	return orVariable(object{"anyOf": []object{group, {"type": "array", "items": orVariable(group)}}})
}

func keysSchema(kinds map[string]assertionKind, shapes map[string]object) object {
	properties := object{}
	for key, kind := range kinds {
		shape := shapes[key]
		if shape == nil {
			shape = object{}
		}
		properties[key] = schema.Said(kind.description, shape)
	}
	return withVariables(object{"type": "object", "properties": properties, "additionalProperties": false, "minProperties": 1})
}

func rawSchema() object {
	return withVariables(schema.Of(rawFields{}, map[string]any{
		"method": "POST if there is a body, and else GET.", "path": "From the server's root, such as /v1/models.",
		"json": "The body, which gets the target's model if it lacks one.", "text": "The body, byte for byte.",
	}))
}
