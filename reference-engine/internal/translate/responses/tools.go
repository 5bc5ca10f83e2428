package responses

import (
	"encoding/json"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate"
)

// A custom tool takes free text. Chat templates know only functions, so the model sees one with this one parameter.
const (
	customParameter = "input"
	customSchema    = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`
)

// tool is what the client calls a function that the model sees.
type tool struct {
	namespace, name string
	custom          bool
}

func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return strings.TrimSuffix(namespace, "__") + "__" + name
}

func calledName(call translate.Field) string {
	return qualified(call.Get("namespace").TextOr(""), call.Get("name").Text())
}

// readTools returns the tools by the names that the model sees.
func readTools(request translate.Field, chat *translate.Chat) map[string]tool {
	tools := map[string]tool{}
	offer := func(namespace string, given translate.Field) {
		custom := given.Get("type").OneOf("function", "custom") == "custom"
		function := translate.ReadFunction(given, "parameters")
		if custom {
			function.Parameters = json.RawMessage(customSchema)
		}
		if grammar := given.Get("format").Get("definition"); grammar.Present() {
			function.Description = json.RawMessage(jsontree.Quote(given.Get("description").TextOr("") + "\nThe input's grammar:\n" + grammar.Text()))
		}
		t := tool{namespace, function.Name, custom}
		function.Name = qualified(namespace, t.name)
		tools[function.Name] = t
		chat.Offer(function)
	}
	for _, given := range request.Get("tools").List() {
		if given.Get("type").OneOf("function", "custom", "namespace") != "namespace" {
			offer("", given)
			continue
		}
		for _, inner := range given.Get("tools").List() {
			offer(given.Get("name").Text(), inner)
		}
	}
	switch choice := request.Get("tool_choice"); {
	case choice.IsText():
		choice.OneOf("auto", "none", "required")
	case choice.Present():
		choice.Get("type").OneOf("function", "custom")
		chat.Force(calledName(choice))
	}
	return tools
}
