package scenarios

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// textFormat is the first format in which {{name}} is a variable, and not text.
const textFormat = 2

// textFormatKeys came with that format, so a scenario that has one need not name it.
var textFormatKeys = []string{"expect", "capture", "after", "http", "headers"}

func hasTextFormatKey(fields scenarioFields) bool {
	return fields.Vars != nil || slices.ContainsFunc(fields.Steps.Items, func(step *strictyaml.Node) bool {
		return slices.ContainsFunc(textFormatKeys, func(key string) bool { return step.Get(key) != nil })
	})
}

// readFormat notes whether the scenario's text has variables.
func (l *loader) readFormat(fields scenarioFields) {
	l.hasNewKeys = hasTextFormatKey(fields)
	l.fillsText = fields.Format >= textFormat || fields.Format == 0 && l.hasNewKeys
}

// checkLiteral refuses a variable in text that an older file was given along with assertions, which would then test the braces.
func checkLiteral(step *strictyaml.Node, c cell) error {
	_, err := step.Replace(func(scalar *strictyaml.Node, _ bool) (*strictyaml.Node, error) {
		for _, match := range variableInText.FindAllStringSubmatch(scalar.Value, -1) {
			if c.values[match[1]] != nil {
				return nil, scalar.Errorf(`%.60s needs "format: %d" in this scenario`, match[0], textFormat)
			}
		}
		return scalar, nil
	})
	return err
}

// withVars adds a scenario's constants to a cell. They may use its axes, and the constants above them.
func (l *loader) withVars(c cell, vars *strictyaml.Node) (cell, error) {
	if l.constants = map[string]bool{}; vars == nil {
		return c, nil
	}
	if err := vars.Expect(strictyaml.Mapping, "vars"); err != nil {
		return c, err
	}
	c = c.with(cell{})
	for _, pair := range vars.Pairs {
		if err := checkVariableName(pair.Key, c); err != nil {
			return c, err
		}
		value, err := l.fill(pair.Value, c, nil, false)
		if err != nil {
			return c, err
		}
		c.values[pair.Key.Value], l.constants[pair.Key.Value] = value, true
	}
	return c, nil
}

func checkVariableName(name *strictyaml.Node, c cell) error {
	if !axisName.MatchString(name.Value) {
		return name.Errorf("a variable is named with up to 100 lower-case letters, digits and _, starting with a letter")
	}
	if c.values[name.Value] != nil {
		return name.Errorf("there is already a variable %q", name.Value)
	}
	return nil
}

// A late variable gets its value only as a request is sent. Until then, its name stands between two noncharacters,
// after a sign of how the value is to be spelled.
const (
	lateOpen, lateClose                = "\uFDD0", "\uFDD1"
	lateText, lateValue, lateInPattern = "=", "@", "~"
)

var lateVariable = regexp.MustCompile(`"` + lateOpen + `(` + lateValue + `)(\w+)` + lateClose + `"|` + lateOpen + `([=@~])(\w+)` + lateClose)

func isLateValue(node *strictyaml.Node) bool {
	return strings.HasPrefix(node.Value, lateOpen+lateValue)
}

// asText is for a place that takes only text, whatever the value's type.
func asText(text string) string {
	return strings.ReplaceAll(text, lateOpen+lateValue, lateOpen+lateText)
}

func inPattern(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte(lateOpen+lateText), []byte(lateOpen+lateInPattern))
}

var variableInText = regexp.MustCompile(`\\\{\{|\{\{ *([A-Za-z_]\w*)(?:\.(\w+))? *\}\}`)

// lateKeys are those of a step whose values may wait for a reply.
var lateKeys = []string{"request", "http", "headers", "expect", "results", "user", "answer", "calls"}

// fillStep returns a step with its variables filled in. captured has the names that earlier steps capture.
func (l *loader) fillStep(step *strictyaml.Node, c cell, captured map[string]Capture) (*strictyaml.Node, error) {
	if !l.fillsText && l.hasNewKeys {
		if err := checkLiteral(step, c); err != nil {
			return nil, err
		}
	}
	if !l.fillsText || step.Kind != strictyaml.Mapping {
		return l.substitute(step, c)
	}
	late := slices.Sorted(maps.Keys(captured))
	filled := *step
	filled.Pairs = slices.Clone(step.Pairs)
	for i, pair := range step.Pairs {
		key, err := c.lookUp(pair.Key, true)
		if err != nil {
			return nil, err
		}
		known := late
		if !slices.Contains(lateKeys, key.Value) {
			known = nil
		}
		// A puppet's markers are spelled like variables.
		value, err := l.fill(pair.Value, c, known, key.Value == "say")
		if err != nil {
			return nil, err
		}
		filled.Pairs[i] = strictyaml.Pair{Key: key, Value: value}
	}
	return &filled, nil
}

// fill replaces whole values, and then the variables in text. If lenient, an unknown name in text stays.
func (l *loader) fill(node *strictyaml.Node, c cell, late []string, lenient bool) (*strictyaml.Node, error) {
	inText := func(scalar *strictyaml.Node, _ bool) (*strictyaml.Node, error) {
		return l.fillText(scalar, c, late, lenient)
	}
	filled, err := node.Replace(func(scalar *strictyaml.Node, isKey bool) (*strictyaml.Node, error) {
		name, whole := strings.CutPrefix(scalar.Value, "$")
		if whole && scalar.Plain && !isKey && c.values[name] == nil && slices.Contains(late, name) {
			return scalar.Scalar(strictyaml.Text, lateOpen+lateValue+name+lateClose), nil
		}
		value, err := c.lookUp(scalar, isKey)
		if err != nil || !l.fillsText || value != scalar && l.constants[strings.Split(name, ".")[0]] {
			return value, err
		}
		// An axis may hold prompts with variables of their own.
		return value.Replace(inText)
	})
	if err != nil {
		return nil, err
	}
	return filled, l.spend(node, filled.Size())
}

func (l *loader) fillText(scalar *strictyaml.Node, c cell, late []string, lenient bool) (_ *strictyaml.Node, err error) {
	if scalar.Kind != strictyaml.Text || !strings.Contains(scalar.Value, "{{") {
		return scalar, nil
	}
	text := variableInText.ReplaceAllStringFunc(scalar.Value, func(use string) string {
		match := variableInText.FindStringSubmatch(use)
		name, key, value := match[1], match[2], c.values[match[1]]
		if value != nil && key != "" {
			value = value.Get(key)
		}
		switch {
		case err != nil:
		case name == "":
			return "{{"
		case value != nil:
			word, notText := value.Word(name)
			if notText != nil {
				word = string(value.JSON())
			}
			if err = l.spend(scalar, len(word)); err == nil {
				return word
			}
		case key == "" && slices.Contains(late, name):
			return lateOpen + lateText + name + lateClose
		case !lenient:
			hint := ""
			if key == "" {
				hint = strictyaml.Suggest(name, slices.Concat(slices.Sorted(maps.Keys(c.values)), late))
			}
			err = scalar.Errorf(`there is no variable for %.60s here (write \{{ for the braces as text)%s`, use, hint)
		}
		return use
	})
	return scalar.Scalar(strictyaml.Text, text), err
}
