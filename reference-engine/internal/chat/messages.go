package chat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

// roles are those that a request may use. Many templates skip a message whose role they do not know,
// so a misspelled one would vanish from the prompt.
var roles = []string{"system", "developer", "user", "assistant", "tool", "function", "ipython"}

func parseMessages(given pyjinja.Value, h habits) ([]pyjinja.Value, error) {
	list, ok := given.(*pyjinja.List)
	if !ok || len(list.Items) == 0 {
		return nil, errors.New("messages must be a list of at least one message")
	}
	messages := make([]pyjinja.Value, len(list.Items))
	for i, item := range list.Items {
		message, ok := item.(*pyjinja.Dict)
		if !ok {
			return nil, fmt.Errorf("messages[%d] must be an object", i)
		}
		var err error
		if messages[i], err = parseMessage(message, h); err != nil {
			return nil, fmt.Errorf("messages[%d].%w", i, err)
		}
	}
	return messages, nil
}

// parseMessage reshapes an OpenAI message as templates expect it. Its errors begin with a field's name.
func parseMessage(given *pyjinja.Dict, h habits) (pyjinja.Value, error) {
	role, _ := field(given, "role").(string)
	if !slices.Contains(roles, role) {
		return given, fmt.Errorf("role must be one of %s", strings.Join(roles, ", "))
	}
	content, err := parseContent(field(given, "content"), role == "assistant" || role == "tool")
	if err != nil {
		return given, err
	}
	if err := parseToolCalls(field(given, "tool_calls"), h.argumentsAsText); err != nil {
		return given, err
	}

	// Templates ask whether a key is present, so nulls and an empty list of calls are left out.
	message := &pyjinja.Dict{}
	for _, name := range given.Keys {
		if value := field(given, name); value != nil && (name != "tool_calls" || pyjinja.Truthy(value)) {
			message.Set(name, value)
		}
	}
	message.Set("content", content)
	return message, copyReasoning(message)
}

// parseContent returns a message's text. Text parts are joined with newlines, as vLLM and llama.cpp do.
func parseContent(content pyjinja.Value, optional bool) (string, error) {
	switch {
	case is[string](content):
		return content.(string), nil
	case content == nil && optional:
		return "", nil
	case !is[*pyjinja.List](content):
		return "", errors.New("content must be a string or a list of text parts")
	}
	var texts []string
	for i, part := range content.(*pyjinja.List).Items {
		switch kind, text := field(part, "type"), field(part, "text"); {
		case !is[string](kind):
			return "", fmt.Errorf("content[%d].type must be a string", i)
		case kind == "refusal" && is[string](field(part, "refusal")):
			texts = append(texts, field(part, "refusal").(string))
		case kind != "text":
			return "", fmt.Errorf("content[%d] has type %.40q, but only text is supported", i, kind)
		case !is[string](text):
			return "", fmt.Errorf("content[%d].text must be a string", i)
		default:
			texts = append(texts, text.(string))
		}
	}
	return strings.Join(texts, "\n"), nil
}

// parseToolCalls replaces each call's arguments, which the API sends as a string of JSON, with the object,
// unless the template takes them as text.
func parseToolCalls(calls pyjinja.Value, asText bool) error {
	if calls == nil {
		return nil
	}
	if !is[*pyjinja.List](calls) {
		return errors.New("tool_calls must be a list")
	}
	for i, call := range calls.(*pyjinja.List).Items {
		function := field(call, "function")
		if !is[string](field(function, "name")) {
			return fmt.Errorf("tool_calls[%d].function.name must be a string", i)
		}
		given := field(function, "arguments")
		if given == nil || given == "" {
			given = "{}"
		}
		arguments := given
		if is[string](arguments) {
			var err error
			if arguments, err = pyjinja.FromJSON([]byte(arguments.(string))); err != nil {
				return fmt.Errorf("tool_calls[%d].function.arguments cannot be read as JSON: %w", i, err)
			}
		}
		if !is[*pyjinja.Dict](arguments) {
			return fmt.Errorf("tool_calls[%d].function.arguments must hold a JSON object", i)
		}
		if asText && is[string](given) {
			arguments = given
		} else if asText {
			var err error
			if arguments, err = pyjinja.ToJSON(given); err != nil {
				return fmt.Errorf("tool_calls[%d].function.arguments: %w", i, err)
			}
		}
		function.(*pyjinja.Dict).Set("arguments", arguments)
	}
	return nil
}

// copyReasoning offers a message's reasoning under the names that templates read, as transformers does.
func copyReasoning(message *pyjinja.Dict) error {
	for _, name := range []string{"reasoning_content", "thinking", "reasoning"} {
		reasoning := field(message, name)
		if reasoning == nil {
			continue
		}
		if !is[string](reasoning) {
			return fmt.Errorf("%s must be a string", name)
		}
		message.Set("reasoning_content", reasoning)
		if !message.Has("thinking") {
			message.Set("thinking", reasoning)
		}
		break
	}
	return nil
}
