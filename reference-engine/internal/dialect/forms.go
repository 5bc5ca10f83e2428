package dialect

import (
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// These make grammars from a schema's forms, for the dialects that do not write arguments as JSON.

// rawString matches the strings of a form as they are, but none that holds a tag.
func rawString(form schema.Form, tag string) grammar.Rule {
	if form.Texts == nil {
		return grammar.Raw{Min: form.Min, Max: form.Max, Without: tag}
	}
	var rules grammar.Choice
	var texts []grammar.Case
	for _, text := range form.Texts {
		if text == "" {
			rules = append(rules, grammar.Sequence{})
		} else if !strings.Contains(text, tag) {
			texts = append(texts, grammar.Case{Text: text})
		}
	}
	return append(rules, grammar.Switch(texts))
}

// isAnyText reports whether a form's strings, without quotes, already cover the texts of every other value.
func isAnyText(form schema.Form) bool {
	return form.Type == schema.String && form.Texts == nil && form.Min == 0 && form.Max == grammar.Unlimited
}

// withMembers completes a rule with the members of an object's form. key returns a name as it is written, or "" if it cannot be.
func withMembers(rule grammar.Members, form schema.Form, key func(name string) string, value func(*schema.Value) grammar.Rule) grammar.Rule {
	lazily := func(v *schema.Value) grammar.Rule {
		if v == nil {
			return nil
		}
		return grammar.Lazy(func() grammar.Rule { return value(v) })
	}
	for _, member := range form.Members {
		property := grammar.Property{Name: key(member.Name), Required: member.Required}
		if property.Name != "" {
			property.Value = lazily(member.Value)
		}
		rule.Properties = append(rule.Properties, property)
	}
	rule.Others = lazily(form.Rest)
	return rule
}

// anyForm matches a value in any of its forms.
func anyForm(value *schema.Value, rule func(schema.Form) grammar.Rule) grammar.Rule {
	rules := make(grammar.Choice, len(value.Forms))
	for i, form := range value.Forms {
		rules[i] = rule(form)
	}
	return rules
}
