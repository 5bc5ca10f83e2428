package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// Abilities are what a template lets a model do besides writing text.
type Abilities struct {
	parse.Format      // of replies. It has a style of calls only if ShowsTools
	ShowsTools   bool // the prompt has the tools that a request offers
}

// findAbilities renders a conversation with a call in it. The model writes calls as its template does, so the style
// whose parser gets that call back is the model's.
func (t *Template) findAbilities(ctx context.Context) Abilities {
	const (
		question = `{` + probeTools + `,"messages":[` + probeQuestion
		call     = `,` + probeCall
		result   = `,{"role":"tool","tool_call_id":"123456789","name":"probe_tool","content":"§"}`
	)
	var found Abilities
	found.Reasoning = slices.ContainsFunc(slices.Concat(t.plain.Literals(), t.withTools.Literals()), parse.MentionsThinking)

	// A template that refuses a conversation gives no text, in which nothing is found.
	before, _ := t.Render(ctx, []byte(question+`]}`))
	if found.ShowsTools = strings.Contains(before, "probe_tool"); !found.ShowsTools {
		return found
	}
	after, _ := t.Render(ctx, []byte(question+call+result+`]}`))
	for _, style := range []parse.Style{parse.Hermes, parse.Llama3} {
		parser := parse.New(parse.Options{Format: parse.Format{Calls: style, Reasoning: found.Reasoning}})
		turn := parser.Add(strings.TrimPrefix(after, before))
		turn.Append(parser.End())
		if slices.ContainsFunc(turn.Calls, isProbeCall) {
			found.Calls = style
		}
	}
	return found
}

func isProbeCall(call parse.Call) bool {
	return call.Name == "probe_tool" && gjson.Get(call.Arguments, "probe_key").Str == "probe_value"
}
