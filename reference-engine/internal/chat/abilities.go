package chat

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// Abilities are what a template lets a model do besides writing text.
type Abilities struct {
	parse.Format // of replies
	// ShowsTools says that the prompt has the tools that a request offers. DeepSeek V3 has Calls without, and leaves it
	// to the system message to describe them.
	ShowsTools bool
}

// probeArguments tell apart the dialects that differ only in how they spell values.
const probeArguments = `{"probe_key":"probe_value","flag":true,"nested":{"list":[1,true,"word"]}}`

func (t *Template) findAbilities(ctx context.Context) Abilities {
	const question = `{` + probeTools + `,"messages":[` + probeQuestion
	// A template that refuses a conversation gives no text, in which nothing is found.
	before, _ := t.Render(ctx, []byte(question+`]}`))
	found := Abilities{ShowsTools: strings.Contains(before, "probe_tool")}

	// Some of Kimi's templates write only the id, which then has to hold the name.
	for _, id := range []string{"123456789", "functions.probe_tool:0"} {
		turn := strings.NewReplacer("123456789", id, grammar.Spell(`{"probe_key":"probe_value"}`), grammar.Spell(probeArguments)).Replace(probeCall + "," + probeResult)
		after, _ := t.Render(ctx, []byte(question+`,`+turn+`]}`))
		if i := slices.IndexFunc(dialect.All, func(d *dialect.Dialect) bool { return writesCalls(d, before, after) }); i >= 0 {
			found.Dialect, found.Calls = dialect.All[i], true
			break
		}
	}

	// Some templates put their tags together from parts.
	text := strings.Join(slices.Concat(t.plain.Literals(), t.withTools.Literals(), []string{before}), "\n")
	thinks := func(d *dialect.Dialect) bool {
		return strings.Contains(text, d.Think.Open) || d.Frames == nil && strings.Contains(text, d.Think.Close)
	}
	switch i := slices.IndexFunc(dialect.All, thinks); {
	case i < 0:
		return found
	case !found.Calls:
		found.Dialect = dialect.All[i]
	case !thinks(found.Dialect): // Magistral has Mistral's calls and <think>.
		found.Dialect = new(*found.Dialect)
		found.Dialect.Think = dialect.All[i].Think
	}
	found.Reasoning = true
	return found
}

// writesCalls takes the prompts before and after a sample call. A model writes calls as its template does, or if
// that leaves them out, as SmolLM3's does, then as the prompt tells it to.
func writesCalls(d *dialect.Dialect, before, after string) bool {
	if after != "" && strings.Count(after, "probe_tool") == strings.Count(before, "probe_tool") && !strings.Contains(after, "probe_value") {
		return d.Instruction != nil && d.Instruction.MatchString(before)
	}
	turn, follows := strings.CutPrefix(after, before)
	if !follows {
		_, turn, _ = strings.Cut(after, "probe_question")
	}
	parser := parse.New(parse.Options{Format: parse.Format{Dialect: d, Calls: true}})
	reply := parser.Add(turn)
	reply.Append(parser.End())
	return slices.ContainsFunc(reply.Calls, isProbeCall)
}

func isProbeCall(call parse.Call) bool {
	return call.Name == "probe_tool" && reflect.DeepEqual(gjson.Parse(call.Arguments).Value(), gjson.Parse(probeArguments).Value())
}
