package traffic

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// fromBFCL reads an entry of the Berkeley Function Calling Leaderboard. Over its versions, the question has been
// a text, a list of messages, and a list of turns that are such lists.
func fromBFCL(entry gjson.Result) ([]byte, error) {
	question, functions := entry.Get("question"), entry.Get("function")
	if !functions.Exists() || question.Get("1").IsArray() {
		return nil, unsayable{errors.New(`this BFCL entry has several turns or no "function", and takes BFCL's own code to run its tools`)}
	}
	messages := question.Raw
	if question.Type == gjson.String {
		messages = "[" + message("user", question) + "]"
	} else if turn := question.Get("0"); turn.IsArray() {
		messages = turn.Raw
	}
	var tools []string
	for i, function := range functions.Array() {
		if function.Get("name").Str == "" {
			return nil, fmt.Errorf(`function %d needs "name"`, i+1)
		}
		tools = append(tools, `{"type":"function","function":`+rewritten(function, func(key string, value gjson.Result) string {
			switch key {
			case "name": // The APIs allow no dot in one.
				return strings.ReplaceAll(value.Raw, ".", "_")
			case "parameters":
				return asJSONSchema(value)
			case "description":
				return value.Raw
			}
			return ""
		})+"}")
	}
	if tools == nil {
		return []byte(`{"messages":` + messages + "}"), nil
	}
	return []byte(`{"messages":` + messages + `,"tools":[` + strings.Join(tools, ",") + "]}"), nil
}

// schemaTypes has JSON Schema's word for each type of Python, Java and JavaScript, in lower case. Any other is passed as a string.
var schemaTypes = map[string]string{
	"dict": "object", "object": "object", "hashmap": "object", "hashtable": "object",
	"array": "array", "list": "array", "tuple": "array", "arraylist": "array", "queue": "array", "stack": "array", "set": "array",
	"float": "number", "double": "number", "number": "number",
	"integer": "integer", "int": "integer", "long": "integer", "short": "integer", "byte": "integer", "bigint": "integer",
	"boolean": "boolean", "bool": "boolean", "null": "null",
}

func asJSONSchema(schema gjson.Result) string {
	return rewritten(schema, func(key string, value gjson.Result) string {
		switch {
		case key == "type" && value.Type == gjson.String:
			if known := schemaTypes[strings.ToLower(value.Str)]; known != "" {
				return `"` + known + `"`
			}
			return `"string"`
		case key == "items" || key == "additionalProperties":
			return asJSONSchema(value)
		case key == "properties":
			return rewritten(value, func(_ string, property gjson.Result) string { return asJSONSchema(property) })
		}
		return value.Raw
	})
}

// rewritten keeps an object's members in their order, less those for which rewrite returns "". Anything else stays as it is.
func rewritten(object gjson.Result, rewrite func(key string, value gjson.Result) string) string {
	if !object.IsObject() {
		return object.Raw
	}
	var members []string
	for key, value := range object.ForEach {
		if text := rewrite(key.Str, value); text != "" {
			members = append(members, key.Raw+":"+text)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}
