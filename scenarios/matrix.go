package scenarios

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// cell is one choice of a value on every axis.
type cell struct {
	labels []string
	values map[string]*strictyaml.Node
}

func (c cell) name(prefix string) string {
	return strings.Join(append([]string{prefix}, c.labels...), "/")
}

// with returns the cell extended by other, whose values win.
func (c cell) with(other cell) cell {
	values := map[string]*strictyaml.Node{}
	maps.Copy(values, c.values)
	maps.Copy(values, other.values)
	return cell{labels: slices.Concat(c.labels, other.labels), values: values}
}

var (
	axisName  = regexp.MustCompile(`^[a-z][a-z0-9_]{0,99}$`)
	wholeSpan = regexp.MustCompile(`^(\d{1,9})\.\.(\d{1,9})$`)
)

// expand returns every combination of the axes' values, the last axis changing fastest.
// No axes at all give one empty cell.
func expand(axes *strictyaml.Node, what string, bound limit) ([]cell, error) {
	cells := []cell{{}}
	if axes == nil {
		return cells, nil
	}
	if err := axes.Expect(strictyaml.Mapping, what); err != nil {
		return nil, err
	}
	if len(axes.Pairs) > axisLimit.most {
		return nil, axisLimit.exceededAt(axes.Pairs[axisLimit.most].Key)
	}
	for _, axis := range axes.Pairs {
		if !axisName.MatchString(axis.Key.Value) {
			return nil, axis.Key.Errorf("an axis is named with up to 100 lower-case letters, digits and _, starting with a letter")
		}
		choices, err := choicesOn(axis, bound)
		if err != nil {
			return nil, err
		}
		if len(cells)*len(choices) > bound.most {
			return nil, bound.exceededAt(axis.Key)
		}
		var crossed []cell
		for _, c := range cells {
			for _, choice := range choices {
				crossed = append(crossed, c.with(choice))
			}
		}
		cells = crossed
	}
	return cells, nil
}

// choicesOn reads an axis: a mapping from label to value, a list of scalars, or a span such as 1..24.
func choicesOn(axis strictyaml.Pair, bound limit) ([]cell, error) {
	name, node := axis.Key.Value, axis.Value
	pairs, prefix := node.Pairs, ""
	if node.Kind != strictyaml.Mapping {
		prefix = name + "="
		items := node.Items
		if span := wholeSpan.FindStringSubmatch(node.Value); span != nil {
			first, _ := strconv.Atoi(span[1]) // Nine digits always fit.
			last, _ := strconv.Atoi(span[2])
			for n := first; n <= last && len(items) <= bound.most; n++ {
				items = append(items, node.Scalar(strictyaml.Number, strconv.Itoa(n)))
			}
		}
		for _, item := range items {
			pairs = append(pairs, strictyaml.Pair{Key: item, Value: item})
		}
	}
	if len(pairs) == 0 {
		return nil, node.Errorf("axis %q needs a list of values, a span such as 1..24, or a mapping from labels to values", name)
	}
	if len(pairs) > bound.most {
		return nil, bound.exceededAt(axis.Key)
	}
	var choices []cell
	seen := map[string]bool{}
	for _, pair := range pairs {
		label := pair.Key.Value
		if !isValidName(strings.TrimPrefix(label, "-")) {
			return nil, pair.Key.Errorf("this cannot be part of a case's name; give the values labels, as in %s: {label: value}", name)
		}
		if seen[label] {
			return nil, pair.Key.Errorf("axis %q has %q twice", name, label)
		}
		seen[label] = true
		choices = append(choices, cell{labels: []string{prefix + label}, values: map[string]*strictyaml.Node{name: pair.Value}})
	}
	return choices, nil
}

// A variable is a whole unquoted value, so that "$5" and "echo $HOME" stay text.
var variable = regexp.MustCompile(`^\$([a-z][a-z0-9_]*)(?:\.([a-z][a-z0-9_]*))?$`)

// lookUp returns the value that a scalar stands for: itself, unless it is $axis or $axis.key.
// A key that names no axis is left alone, for the sake of JSON Schema's $ref and $defs.
func (c cell) lookUp(scalar *strictyaml.Node, isKey bool) (*strictyaml.Node, error) {
	if !scalar.Plain || !strings.HasPrefix(scalar.Value, "$") {
		return scalar, nil
	}
	match := variable.FindStringSubmatch(scalar.Value)
	if match == nil || isKey && c.values[match[1]] == nil {
		return scalar, nil
	}
	value := c.values[match[1]]
	switch {
	case len(c.values) == 0:
		return nil, scalar.Errorf("there is no axis %q; quote the value if it is meant as text", match[1])
	case value == nil:
		return nil, scalar.Errorf("there is no axis %q%s", match[1], strictyaml.Suggest(match[1], slices.Sorted(maps.Keys(c.values))))
	case match[2] == "":
		return value, nil
	case value.Get(match[2]) == nil:
		return nil, value.Errorf("this value of %q needs the key %q, for %s", match[1], match[2], scalar.Value)
	}
	return value.Get(match[2]), nil
}

// substitute returns node with the cell's values in place of its variables. An absent node stays absent.
func (l *loader) substitute(node *strictyaml.Node, c cell) (*strictyaml.Node, error) {
	if node == nil {
		return nil, nil
	}
	replaced, err := node.Replace(c.lookUp)
	if err != nil {
		return nil, err
	}
	return replaced, l.spend(node, replaced.Size())
}
