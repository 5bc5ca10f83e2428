package chat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

type object = map[string]any

// turn is an assistant's message.
type turn = parse.Delta

func (s speaker) render(messages []object, thinking, prompt bool) (string, error) {
	tool := object{"name": "store", "description": "Stores.", "parameters": json.RawMessage(`{"type":"object","properties":{"v":{"type":"string","description":"It."}}}`)}
	return s.Render(context.Background(), must(json.Marshal(object{
		"messages": slices.Concat([]object{{"role": "user", "content": "QUESTION"}}, messages), "add_generation_prompt": prompt,
		"tools": []object{{"type": "function", "function": tool}}, "chat_template_kwargs": object{"enable_thinking": thinking, "thinking": thinking},
	})))
}

func callID(index int) string { return fmt.Sprintf("call%05d", index) }

func asMessage(t turn) object {
	var calls []object
	for i, call := range t.Calls {
		function := json.RawMessage(`{"name": ` + quoted(call.Name) + `, "arguments": ` + quoted(call.Arguments) + `}`)
		calls = append(calls, object{"id": callID(i), "type": "function", "function": function})
	}
	message := object{"role": "assistant", "content": t.Content, "tool_calls": calls}
	if t.Reasoning != "" {
		message["reasoning_content"] = t.Reasoning
	}
	return message
}

// speaker says what a template writes, as a model that was trained on it would.
type speaker struct{ *chat.Template }

// speech is the text of a reply, and the end of its prompt.
type speech struct {
	parse.Options
	text string
}

// say fails if the template refuses the turn.
func (s speaker) say(t turn, parameters string) (speech, error) {
	said := speech{Options: parse.Options{Format: s.Abilities().Format, Schemas: map[string]string{}}}
	for _, call := range t.Calls {
		said.Schemas[call.Name] = parameters
	}
	var prompt, whole string
	for _, thinking := range []bool{t.Reasoning != "", t.Reasoning == ""} {
		text, err := s.render([]object{asMessage(t)}, thinking, false)
		if err != nil {
			return said, err
		}
		if start := must(s.render(nil, thinking, true)); whole == "" || strings.HasPrefix(text, start) {
			if prompt, whole = start, text; strings.HasPrefix(whole, prompt) {
				break
			}
		}
	}
	// Some prompts open a think block that a past turn lacks.
	_, prompt, _ = strings.Cut(prompt, "QUESTION")
	_, whole, _ = strings.Cut(whole, "QUESTION")
	for !strings.HasPrefix(whole, prompt) {
		prompt = prompt[:max(0, strings.LastIndex(prompt, "<"))]
	}
	said.Opening, said.text = prompt, whole[len(prompt):]
	for _, end := range slices.Concat(s.Format().EndOfTurn, said.Dialect.Ends, []string{"<|im_end|>", "<sep>"}) {
		if !strings.Contains(strings.Join(said.Dialect.Frames, ""), end) {
			said.text, _, _ = strings.Cut(said.text, end)
		}
	}
	return said, nil
}

func (s speech) parse(pieces ...string) (all turn) {
	parser := parse.New(s.Options)
	for _, piece := range pieces {
		all.Append(parser.Add(piece))
	}
	all.Append(parser.End())
	return all
}

// heard parses the text whole and one character at a time, which must agree.
func (s speech) heard(g Gomega) turn {
	whole := s.parse(s.text)
	g.Expect(s.parse(strings.Split(s.text, "")...)).To(Equal(whole), "%q", s.text)
	return whole
}

// bytewise is a vocabulary of every byte, and then a stop token.
type bytewise struct{}

const stopToken = 256

func (bytewise) Bytes(id int32) []byte { return []byte{byte(id)} }
func (bytewise) Hidden(id int32) bool  { return id == stopToken }
func (bytewise) StopTokens() []int32   { return []int32{stopToken} }

// refused returns the rest of the text from where tool_choice "required" would mask it, and false if nothing is masked.
func (s speech) refused() (rest string, masked bool) {
	rules := constrain.Rules{Calls: constrain.SomeCalls}
	for name, parameters := range s.Schemas {
		rules.Tools = append(rules.Tools, dialect.Tool{Name: name, Arguments: must(new(schema.Compiler).Arguments(parameters))})
	}
	guide := constrain.New(constrain.Options{Rules: rules, Markup: s.Options, Vocabulary: bytewise{}, Greedy: true, Index: func() *constrain.Index {
		return constrain.NewIndex(bytewise{}, stopToken+1, bytewise{}.Hidden)
	}})
	text := strings.TrimRight(s.text, "\n")
	for i := range len(text) + 1 {
		id, logits := int32(stopToken), make([]float32, stopToken+1)
		if i < len(text) {
			id = int32(text[i])
		}
		if logits[id] = 1; guide.Mask(logits)[id] != 1 {
			return text[i:], true
		}
		guide.Add(id)
	}
	return "", false
}

// decoded keeps numbers as they are written.
func decoded(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	Expect(gjson.Valid(text)).To(BeTrue(), text)
	Expect(decoder.Decode(&value)).To(Succeed())
	return value
}
