package reduce

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/scenarios"
)

// A chat request holds all of its conversation. On the other APIs, a request that goes on from a reply has that reply's id,
// or its items with their ids and signatures, which another run must take from a reply of its own.

const previousID = "previous_response_id"

// needsLiveReply reports whether a stored request is more than its messages say.
func needsLiveReply(s *history.Sample, check history.Check) bool {
	return s.Follows > 0 && (s.Response.API != wire.Chat || check.Name == "round-trip")
}

// source returns the index of the request whose reply one goes on from. Once that is dropped it is -1, and the request goes as it is stored.
func (s script) source(i int) int {
	return slices.IndexFunc(s[:i], func(e exchange) bool { return s[i].live && e.Number == s[i].Follows })
}

func (e exchange) namesReply() bool { return e.live && gjson.GetBytes(e.Request, previousID).Exists() }

// keepsSources reports whether each id in a script is that of a reply which it gets.
func (s script) keepsSources() bool {
	for i, e := range s {
		if e.namesReply() && s.source(i) < 0 {
			return false
		}
	}
	return true
}

// link has the step of a request go on from that of its source, if the script has one. steps has those before it.
func (s script) link(i int, next *step, steps []step) {
	source := s.source(i)
	if source < 0 {
		return
	}
	steps[source].Name = fmt.Sprintf("step %d", source+1)
	next.After = steps[source].Name
	if s[i].namesReply() {
		next.FromReply = string(scenarios.PreviousID)
	}
	// The step inherits its source's fields, and "after" supplies the rest.
	own := without(without(s[i].Request, "messages"), previousID)
	if gjson.GetBytes(s[source].Request, "tools").Raw == gjson.GetBytes(own, "tools").Raw {
		own = without(own, "tools")
	}
	next.Request = nodeOf(gjson.ParseBytes(own))
	var results []string
	var calls gjson.Result
	for _, message := range gjson.GetBytes(s[i].Request, "messages").Array() {
		switch content := message.Get("content"); message.Get("role").Str {
		case "assistant":
			calls, results, next.User = message.Get("tool_calls"), nil, nil
		case "user":
			next.User = nodeOf(content)
		case "tool":
			// Results come in the order of the calls.
			call := calls.Get(fmt.Sprintf("%d.function", len(results)))
			results = append(results, `{"name":`+call.Get("name").Raw+distinguishing(call, calls)+`,"result":`+content.Raw+`}`)
		}
	}
	if results != nil {
		next.Results = nodeOf(gjson.Parse("[" + strings.Join(results, ",") + "]"))
	}
}

// distinguishing returns a call's arguments as a member, if another call has its name.
func distinguishing(call, calls gjson.Result) string {
	namesakes := slices.DeleteFunc(calls.Get("#.function.name").Array(), func(name gjson.Result) bool { return name.Str != call.Get("name").Str })
	if arguments := call.Get("arguments").Str; len(namesakes) > 1 && gjson.Valid(arguments) && gjson.Parse(arguments).IsObject() {
		return `,"arguments":` + arguments
	}
	return ""
}
