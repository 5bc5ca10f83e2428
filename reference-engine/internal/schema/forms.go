package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// Type is one of JSON's.
type Type string

// The values of Type.
const (
	Null    Type = "null"
	Boolean Type = "boolean"
	Number  Type = "number"
	String  Type = "string"
	Array   Type = "array"
	Object  Type = "object"
)

// Value is what a schema allows. Values may hold one another, and themselves.
type Value struct {
	grammar.Rule        // as JSON
	Forms        []Form // from which a grammar for another notation can be made
}

// Form is some of the values of one type.
type Form struct {
	Type Type
	JSON grammar.Rule
	// Texts lists the values if they are few: strings as they are, and other scalars as JSON.
	Texts    []string
	Min, Max int      // characters or items
	First    []*Value // an array's first items
	Members  []Member
	Rest     *Value // the other items, or the value under any other key; nil if there are none
}

// Member is one that an object knows by name.
type Member struct {
	Name     string
	Value    *Value // nil if it must be left out
	Required bool
}

// Item returns what an array has at an index below Max.
func (f Form) Item(index int) *Value {
	if index < len(f.First) {
		return f.First[index]
	}
	return f.Rest
}

// constants returns the forms of some decoded values. Scalars of one type share a form.
func constants(values ...any) (forms []Form) {
	scalars := map[Type][]any{}
	for _, value := range values {
		switch value := value.(type) {
		case []any:
			form := Form{Type: Array, JSON: spelled(value), Min: len(value), Max: len(value)}
			for _, item := range value {
				form.First = append(form.First, constant(item))
			}
			forms = append(forms, form)
		case map[string]any:
			form := Form{Type: Object, JSON: spelled(value)}
			for _, name := range slices.Sorted(maps.Keys(value)) {
				form.Members = append(form.Members, Member{name, constant(value[name]), true})
			}
			forms = append(forms, form)
		case string:
			scalars[String] = append(scalars[String], value)
		case json.Number:
			scalars[Number] = append(scalars[Number], value)
		case bool:
			scalars[Boolean] = append(scalars[Boolean], value)
		default:
			scalars[Null] = append(scalars[Null], value)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(scalars)) {
		form := Form{Type: kind, JSON: spelled(scalars[kind]...)}
		for _, value := range scalars[kind] {
			text, isString := value.(string)
			if !isString {
				text = grammar.Spell(value)
			}
			form.Texts = append(form.Texts, text)
		}
		forms = append(forms, form)
	}
	return forms
}

func constant(value any) *Value {
	forms := constants(value)
	return &Value{forms[0].JSON, forms}
}

// spelled matches any of the values as JSON. They are one reading, so an anyOf can have any number of constants.
func spelled(values ...any) grammar.Rule {
	return grammar.Lazy(func() grammar.Rule {
		cases := make([]grammar.Case, len(values))
		for i, value := range values {
			cases[i].Text = grammar.Spell(value)
		}
		return grammar.Switch(cases)
	})
}
