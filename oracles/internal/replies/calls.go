package replies

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// Calls returns a reply's tool calls, and never nil.
func Calls(reply wire.Reply) []history.Call {
	calls := []history.Call{}
	for _, call := range reply.ToolCalls {
		calls = append(calls, history.Call{Name: call.Name, Arguments: call.Arguments})
	}
	return calls
}

// SameCalls compares names and parsed arguments, in any order.
func SameCalls(a, b []history.Call) bool {
	spell := func(calls []history.Call) []string {
		var spelled []string
		for _, call := range calls {
			spelled = append(spelled, fmt.Sprintf("%q%s", call.Name, Canonical(call.Arguments)))
		}
		return slices.Sorted(slices.Values(spelled))
	}
	return slices.Equal(spell(a), spell(b))
}

// Canonical spells JSON in one way, whatever its spacing, key order and escapes. Other text stays as it is.
func Canonical(text string) string {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(orEmptyObject(text)))
	if err != nil {
		return text
	}
	data, _ := json.Marshal(withPlainNumbers(value)) // It has just been decoded.
	return string(data)
}

// withPlainNumbers makes 1.0 equal to 1, and keeps every digit of an integer: a long id that went through a float is another id.
func withPlainNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return number
		}
	case []any:
		for i, item := range value {
			value[i] = withPlainNumbers(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = withPlainNumbers(item)
		}
	}
	return value
}

// orEmptyObject allows for the servers that send no arguments at all for a tool that takes none.
func orEmptyObject(arguments string) string {
	if strings.TrimSpace(arguments) == "" {
		return "{}"
	}
	return arguments
}

// IsObject reports whether arguments are one JSON object, or empty.
func IsObject(arguments string) bool {
	arguments = strings.TrimSpace(orEmptyObject(arguments))
	return json.Valid([]byte(arguments)) && arguments[0] == '{'
}

// ToolNames lists the tools in a request's JSON.
func ToolNames(tools string) []string {
	var names []string
	for _, name := range gjson.Get(tools, "#.function.name").Array() {
		names = append(names, name.String())
	}
	return names
}

// Schemas holds tools' compiled parameters by their text. One that does not compile is nil.
type Schemas map[string]*jsonschema.Schema

// Violation says how a call breaks the definition of its tool, or returns "".
func (compiled Schemas) Violation(tools string, call history.Call) string {
	i := slices.Index(ToolNames(tools), call.Name)
	if i < 0 {
		return "no tool is named " + words.Quote(call.Name)
	}
	parameters := gjson.Get(tools, "#.function").Array()[i].Get("parameters")
	if !parameters.IsObject() {
		return ""
	}
	if breach := compiled.Mismatch(parameters.Raw, orEmptyObject(call.Arguments)); breach != "" {
		return fmt.Sprintf("the arguments of %s break its schema %s", call.Name, breach)
	}
	return ""
}

// Mismatch says where and how a JSON text breaks a schema, or returns "".
func (compiled Schemas) Mismatch(schema, text string) string {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if compiled.compile(schema) == nil || err != nil {
		return ""
	}
	failure, broken := errors.AsType[*jsonschema.ValidationError](compiled[schema].Validate(value))
	if !broken {
		return ""
	}
	for len(failure.Causes) > 0 {
		// The validator walks a map, so its own order changes from run to run.
		failure = slices.MinFunc(failure.Causes, func(a, b *jsonschema.ValidationError) int { return strings.Compare(a.Error(), b.Error()) })
	}
	return failure.Error()
}

func (compiled Schemas) compile(schema string) *jsonschema.Schema {
	if _, known := compiled[schema]; !known {
		compiled[schema] = compileSchema(schema)
	}
	return compiled[schema]
}

func compileSchema(text string) *jsonschema.Schema {
	const location = "tool:parameters"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // A $ref must not make an oracle read a file or a URL.
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil || compiler.AddResource(location, document) != nil {
		return nil
	}
	schema, _ := compiler.Compile(location) // The caller notes a schema that is nil.
	return schema
}

// EndsInsideCall counts a call that has only its name, if the tool cannot do without arguments.
func EndsInsideCall(s *history.Sample, choice wire.Reply) bool {
	if len(choice.ToolCalls) == 0 {
		return false
	}
	last := choice.ToolCalls[len(choice.ToolCalls)-1]
	if strings.TrimSpace(last.Arguments) != "" {
		return !IsObject(last.Arguments)
	}
	return slices.Contains(ToolNames(s.Asked.Tools), last.Name) && Schemas{}.Violation(s.Asked.Tools, history.Call{Name: last.Name}) != ""
}

// CallText joins the arguments of all calls, without white space.
func CallText(reply wire.Reply) string {
	var arguments strings.Builder
	for _, call := range reply.ToolCalls {
		arguments.WriteString(call.Arguments)
	}
	return WithoutSpace(arguments.String())
}
