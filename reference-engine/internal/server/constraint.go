package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// readResponseFormat returns the grammar of the content, or nil if it is free.
func readResponseFormat(f *fields) grammar.Rule {
	if !f.has("response_format") {
		return nil
	}
	name, text := "response_format.json_schema.schema", `{"type":"object"}`
	switch kind := f.get("response_format.type"); kind.Str {
	case "text":
		return nil
	case "json_object":
		// llama.cpp takes a schema here, and ignoring it would be silently wrong.
		if name = "response_format.schema"; f.has(name) {
			text = f.get(name).Raw
		}
	case "json_schema":
		if text = f.get(name).Raw; !f.has(name) {
			f.reject(name, "a JSON Schema", f.get(name))
			return nil
		}
	default:
		f.reject("response_format.type", `"text", "json_object" or "json_schema"`, kind)
		return nil
	}
	rule, err := new(schema.Compiler).Reply(text)
	if err != nil {
		f.fail(badSchema(name, err))
	}
	return rule
}

// readTools compiles the tools that a call may name: all of them, unless one is named.
func readTools(f *fields, named string) (tools []dialect.Tool) {
	var compiler schema.Compiler
	for i, tool := range f.get("tools").Array() {
		place, name := fmt.Sprintf("tools[%d].function", i), tool.Get("function.name")
		if name.Str == "" {
			f.reject(place+".name", "a string that is not empty", name)
			return nil
		}
		if named != "" && name.Str != named {
			continue
		}
		parameters := tool.Get("function.parameters").Raw
		if slices.Contains([]string{"", "null", "{}"}, parameters) {
			parameters = `{"properties":{}}`
		}
		arguments, err := compiler.Arguments(parameters)
		if err != nil {
			f.fail(badSchema(place+".parameters", err))
			return nil
		}
		tools = append(tools, dialect.Tool{Name: name.Str, Arguments: arguments})
	}
	return tools
}

func badSchema(name string, err error) *apiError {
	code := "invalid_value"
	if errors.Is(err, schema.ErrUnsupported) {
		code = "unsupported_parameter"
	}
	return badField(name, code, "%s: %v", name, err)
}
