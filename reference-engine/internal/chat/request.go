package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

// continuationMark follows the text of a message that the model is to continue, and shows where to
// cut the prompt. Its final space shows whether the template trims that text.
const continuationMark = "\uE000continue here\uE000 "

// request is a chat request as a template sees it.
type request struct {
	variables map[string]pyjinja.Value
	continues bool
}

func parseRequest(body []byte, h habits) (request, error) {
	document, err := decodePromptFields(body)
	if err != nil {
		return request{}, err
	}
	messages, err := parseMessages(field(document, "messages"), h)
	if err != nil {
		return request{}, err
	}
	tools, err := parseTools(field(document, "tools"))
	if err != nil {
		return request{}, err
	}
	continues, err := flag(document, "continue_final_message", false)
	if err != nil {
		return request{}, err
	}
	startsReply, err := flag(document, "add_generation_prompt", !continues)
	if err != nil {
		return request{}, err
	}
	if continues {
		if startsReply {
			return request{}, errors.New("continue_final_message and add_generation_prompt cannot both be true")
		}
		last := messages[len(messages)-1]
		last.(*pyjinja.Dict).Set("content", field(last, "content").(string)+continuationMark)
	}

	for _, message := range messages {
		h.reshape(message.(*pyjinja.Dict))
	}

	r := request{continues: continues, variables: map[string]pyjinja.Value{
		"messages":              &pyjinja.List{Items: messages},
		"tools":                 tools,
		"documents":             pyjinja.None,
		"add_generation_prompt": startsReply,
	}}
	for _, name := range []string{"documents", "reasoning_effort"} {
		if value := field(document, name); value != nil {
			r.variables[name] = value
		}
	}
	if effort, ok := field(document, "reasoning_effort").(string); ok {
		r.variables["enable_thinking"] = effort != "none"
	}
	return r, r.addVariables(field(document, "chat_template_kwargs"))
}

// decodePromptFields leaves the other fields alone, so that a 64-bit seed, say, is no obstacle.
func decodePromptFields(body []byte) (pyjinja.Value, error) {
	document := &pyjinja.Dict{}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		if _, isWrongType := errors.AsType[*json.UnmarshalTypeError](err); isWrongType {
			return document, errors.New("the request must be a JSON object")
		}
		return document, fmt.Errorf("cannot read the request as JSON: %w", err)
	}
	for _, name := range []string{
		"messages", "tools", "documents", "reasoning_effort",
		"add_generation_prompt", "continue_final_message", "chat_template_kwargs",
	} {
		if raw, ok := fields[name]; ok {
			value, err := pyjinja.FromJSON(raw)
			if err != nil {
				return document, fmt.Errorf("%s: %w", name, err)
			}
			document.Set(name, value)
		}
	}
	return document, nil
}

// field returns an object's member. One that is null or absent, or has no object, is undefined.
func field(object pyjinja.Value, name string) pyjinja.Value {
	if members, ok := object.(*pyjinja.Dict); ok && members.Data[name] != pyjinja.None {
		return members.Data[name]
	}
	return nil
}

func is[T any](value pyjinja.Value) bool {
	_, ok := value.(T)
	return ok
}

func flag(document pyjinja.Value, name string, byDefault bool) (bool, error) {
	value := field(document, name)
	if value == nil {
		return byDefault, nil
	}
	if !is[bool](value) {
		return false, fmt.Errorf("%s must be true or false", name)
	}
	return value.(bool), nil
}

// parseTools gives None for no tools: templates take an empty list to mean that there are some.
func parseTools(tools pyjinja.Value) (pyjinja.Value, error) {
	if tools != nil && !is[*pyjinja.List](tools) {
		return tools, errors.New("tools must be a list")
	}
	if !pyjinja.Truthy(tools) {
		return pyjinja.None, nil
	}
	for i, tool := range tools.(*pyjinja.List).Items {
		if !is[string](field(field(tool, "function"), "name")) {
			return tools, fmt.Errorf("tools[%d].function.name must be a string", i)
		}
	}
	return tools, nil
}

func (r request) addVariables(extra pyjinja.Value) error {
	if extra == nil {
		return nil
	}
	variables, ok := extra.(*pyjinja.Dict)
	if !ok {
		return errors.New("chat_template_kwargs must be an object")
	}
	for _, name := range variables.Keys {
		switch name {
		case "messages", "tools", "add_generation_prompt", "continue_final_message":
			return fmt.Errorf("chat_template_kwargs cannot set %s, which is a field of the request", name)
		}
		r.variables[name] = variables.Data[name]
	}
	return nil
}

// addDefaults sets the variables that the request has not.
func (r request) addDefaults(defaults map[string]pyjinja.Value) {
	for name, value := range defaults {
		if _, overridden := r.variables[name]; !overridden {
			r.variables[name] = value
		}
	}
}

// cut ends the prompt with the last message's text, if the model is to continue that.
func (r request) cut(prompt string) (string, error) {
	if !r.continues {
		return prompt, nil
	}
	end := strings.LastIndex(prompt, strings.TrimSpace(continuationMark))
	if end < 0 {
		return "", errors.New("continue_final_message is set, but the chat template does not write the last message")
	}
	if strings.HasPrefix(prompt[end:], continuationMark) {
		return prompt[:end], nil
	}
	return strings.TrimRightFunc(prompt[:end], unicode.IsSpace), nil
}
