package reduce

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// dependents are the fields that servers refuse, or may ignore, without another.
var dependents = map[string][]string{
	"tools":                 {"tool_choice", "parallel_tool_calls"},
	"functions":             {"function_call"},
	"logprobs":              {"top_logprobs"},
	"stream":                {"stream_options"},
	"add_generation_prompt": {"continue_final_message"},
}

// withoutSetting drops a field and those that depend on it.
func withoutSetting(request []byte, key string) []byte {
	for _, dependent := range dependents[key] {
		request = without(request, dependent)
	}
	return without(request, key)
}

// staysValid reports whether an edit gave no request a flaw that it did not have. The server's own word
// cannot settle that, since many answer 200 to anything. Tools and schemas are only ever dropped whole.
func (s script) staysValid(before script) bool {
	for i := range s {
		had := flaws(before[i].Request)
		if slices.ContainsFunc(flaws(s[i].Request), func(flaw string) bool { return !slices.Contains(had, flaw) }) {
			return false
		}
	}
	return true
}

// flaws lists what the OpenAI protocol, or a strict chat template, has against a request.
func flaws(request []byte) (found []string) {
	note := func(applies bool, flaw string) {
		if applies {
			found = append(found, flaw)
		}
	}
	body := gjson.ParseBytes(request)
	for key, others := range dependents {
		for _, other := range others {
			note(body.Get(other).Exists() && !body.Get(key).Exists(), other+" without "+key)
		}
	}
	offered := toolNames(request)
	for _, name := range body.Get(`[tool_choice.function.name,tool_choice.allowed_tools.tools.#.function.name,messages.#.tool_calls.#.function.name].@flatten:{"deep":true}`).Array() {
		note(!slices.Contains(offered, name.Str), "no tool "+name.Str)
	}
	messages := body.Get("messages")
	note(body.Get("response_format.type").Str == "json_object" && !strings.Contains(strings.ToLower(messages.Raw), "json"), "json_object unmentioned")

	last, unanswered := "", []string{}
	for _, message := range messages.Array() {
		role := message.Get("role").Str
		if role == "tool" {
			i := slices.Index(unanswered, message.Get("tool_call_id").Str)
			if note(i < 0, "a result without its call"); i >= 0 {
				unanswered = slices.Delete(unanswered, i, i+1)
			}
		} else {
			note(len(unanswered) > 0, "a call without its result")
			note(role == last, "two messages in a row from "+role)
			note(role == "assistant" && last != "user" && last != "tool", "an answer to nothing")
			note(role == "user" && last == "tool", "a result that nobody reads")
			unanswered = nil
		}
		for _, call := range message.Get("tool_calls").Array() {
			unanswered = append(unanswered, call.Get("id").Str)
		}
		content := message.Get("content")
		note(content.Type == gjson.String && strings.TrimSpace(content.Str) == "" && len(unanswered) == 0, "a blank message")
		last = role
	}
	note(len(unanswered) > 0, "a call without its result")
	note(!messages.Get(`#(role=="user")`).Exists(), "no user")
	note(last != "user" && last != "tool", "the last word is "+last+"'s")
	note(body.Get("continue_final_message").Bool() != (last == "assistant"), "nothing to continue, or no wish to")
	return found
}

func toolNames(request []byte) (names []string) {
	for _, name := range gjson.GetBytes(request, "tools.#.function.name").Array() {
		names = append(names, name.Str)
	}
	return names
}
