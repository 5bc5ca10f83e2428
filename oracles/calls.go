package oracles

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
)

func callsOf(reply wire.Reply) []history.Call {
	calls := []history.Call{}
	for _, call := range reply.ToolCalls {
		calls = append(calls, history.Call{Name: call.Name, Arguments: call.Arguments})
	}
	return calls
}

// sameCalls compares names and parsed arguments, in any order.
func sameCalls(a, b []history.Call) bool {
	spell := func(calls []history.Call) []string {
		var spelled []string
		for _, call := range calls {
			spelled = append(spelled, fmt.Sprintf("%q%s", call.Name, canonical(call.Arguments)))
		}
		return slices.Sorted(slices.Values(spelled))
	}
	return slices.Equal(spell(a), spell(b))
}

// canonical spells JSON in one way, whatever its spacing, key order and escapes. Other text stays as it is.
func canonical(text string) string {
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

func isObject(arguments string) bool {
	arguments = strings.TrimSpace(orEmptyObject(arguments))
	return json.Valid([]byte(arguments)) && arguments[0] == '{'
}

// expectation says what a right reply has.
func expectation(answer string, calls []history.Call) []Fact {
	var facts []Fact
	if answer != "" {
		facts = append(facts, Fact{"right answer", quote(answer)})
	}
	if calls != nil && len(calls) == 0 {
		facts = append(facts, Fact{"right call", "none"})
	}
	for _, call := range calls {
		facts = append(facts, Fact{"right call", describeCall(call.Name, call.Arguments)})
	}
	return facts
}

func toolNames(tools string) []string {
	var names []string
	for _, name := range gjson.Get(tools, "#.function.name").Array() {
		names = append(names, name.String())
	}
	return names
}

// schemas holds tools' compiled parameters by their text. One that does not compile is nil.
type schemas map[string]*jsonschema.Schema

// violation says how a call breaks the definition of its tool, or returns "".
func (compiled schemas) violation(tools string, call history.Call) string {
	i := slices.Index(toolNames(tools), call.Name)
	if i < 0 {
		return "no tool is named " + quote(call.Name)
	}
	parameters := gjson.Get(tools, "#.function").Array()[i].Get("parameters")
	if !parameters.IsObject() {
		return ""
	}
	if breach := compiled.breach(parameters.Raw, orEmptyObject(call.Arguments)); breach != "" {
		return fmt.Sprintf("the arguments of %s break its schema %s", call.Name, breach)
	}
	return ""
}

// breach says where and how a JSON text breaks a schema, or returns "".
func (compiled schemas) breach(schema, text string) string {
	if _, known := compiled[schema]; !known {
		compiled[schema] = compileSchema(schema)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil || compiled[schema] == nil {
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
