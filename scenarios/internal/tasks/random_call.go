package tasks

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// RandomCall is a call that only a puppet can make: nothing in the prompt says what it is. Its values leave out what the
// built-in scenarios have a case for, such as outer white space and $ref, so that one defect fails one case.
type RandomCall struct {
	// Lines is the length of a file among the arguments, or 0 for none.
	Lines int `json:"lines" range:"0,1000"`
	Depth int `json:"depth" range:"0,8"`
}

// Generate implements Task.
func (t *RandomCall) Generate(draw Draw) Conversation {
	random := draw.Question
	schema, arguments := randomObject(random, t.Depth)
	if t.Lines > 0 {
		lines := make([]string, t.Lines)
		for i := range lines {
			lines[i] = strings.Repeat(pick(random, []string{"  ", "\t"}), random.IntN(3)) + randomText(random)
		}
		schema, arguments = objectOf([]string{"path", "text"}, []string{anyText, anyText},
			[]string{`"src/main.py"`, spell("# made up\n" + strings.Join(lines, "\n"))})
	}
	name := pick(random, []string{"write_file", "runQuery", "update-record", "submit"})
	return Conversation{
		Messages: ask("Go on."),
		Tools:    []json.RawMessage{fmt.Appendf(nil, `{"type":"function","function":{"name":%q,"description":"Does the work.","parameters":%s}}`, name, schema)},
		Calls:    []Call{{name, arguments}},
	}
}

const anyText = `{"type":"string"}`

var (
	fragments = []string{
		`say("hi")`, `'it''s'`, `C:\new\table`, `\d+\.\d*`, `\"`, `\\`, `{"a": [1]}`, `}`, `]`, `{{x}}`, `${HOME}`, "`ls`", `a < b`, `c >= d`, `&&`, `&amp;`,
		`<b>`, `</div>`, `<!--`, `]]>`, `%s`, `#`, `,`, `:`, `007`, `1e5`, `true`, `None`, "\t", "é", "ß", "你好", "Привет", "مرحبا", "नमस्ते", "🦄", "👩‍💻",
	}
	argumentNames = []string{"path", "query", "limit", "dry_run", "newText", "old-text", "tags", "options", "rows", "id"}
)

func randomText(random *rand.Rand) string {
	text := pick(random, argumentNames)
	for range 1 + random.IntN(4) {
		text += pick(random, []string{"", " ", " ", "  ", "\n"}) + pick(random, fragments)
	}
	return text + pick(random, []string{";", ".", `"`, `\`})
}

func spell(value any) string {
	data, _ := json.Marshal(value) // It is a string, a number or a list of strings.
	return string(data)
}

// randomValue returns a schema, and a value that fits it.
func randomValue(random *rand.Rand, depth int) (schema, value string) {
	const scalars = 5
	switch random.IntN(scalars + 2*min(depth, 2)) {
	case 0:
		return `{"type":"integer"}`, spell(random.IntN(2e6) - 1e6)
	case 1:
		return `{"type":"number"}`, spell(float64(random.IntN(2e6)-1e6) / 1000)
	case 2:
		return `{"type":"boolean"}`, spell(random.IntN(2) == 0)
	case 3, 4:
		return anyText, spell(randomText(random))
	case 5, 7:
		schema, value = randomValue(random, depth-1)
		return `{"type":"array","items":` + schema + `}`, "[" + value + strings.Repeat(","+value, random.IntN(2)) + "]"
	}
	return randomObject(random, depth-1)
}

func randomObject(random *rand.Rand, depth int) (schema, value string) {
	names := shuffled(random, argumentNames)[:1+random.IntN(3)]
	schemas, values := make([]string, len(names)), make([]string, len(names))
	for i := range names {
		schemas[i], values[i] = randomValue(random, depth)
	}
	return objectOf(names, schemas, values)
}

func objectOf(names, schemas, values []string) (schema, value string) {
	members := func(texts []string) string {
		var all []string
		for i, name := range names {
			all = append(all, spell(name)+":"+texts[i])
		}
		return "{" + strings.Join(all, ",") + "}"
	}
	return `{"type":"object","properties":` + members(schemas) + `,"required":` + spell(names) + `}`, members(values)
}
