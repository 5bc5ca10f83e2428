package dialect

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// spelling is how a template writes a value that is no string, in a format that puts no quotes around strings.
type spelling struct {
	template *pyjinja.Template
	python   bool // True, False and None
}

var (
	asJSON          = newSpelling(`{{ v | tojson }}`, false)
	asPythonScalars = newSpelling(`{{ v | tojson if v is iterable else v }}`, true)
	asPython        = newSpelling(`{{ v }}`, true)
)

func newSpelling(source string, python bool) spelling {
	template, err := pyjinja.Compile(source)
	if err != nil {
		panic(err)
	}
	return spelling{template, python}
}

// writes reports whether the template would write a JSON value as just this text.
func (sp spelling) writes(value, text string) bool {
	decoded, err := pyjinja.FromJSON([]byte(value))
	if err != nil {
		return false
	}
	written, err := sp.template.Render(context.Background(), map[string]pyjinja.Value{"v": decoded}, time.Time{})
	return err == nil && written == text
}

// read returns as JSON the value that a text stands for.
//
// The format is ambiguous where the schema takes both a string and another value that is written alike, as with null
// under ["string", "null"], or 12 under no type. The other value wins, being the more common. A text that the
// template would not write for it, such as 1.10, stays a string.
//
// Where no string fits, any spelling of JSON's or Python's will do, and numbers stay as written. A text that fits in
// no way comes back all the same, for the client to refuse.
func (sp spelling) read(text string, want schema.Expected) string {
	asString := grammar.Spell(text)
	other, isOther := literal(text)
	switch {
	case !isOther:
		return asString
	case !want.Allows(schema.String):
		return other
	case want.Fits(other) && (sp.writes(other, text) || !want.Fits(asString)):
		return other
	}
	return asString
}

var (
	pythonConstants = map[string]string{"true": "True", "false": "False", "null": "None"}
	fromPython      = strings.NewReplacer("True", "true", "False", "false", "None", "null")
)

// literal returns as JSON a text that is a value other than a string, in JSON or as Python prints it.
func literal(text string) (value string, ok bool) {
	text = strings.Trim(text, Whitespace)
	if text == "" || text[0] == '"' || text[0] == '\'' {
		return "", false
	}
	if json.Valid([]byte(text)) {
		return text, true
	}
	var out strings.Builder
	for {
		start := strings.IndexAny(text, `"'`)
		if start < 0 {
			value = out.String() + fromPython.Replace(text)
			return value, json.Valid([]byte(value))
		}
		out.WriteString(fromPython.Replace(text[:start]))
		quote := text[start]
		var characters []rune
		for text = text[start+1:]; text == "" || text[0] != quote; {
			character, _, rest, err := strconv.UnquoteChar(text, quote)
			if err != nil {
				return "", false
			}
			characters, text = append(characters, character), rest
		}
		out.WriteString(grammar.Spell(string(characters)))
		text = text[1:]
	}
}

// rule matches the values of a form that is no string: as JSON, and constants as the template has them too.
func (sp spelling) rule(form schema.Form) grammar.Rule {
	rules := grammar.Choice{form.JSON}
	if sp.python && (form.Type == schema.Null || form.Type == schema.Boolean) {
		for _, text := range form.Texts {
			rules = append(rules, grammar.Literal(pythonConstants[text]))
		}
	}
	return rules
}

// fitting reads a value of a type under each branch of an anyOf, and returns the first reading that fits its branch.
func fitting(want schema.Expected, kind schema.Type, read func(schema.Expected) string) string {
	if branches := want.Branches(kind); len(branches) > 1 {
		for _, branch := range branches {
			if value := read(branch); branch.Fits(value) {
				return value
			}
		}
	}
	return read(want)
}

func jsonMember(key, value string) string { return grammar.Spell(key) + ": " + value }

func jsonObject(members []string) string { return "{" + strings.Join(members, ", ") + "}" }

func jsonArray(items []string) string { return "[" + strings.Join(items, ", ") + "]" }
