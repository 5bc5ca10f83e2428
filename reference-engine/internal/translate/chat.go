package translate

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// Chat is a chat request in the making.
type Chat struct {
	// Fields start as those of the original, so that the engine's own, such as seed, work on every API.
	Fields   Object
	Messages []Message
	// Inherited are the indexes from and up to which Messages come from a stored reply.
	Inherited [2]int
	// Names holds pairs of a chat field and its name in the original, for errors. The first match counts.
	Names []string
	tools []tool
}

// Message is a chat message.
type Message struct {
	Role      string     `json:"role"`
	Content   content    `json:"content"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	Calls     []pastCall `json:"tool_calls,omitempty"`
	CallID    string     `json:"tool_call_id,omitempty"`
}

// content is some text parts. One alone is written as a string.
type content []string

func (c content) MarshalJSON() ([]byte, error) {
	if len(c) < 2 {
		return json.Marshal(strings.Join(c, ""))
	}
	parts := make([]Object, len(c))
	for i, text := range c {
		parts[i] = Object{"type": "text", "text": text}
	}
	return json.Marshal(parts)
}

// Templates print tools and calls as they find them, so these have the order of keys that models are trained on.
type (
	tool struct {
		Type     string   `json:"type"`
		Function Function `json:"function"`
	}
	// Function is a tool.
	Function struct {
		Name        string          `json:"name"`
		Description json.RawMessage `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
		Strict      bool            `json:"strict,omitempty"`
	}
	pastCall struct {
		ID       string       `json:"id"`
		Type     string       `json:"type"`
		Function pastFunction `json:"function"`
	}
	pastFunction struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	}
)

// NewChat begins the translation of a request.
func NewChat(request Field) *Chat {
	request.Get("n").Unsupported("1")
	request.Get("logprobs").Unsupported("false")
	request.Get("top_logprobs").Unsupported("0")
	c := &Chat{Fields: Object{}}
	for name, value := range request.Value.ForEach {
		c.Fields[name.Str] = json.RawMessage(value.Raw)
	}
	return c
}

// Say adds a message.
func (c *Chat) Say(role string, texts ...string) {
	c.Messages = append(c.Messages, Message{Role: role, Content: texts})
}

// Answer adds the result of a call.
func (c *Chat) Answer(callID string, texts []string) {
	c.Messages = append(c.Messages, Message{Role: "tool", Content: texts, CallID: callID})
}

// Last returns the last message, and first adds an empty one unless that has the role.
func (c *Chat) Last(role string) *Message {
	if len(c.Messages) == 0 || c.Messages[len(c.Messages)-1].Role != role {
		c.Say(role)
	}
	return &c.Messages[len(c.Messages)-1]
}

// AddCall adds a call, whose arguments came from the field.
func (m *Message) AddCall(id, name, arguments string, from Field) {
	if arguments != "" && (!gjson.Valid(arguments) || !gjson.Parse(arguments).IsObject()) {
		from.Reject("a JSON object")
	}
	m.Calls = append(m.Calls, pastCall{id, "function", pastFunction{name, arguments}})
}

// ReadFunction reads a tool whose schema is in the named member.
func ReadFunction(given Field, schema string) Function {
	if parameters := given.Get(schema); parameters.Present() && !parameters.Value.IsObject() {
		parameters.Reject("a JSON Schema")
	}
	given.Get("description").TextOr("")
	return Function{given.Get("name").Text(), given.Get("description").JSON(), given.Get(schema).JSON(), given.Get("strict").FlagOr(false)}
}

// Offer adds a tool.
func (c *Chat) Offer(function Function) { c.tools = append(c.tools, tool{"function", function}) }

// Force makes the model call one tool.
func (c *Chat) Force(name string) {
	c.Fields["tool_choice"] = Object{"type": "function", "function": Object{"name": name}}
}

// Constrain makes the content fit a schema.
func (c *Chat) Constrain(schema Field) {
	c.Fields["response_format"] = Object{"type": "json_schema", "json_schema": Object{"schema": schema.JSON()}}
}

// Carry sets a chat field to the value of one that has another name, if that is present.
func (c *Chat) Carry(name string, from Field) {
	if from.Present() {
		c.Fields[name], c.Names = from.JSON(), append(c.Names, name, from.path)
	}
}

// Body returns the chat request.
func (c *Chat) Body() ([]byte, error) {
	c.Fields["messages"], c.Fields["tools"] = c.Messages, c.tools
	return json.Marshal(c.Fields)
}
