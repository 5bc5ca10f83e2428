package scenarios

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// AsScripted is the check that a step with "say" implies.
const AsScripted = "as-scripted"

// Say is a reply for a puppet. Its JSON is what a step writes.
type Say struct {
	Reasoning string     `json:"reasoning,omitempty"`
	Content   string     `json:"content,omitempty"`
	Calls     []SaidCall `json:"calls,omitempty"`
	// Raw is said in place of what the template writes for those, which are then only what must come back.
	Raw string `json:"raw,omitempty"`
	// Without and UpTo break the turn: by leaving out the last such text, and by ending after the first.
	Without string `json:"without,omitempty"`
	UpTo    string `json:"up_to,omitempty"`
	// Then is the text of the next message, for a model that is not stopped.
	Then string `json:"then,omitempty"`
	// Tokens is "bytes" or "longest", or "" for the tokenizer's own.
	Tokens string `json:"tokens,omitempty"`
}

// SaidCall is a call, and any text between it and the next.
type SaidCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	After     string          `json:"after,omitempty"`
}

type sayFields struct {
	Reasoning string           `json:"reasoning"`
	Content   string           `json:"content"`
	Calls     *strictyaml.Node `json:"calls"`
	Raw       string           `json:"raw"`
	Without   string           `json:"without"`
	UpTo      string           `json:"up_to"`
	Then      string           `json:"then"`
	Tokens    string           `json:"tokens" oneof:"bytes,longest"`
}

// decodeSay reads a mapping, or the content alone.
func decodeSay(node *strictyaml.Node) (_ *Say, err error) {
	if node == nil {
		return nil, nil
	}
	var f sayFields
	if node.Kind == strictyaml.Mapping {
		err = node.Decode("say", &f)
	} else {
		f.Content, err = node.Word("say")
	}
	if err != nil {
		return nil, err
	}
	say := &Say{Reasoning: f.Reasoning, Content: f.Content, Raw: f.Raw, Without: f.Without, UpTo: f.UpTo, Then: f.Then, Tokens: f.Tokens}
	if f.Calls != nil {
		if say.Calls, err = decodeSaidCalls(f.Calls); err != nil {
			return nil, err
		}
	}
	if f.Reasoning+f.Content+f.Raw == "" && say.Calls == nil {
		return nil, node.Errorf(`say needs "content", "reasoning", "calls" or "raw"`)
	}
	return say, nil
}

func decodeSaidCalls(list *strictyaml.Node) (said []SaidCall, _ error) {
	if err := list.Expect(strictyaml.List, "calls"); err != nil {
		return nil, err
	}
	for i, item := range list.Items {
		call, err := decodeCall(item.Without("after"))
		if err != nil {
			return nil, err
		}
		said = append(said, SaidCall{Name: call.Name, Arguments: json.RawMessage(call.Arguments)})
		if after := item.Get("after"); after != nil {
			if said[i].After, err = after.Word("after"); err != nil {
				return nil, err
			} else if i == len(list.Items)-1 {
				return nil, after.Errorf(`"after" is text between two calls, so the last call takes none`)
			}
		}
	}
	return said, nil
}

// Say returns what a puppet answers a request with: its step's "say", or else its right reply, before any cut.
func (c Case) Say(seed uint64, round int, request Request, countTokens func(string) int) Say {
	var s step
	if i := slices.IndexFunc(c.steps, func(s step) bool { return s.name == request.Step && s.variant == request.Variant }); i >= 0 {
		s = c.steps[i]
	}
	if s.say != nil {
		return *s.say
	}
	var conversation tasks.Conversation
	if s.task != nil {
		conversation = c.converse(s, seed, round, countTokens)
	}
	say := Say{Content: cmp.Or(s.answer, conversation.Reply, conversation.Answer)}
	if s.calls != nil {
		conversation.Calls = s.calls
	}
	for _, call := range conversation.Calls {
		say.Calls = append(say.Calls, SaidCall{Name: call.Name, Arguments: json.RawMessage(call.Arguments)})
	}
	if say.Calls == nil {
		say.Content = cmp.Or(say.Content, "There is no one right answer to that.")
	}
	return say
}

// LoadForPuppet is Load for a model with no skill. Its own scenarios take the place of the core suite, and their control opens the contract suite.
func LoadForPuppet(suite string, paths []string, checks Checks) ([]Scenario, error) {
	loaded, err := Load(suite, paths, checks)
	if err != nil || suite == "" || suite == "puppet" {
		return loaded, err
	}
	if suite == "soak" {
		return nil, errors.New("the soak needs a model's skill, and a puppet has none")
	}
	own, err := Load("puppet", nil, checks)
	if suite == "contract" {
		own = slices.DeleteFunc(own, func(s Scenario) bool { return s.Name != "control" })
	}
	for _, scenario := range loaded {
		if slices.ContainsFunc(own, func(s Scenario) bool { return s.Name == scenario.Name }) {
			return nil, fmt.Errorf("the puppet's suite already has a scenario named %q", scenario.Name)
		} else if scenario.Cases[0].SuitsPuppet() {
			own = append(own, scenario)
		}
	}
	slices.SortStableFunc(own, func(a, b Scenario) int { return cmp.Compare(a.order, b.order) })
	return own, err
}

// NeedsPuppet reports whether the case scripts a reply, or judges one by its script.
func (c Case) NeedsPuppet() bool { return indexOfCheck(c.Checks, AsScripted) >= 0 }

// SuitsPuppet is false for a built-in case that needs a model's skill.
func (c Case) SuitsPuppet() bool { return c.source != BuiltIn || c.scriptable || c.NeedsPuppet() }
