package reduce

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
)

// A check fails on less than it takes to pass. This file has what a script must keep, so that a fixed server passes it.

// needs is what a check takes to pass, beyond the request that fails.
type needs struct {
	// anyReply is set if it passes whatever a sound server says, to whatever prompt.
	anyReply bool
	// seesCalls is set if, all the same, it wants a call where tools are offered.
	seesCalls bool
	// answers is set if the right answers and calls are its whole subject.
	answers bool
	// control names the fields whose effect it sees by comparing with the same request without them.
	control []string
	// everyValue is set if each value of those fields is a control for the others.
	everyValue bool
	// repeat is set if some request must be sent twice.
	repeat bool
	// state is set if a reply may rightly depend on what earlier raw requests did to the server.
	state bool
	// shows, if set, says of a stored exchange that it would count towards a pass. One such is kept, as the failing ones may not.
	shows func(*history.Sample) bool
	// fresh is the number of new prompts in each round, for a test that takes many to pass.
	fresh int
}

var needsOf = map[string]needs{
	"well-formed":       {anyReply: true},
	"framing":           {anyReply: true},
	"ordinary-client":   {anyReply: true},
	"no-leak":           {anyReply: true, seesCalls: true},
	"no-degeneration":   {anyReply: true},
	"known-answer":      {answers: true},
	"expect":            {state: true},
	"tool-calls":        {answers: true},
	"deterministic":     {repeat: true},
	"stop-strings":      {control: []string{"stop"}},
	"tool-choice":       {control: []string{"tool_choice", "parallel_tool_calls"}},
	"sampler-settings":  {control: []string{"temperature", "top_k", "top_p", "min_p", "seed", "logit_bias", "frequency_penalty"}, everyValue: true},
	"fits-schema":       {shows: endsItsJSON},
	"fidelity":          {fresh: 8},
	"fits-distribution": {fresh: 8},
}

// endsItsJSON is false where the prompt asks for something else, after which even a sound server may write JSON up to max_tokens.
func endsItsJSON(s *history.Sample) bool {
	return gjson.GetBytes(s.Request, "response_format").Exists() && !s.Asked.HitCap(s.Reply) && json.Valid([]byte(s.Reply.Content))
}

// checkOf returns the check that a failure's scenario is to have.
func checkOf(f Failure) history.Check {
	check := history.Check{Name: f.Result.Oracle}
	if i := slices.IndexFunc(f.Case.Plan.Checks, func(c history.Check) bool { return c.Name == check.Name }); i >= 0 {
		check = f.Case.Plan.Checks[i]
	}
	switch check.Name {
	case "tool-agreement":
		return history.Check{Name: "tool-calls"} // The first judges a rate, and this its example.
	case "stops-at-eos":
		check.Options = json.RawMessage(without(check.Options, "block")) // A few replies cannot end on every offset.
	}
	return check
}

// keepsControls reports whether each request of a script still has those of the whole case that it is compared with.
func (n needs) keepsControls(s, whole script) bool {
	if n.repeat && !s.repeats() && whole.repeats() {
		return false
	}
	if shows := func(e exchange) bool { return e.shows }; !slices.ContainsFunc(s, shows) && slices.ContainsFunc(whole, shows) {
		return false
	}
	if n.state && !s.keepsState(whole) {
		return false
	}
	if n.control == nil {
		return true
	}
	// Edits have changed the requests since, so they are compared as they were.
	kept := slices.DeleteFunc(slices.Clone(whole), func(e exchange) bool {
		return !slices.ContainsFunc(s, func(k exchange) bool { return k.Number == e.Number })
	})
	for i, e := range kept {
		controls := slices.DeleteFunc(slices.Clone(whole), func(other exchange) bool { return !n.plain(other).asksTheSame(n.plain(e)) })
		if !slices.ContainsFunc(kept[:i+1], controls[0].asksTheSame) {
			return false
		}
		if n.everyValue && slices.ContainsFunc(controls, func(control exchange) bool { return !slices.ContainsFunc(kept, control.asksTheSame) }) {
			return false
		}
	}
	return true
}

// plain returns a request without the fields that the check is about.
func (n needs) plain(e exchange) exchange {
	for _, field := range n.control {
		e.Request = without(e.Request, field)
	}
	return e
}

// withControls puts the plain request before each that has none, as a case may fail without one.
func (n needs) withControls(s script) script {
	if n.control == nil || n.everyValue {
		return s
	}
	var controls script
	for i, e := range s {
		asked := history.ReadRequest(e.Request)
		restricted := asked.StopStrings || asked.ToolChoice != "auto" || gjson.GetBytes(e.Request, "parallel_tool_calls").Type == gjson.False
		if plain := n.plain(e); restricted && !slices.ContainsFunc(s[:i], func(other exchange) bool { return n.plain(other).asksTheSame(plain) }) {
			controls = append(controls, exchange{Exchange: history.Exchange{Number: -e.Number, Request: plain.Request, Generated: e.Generated, Optional: e.Optional, Verbatim: e.Verbatim, Headers: e.Headers}, say: e.say, api: e.api})
		}
	}
	return append(controls, s...)
}

func (e exchange) asksTheSame(other exchange) bool {
	return e.api == other.api && bytes.Equal(history.Essentials(e.Request), history.Essentials(other.Request))
}

func (s script) repeats() bool {
	for i, e := range s {
		if !e.Invalid && !e.HangUp && history.ReadRequest(e.Request).Greedy() && slices.ContainsFunc(s[:i], e.asksTheSame) {
			return true
		}
	}
	return false
}

// unheld returns the script with its right answers and calls left out of the scenario, where each would bring a check of its own.
func (s script) unheld() script {
	s = slices.Clone(s)
	for i := range s {
		s[i].unheld = true
	}
	return s
}

// keepsGrounds reports whether each request still holds all that it did of its right reply: the tools to call,
// their arguments, the words to repeat. Without those, a healthy server would fail it too.
func (s script) keepsGrounds(before script) bool {
	for i, e := range s {
		grounds, offered := strings.Fields(e.Answer), toolNames(e.Request)
		for _, call := range e.Calls {
			if !slices.Contains(offered, call.Name) && slices.Contains(toolNames(before[i].Request), call.Name) {
				return false
			}
			for _, value := range gjson.Parse(call.Arguments).Map() {
				grounds = append(grounds, value.String())
			}
		}
		for _, name := range gjson.Get(e.say, "calls.#.name").Array() {
			if !slices.Contains(offered, name.Str) && slices.Contains(toolNames(before[i].Request), name.Str) {
				return false
			}
		}
		then, now := history.ReadRequest(before[i].Request).Text(), history.ReadRequest(e.Request).Text()
		if slices.ContainsFunc(grounds, func(text string) bool { return strings.Contains(then, text) && !strings.Contains(now, text) }) {
			return false
		}
	}
	return true
}

// mayAskAnything reports whether a fixed server passes a request however its prompt is cut.
func (n needs) mayAskAnything(e exchange) bool {
	asked := history.ReadRequest(e.Request)
	// A task is short but for its padding, and a model may ramble on what is left of it.
	return n.anyReply && !e.Generated && (e.unheld || !e.Checkable()) && (asked.Tools == "" || !n.seesCalls)
}
