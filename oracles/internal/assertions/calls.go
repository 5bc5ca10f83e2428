package assertions

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// FitsCall reports whether a call has the wanted name and at least the wanted arguments. Any call fits true and false.
func FitsCall(wanted gjson.Result, call wire.ToolCall) bool {
	if wanted.IsBool() {
		return true
	}
	arguments := wanted.Get("arguments")
	return call.Name == wanted.Get("name").Str &&
		(!arguments.Exists() || replies.IsObject(call.Arguments) && includes(gjson.Parse(replies.Canonical(call.Arguments)), arguments))
}

// includes lets an object have further keys, at any depth. Anything else must be equal.
func includes(value, wanted gjson.Result) bool {
	if !value.IsObject() || !wanted.IsObject() {
		return value.Exists() && same(value, wanted)
	}
	members := value.Map()
	for key, member := range wanted.ForEach {
		if !includes(members[key.Str], member) {
			return false
		}
	}
	return true
}

func same(a, b gjson.Result) bool { return replies.Canonical(a.Raw) == replies.Canonical(b.Raw) }

func (r *reply) onlyCalls(allowed []gjson.Result) Finding {
	stray := slices.ContainsFunc(r.choice.ToolCalls, func(call wire.ToolCall) bool {
		return !slices.ContainsFunc(allowed, func(wanted gjson.Result) bool { return FitsCall(wanted, call) })
	})
	var described []string
	for _, wanted := range allowed {
		described = append(described, describeCall(wanted))
	}
	return Finding{len(r.choice.ToolCalls) > 0 && !stray, strings.Join(described, " or ") + ", and no other", r.calls()}
}

func describeCall(wanted gjson.Result) string {
	switch arguments := wanted.Get("arguments"); {
	case wanted.Type == gjson.True:
		return "a call"
	case wanted.Type == gjson.False:
		return "no call"
	case arguments.Exists():
		return shorten("a call of " + wanted.Get("name").Str + " with " + arguments.Raw)
	}
	return shorten("a call of " + wanted.Get("name").Str)
}

func (r *reply) calls() string {
	var made []string
	for _, call := range r.choice.ToolCalls {
		made = append(made, words.Call(call.Name, call.Arguments))
	}
	if made == nil {
		return "no call"
	}
	return words.List(made, "and")
}
