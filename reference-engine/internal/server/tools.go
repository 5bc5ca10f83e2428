package server

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
)

// efforts are the values of reasoning_effort.
var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

func checkEffort(f *fields) {
	if f.has("reasoning_effort") && !slices.Contains(efforts, f.get("reasoning_effort").Str) {
		f.reject("reasoning_effort", "one of "+strings.Join(efforts, ", "), f.get("reasoning_effort"))
	}
}

// abilities are the template's. A base model has none.
func (s *server) abilities() chat.Abilities {
	if s.Template == nil {
		return chat.Abilities{}
	}
	return s.Template.Abilities()
}

// readToolUse decides what markup the reply may have, and what to look for. Calls are looked for only if some are allowed.
func (s *server) readToolUse(f *fields, j *job) {
	abilities := s.abilities()
	offered := f.get("tools").IsArray() && f.get("tools").Get("0").Exists()
	calls, named := readToolChoice(f)
	forced := calls == constrain.SomeCalls || calls == constrain.OneCall
	switch {
	case forced && !offered:
		f.fail(badField("tool_choice", "invalid_value", "tool_choice forces a call, but the request has no tools"))
	case !offered || s.Template == nil || abilities.Calls:
	case !abilities.ShowsTools:
		f.fail(badField("tools", "unsupported_parameter",
			"the model does not support tools: its chat template leaves them out of the prompt"))
	default:
		f.fail(badField("tools", "unsupported_parameter",
			"the engine does not support tools with this model: its chat template writes calls in none of these ways: %s", dialect.Names()))
	}
	j.Format.Dialect, j.Format.Reasoning = abilities.Dialect, abilities.Reasoning
	j.SingleCall = f.has("parallel_tool_calls") && !f.boolean("parallel_tool_calls")
	if !offered || !abilities.Calls {
		return
	}
	if j.Constraint.Calls = calls; calls == constrain.NoCalls {
		return
	}
	j.Format.Calls, j.Schemas = true, map[string]string{}
	for _, function := range f.get("tools").Get("#.function").Array() {
		j.Schemas[function.Get("name").Str] = function.Get("parameters").Raw
	}
	if forced || j.Constraint.JSON != nil {
		if j.Constraint.Tools = readTools(f, named); j.Constraint.Tools == nil {
			f.reject("tool_choice.function.name", "the name of one of the tools", f.get("tool_choice.function.name"))
		}
	}
}

func readToolChoice(f *fields) (calls constrain.Calls, named string) {
	switch choice := f.get("tool_choice"); {
	case !f.has("tool_choice") || choice.Str == "auto":
	case choice.Str == "none":
		return constrain.NoCalls, ""
	case choice.Str == "required":
		return constrain.SomeCalls, ""
	case choice.Get("type").Str == "function" && choice.Get("function.name").Str != "":
		return constrain.OneCall, choice.Get("function.name").Str
	default:
		f.reject("tool_choice", `"auto", "none", "required" or {"type": "function", "function": {"name": ...}}`, choice)
	}
	return constrain.AnyCalls, ""
}
