package scenarios

import (
	"maps"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Continuation is how a request goes on from the real reply to an earlier one.
type Continuation struct {
	// Step and Variant name that request.
	Step, Variant string
	// Results answer the reply's calls. A call takes the first that it fits.
	Results []ToolResult
	// User is the JSON of the content of a message that comes last, or nil.
	User []byte
	// ByID names the reply as previous_response_id, so that only what follows it is sent.
	ByID bool `json:",omitempty"`
}

// ToolResult is what a tool returns.
type ToolResult struct {
	// Call is the JSON of a name and perhaps some arguments. Content is JSON too: a string, or a value to send as one.
	Call, Content []byte
}

// Capture says where in a step's reply a variable's value is.
type Capture struct {
	Step string
	// From is "matches", with a regular expression as the Query, or "body", "json" or "arguments", with a JSON path.
	// Or it is "prompt", the reference's rendering of the step's request, with "text" or "ids".
	From, Query string
}

// follow makes steps that go on from those of an earlier name, and holds their replies to what that takes.
func (p *plan) follow(node *strictyaml.Node, fields stepFields, draw string) ([]step, error) {
	earlier := p.named[fields.After]
	switch after := node.Get("after"); {
	case earlier == nil:
		return nil, after.Errorf("no earlier step is named %.40q%s", fields.After, strictyaml.Suggest(fields.After, p.names))
	case earlier[0].raw != nil || earlier[0].delivery.HangUp != "" || earlier[0].mustErr:
		return nil, after.Errorf("%.40q gets no chat reply to go on from", fields.After)
	case fields.Results == nil && fields.User == nil:
		return nil, after.Errorf(`"after" needs "results" for the reply's calls, or a next message as "user"`)
	}
	results, err := decodeResults(fields.Results)
	if err != nil {
		return nil, err
	}
	var user []byte
	if fields.User != nil && fields.User.Kind == strictyaml.List {
		user, err = fields.User.JSON(), expectItems(fields.User, "user")
	} else if fields.User != nil {
		user, err = readText("user", fields.User)
	}
	if err != nil {
		return nil, err
	}
	needed := newAssertion("call", []byte("false"))
	if results != nil {
		var calls [][]byte
		for _, result := range results {
			calls = append(calls, result.Call)
		}
		needed = newAssertion("only_calls", encodeList(calls))
	}
	p.owe(fields.After, needed)

	var steps []step
	for _, from := range earlier {
		// A call that was forced once is not meant to be forced for ever.
		kept := slices.DeleteFunc(slices.Clone(from.fields), func(f field) bool { return f.key == "messages" || f.key == "tool_choice" })
		steps = append(steps, step{
			variant: from.variant, draw: from.draw + "/" + draw, fields: kept, headers: from.headers, logprobs: from.logprobs,
			delivery: Delivery{API: from.delivery.API, NoReasoning: from.delivery.NoReasoning, Verbatim: from.delivery.Verbatim},
			after:    &Continuation{Step: from.name, Variant: from.variant, Results: results, User: user, ByID: Derivation(fields.FromReply) == PreviousID},
		})
	}
	return steps, nil
}

// owe adds an assertion to the steps of a name, so that a reply which a later step cannot use fails, with its evidence.
func (p *plan) owe(name string, needed assertion) {
	for i := range p.steps {
		if s := &p.steps[i]; s.name == name && !slices.ContainsFunc(s.owed, func(a assertion) bool { return string(a) == string(needed) }) {
			s.owed = append(slices.Clip(s.owed), needed)
		}
	}
}

// decodeResults reads a mapping from tools' names to their results, or a list of calls, each with a "result".
func decodeResults(node *strictyaml.Node) (results []ToolResult, _ error) {
	if node == nil {
		return nil, nil
	}
	pairs := slices.Clone(node.Pairs)
	for _, item := range node.Items {
		if item.Get("result") == nil {
			return nil, item.Errorf(`an item of results needs "name" and "result", and may have "arguments"`)
		}
		pairs = append(pairs, strictyaml.Pair{Key: item.Without("result"), Value: item.Get("result")})
	}
	if len(pairs) == 0 {
		return nil, node.Errorf("results needs each tool's name and what it returns, as in {get_weather: sunny}")
	}
	for _, pair := range pairs {
		call, err := readCall("a tool's name", pair.Key)
		if err != nil {
			return nil, err
		}
		if pair.Value.Omitted() {
			return nil, pair.Value.Errorf(`the result is missing; write "" for an empty one`)
		}
		results = append(results, ToolResult{call, pair.Value.JSON()})
	}
	return results, nil
}

var captureSources = []string{"body", "json", "arguments", "matches", "prompt"}

// decodeCaptures notes a step's captures in the plan, for the steps after it, and returns the assertions that they are there.
func (p *plan) decodeCaptures(node *strictyaml.Node, stepName string, c cell) (needed []assertion, _ error) {
	if node == nil {
		return nil, nil
	}
	if len(node.Pairs) == 0 {
		return nil, node.Errorf("capture needs names, and where their values are, as in {city: {json: $.city}}")
	}
	for _, pair := range node.Pairs {
		if err := checkVariableName(pair.Key, c); err != nil {
			return nil, err
		}
		from, query := "body", pair.Value
		if query.Kind == strictyaml.Mapping {
			if err := query.OnlyKeys("a capture", captureSources...); err != nil {
				return nil, err
			}
			if len(query.Pairs) != 1 {
				return nil, query.Errorf("a capture takes one of body, json, arguments, matches and prompt")
			}
			from, query = query.Pairs[0].Key.Value, query.Pairs[0].Value
		}
		if from == "prompt" { // which no reply can lack
			if query.Value != "text" && query.Value != "ids" {
				return nil, query.Errorf("a prompt is captured as text or as ids")
			}
			p.capturing[pair.Key.Value] = Capture{stepName, from, query.Value}
			continue
		}
		there, err := encodeObject([]field{{query.Value, []byte(`{"exists":true}`)}}), checkPath(query)
		if from == "matches" {
			there, err = readPattern(from, query)
		}
		if err != nil {
			return nil, err
		}
		p.capturing[pair.Key.Value], needed = Capture{stepName, from, query.Value}, append(needed, newAssertion(from, there))
	}
	return needed, nil
}

// offerCaptures lets the steps from here on use what the last one captures.
func (p *plan) offerCaptures() {
	if len(p.capturing) > 0 {
		p.captured = maps.Clone(p.capturing)
	}
}
