package schema

import (
	"encoding/json"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

func bySpelling(values ...gjson.Result) map[string]any {
	decoded := map[string]any{}
	for _, text := range values {
		if value, ok := decode(text.Raw); ok {
			decoded[grammar.Spell(value)] = value
		}
	}
	return decoded
}

// decode keeps numbers as they are written.
func decode(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil
}

var longExponent = regexp.MustCompile(`[eE][+-]?\d{4}`)

// rational returns a number's exact value, or nil if that would take much arithmetic.
func rational(text string) *big.Rat {
	if len(text) > 100 || longExponent.MatchString(text) {
		return nil
	}
	value, _ := new(big.Rat).SetString(text)
	return value
}

// enumerated returns the values of an enum that the other keywords allow too.
func (c *Compiler) enumerated(m merged) (values []any) {
	for _, spelling := range slices.Sorted(maps.Keys(m.enums[0])) {
		if c.admits(m, m.enums[0][spelling]) {
			values = append(values, m.enums[0][spelling])
		}
	}
	return values
}

func (c *Compiler) admits(m merged, value any) bool {
	if !c.spend(1 + len(m.parts) + len(m.enums)) {
		return false
	}
	if len(m.enums) > 0 {
		spelling := grammar.Spell(value)
		c.spend(len(spelling) / 16)
		if slices.ContainsFunc(m.enums, func(enum map[string]any) bool { _, listed := enum[spelling]; return !listed }) {
			return false
		}
	}
	satisfies := func(schemas []*node, inner any) bool {
		return slices.ContainsFunc(c.alternatives(schemas), func(m merged) bool { return c.admits(m, inner) })
	}
	switch value := value.(type) {
	case bool:
		return m.types&booleanType != 0
	case json.Number:
		return c.spend(len(m.lower)+len(m.upper)) && m.admitsNumber(rational(string(value)))
	case string:
		length := utf8.RuneCountInString(value)
		return m.types&stringType != 0 && m.minLength <= length && length <= m.maxLength
	case []any:
		for i, item := range value {
			if !satisfies(m.item(i), item) {
				return false
			}
		}
		return m.types&arrayType != 0 && m.minItems <= len(value) && len(value) <= m.maxItems
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !satisfies(m.property(name), value[name]) {
				return false
			}
		}
		return m.types&objectType != 0 && !slices.ContainsFunc(m.required, func(name string) bool { _, has := value[name]; return !has })
	}
	return m.types&nullType != 0
}

func (l limits) admitsNumber(value *big.Rat) bool {
	if value == nil || l.types&integerType == 0 || !value.IsInt() && l.types&fractionType == 0 {
		return false
	}
	beyond := func(side int) func(grammar.Bound) bool {
		return func(bound grammar.Bound) bool {
			order := value.Cmp(bound.Value)
			return order == side || order == 0 && bound.Exclusive
		}
	}
	return !slices.ContainsFunc(l.lower, beyond(-1)) && !slices.ContainsFunc(l.upper, beyond(1))
}
