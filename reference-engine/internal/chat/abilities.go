package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// Abilities are what a template lets a model do besides writing text.
type Abilities struct {
	parse.Format      // of replies. It has Calls only if ShowsTools
	ShowsTools   bool // the prompt has the tools that a request offers
}

func (t *Template) findAbilities(ctx context.Context) Abilities {
	const (
		question = `{` + probeTools + `,"messages":[` + probeQuestion
		result   = `,{"role":"tool","tool_call_id":"123456789","name":"probe_tool","content":"§"}`
	)
	// A template that refuses a conversation gives no text, in which nothing is found.
	before, _ := t.Render(ctx, []byte(question+`]}`))
	found := Abilities{ShowsTools: strings.Contains(before, "probe_tool")}
	thinker := t.findThinker()
	if found.Dialect, found.Reasoning = thinker, thinker != nil; !found.ShowsTools {
		return found
	}
	after, _ := t.Render(ctx, []byte(question+`,`+probeCall+result+`]}`))
	for _, d := range dialect.All {
		if thinker != nil && d.Think != thinker.Think { // Magistral has Mistral's calls and <think>.
			d = new(*d)
			d.Think = thinker.Think
		}
		if format := (parse.Format{Dialect: d, Calls: true, Reasoning: found.Reasoning}); writesCalls(format, before, after) {
			found.Format = format
			break
		}
	}
	return found
}

// findThinker returns a dialect that has the think block that the template mentions, or nil.
func (t *Template) findThinker() *dialect.Dialect {
	text := strings.Join(slices.Concat(t.plain.Literals(), t.withTools.Literals()), "\n")
	for _, d := range dialect.All {
		if strings.Contains(text, d.Think.Open) || strings.Contains(text, d.Think.Close) {
			return d
		}
	}
	return nil
}

// writesCalls takes the prompts before and after a sample call. A model writes calls as its template does, or if
// that leaves them out, as SmolLM3's does, then as the prompt tells it to.
func writesCalls(format parse.Format, before, after string) bool {
	if after != "" && strings.Count(after, "probe_tool") == strings.Count(before, "probe_tool") {
		return format.Dialect.Instruction != nil && format.Dialect.Instruction.MatchString(before)
	}
	parser := parse.New(parse.Options{Format: format})
	turn := parser.Add(strings.TrimPrefix(after, before))
	turn.Append(parser.End())
	return slices.ContainsFunc(turn.Calls, isProbeCall)
}

func isProbeCall(call parse.Call) bool {
	return call.Name == "probe_tool" && gjson.Get(call.Arguments, "probe_key").Str == "probe_value"
}
