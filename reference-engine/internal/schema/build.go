package schema

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// value is what some schemas allow together, while it is being built.
type value struct {
	shapes   []shape
	possible bool
	built    Value
}

// shape is one form of a value.
type shape struct {
	needs []*value // the values that it cannot be written without
	forms func() []Form
}

func (s shape) possible() bool {
	return !slices.ContainsFunc(s.needs, func(v *value) bool { return !v.possible })
}

// written returns nil for a value that cannot be written.
func (v *value) written() *Value {
	if v == nil || !v.possible {
		return nil
	}
	return &v.built
}

func (v *Value) rule() grammar.Rule {
	if v == nil {
		return nil
	}
	return v
}

type builder struct {
	*Compiler
	values map[string]*value // by the ids of their schemas
	order  []*value          // inner ones first
}

// build leaves out every shape that cannot be finished, so that the grammar has no dead ends.
func (b *builder) build(schemas []*node) *Value {
	root := b.value(schemas)
	for changed := true; changed && b.spend(len(b.order)); {
		changed = false
		for _, v := range b.order {
			if !v.possible && slices.ContainsFunc(v.shapes, shape.possible) {
				v.possible, changed = true, true
			}
		}
	}
	for _, v := range b.order {
		for _, s := range v.shapes {
			if s.possible() {
				v.built.Forms = append(v.built.Forms, s.forms()...)
			}
		}
		var rules grammar.Choice
		for _, form := range v.built.Forms {
			rules = append(rules, form.JSON)
		}
		v.built.Rule = rules
	}
	return root.written()
}

func (b *builder) value(schemas []*node) *value {
	ids := make([]int, len(schemas))
	for i, n := range schemas {
		ids[i] = n.id
	}
	slices.Sort(ids)
	key := fmt.Sprint(ids)
	if known := b.values[key]; known != nil {
		return known
	}
	v := &value{}
	b.values[key] = v
	var listed []any
	for _, m := range b.alternatives(schemas) {
		switch {
		case !b.spend(shapeSteps):
		case len(m.enums) > 0:
			listed = append(listed, b.enumerated(m)...)
		default:
			v.shapes = append(v.shapes, b.shapes(m)...)
		}
	}
	if len(listed) > 0 {
		v.shapes = append(v.shapes, shape{forms: func() []Form { return constants(listed...) }})
	}
	b.order = append(b.order, v)
	return v
}

// shapeSteps is what making an alternative's shapes costs, beside the other steps.
const shapeSteps = 20

func (b *builder) shapes(m merged) (shapes []shape) {
	add := func(form Form) {
		if form.JSON != nil {
			shapes = append(shapes, shape{forms: func() []Form { return []Form{form} }})
		}
	}
	m.types = m.meant()
	if m.types&nullType != 0 {
		add(Form{Type: Null, JSON: grammar.Literal("null"), Texts: []string{"null"}})
	}
	if m.types&booleanType != 0 {
		add(Form{Type: Boolean, JSON: grammar.Choice{grammar.Literal("true"), grammar.Literal("false")}, Texts: []string{"true", "false"}})
	}
	if m.types&numberType != 0 {
		add(Form{Type: Number, JSON: grammar.Number(m.types&fractionType == 0, m.lower, m.upper)})
	}
	if m.types&stringType != 0 && m.minLength <= m.maxLength {
		add(Form{Type: String, JSON: grammar.String{Min: m.minLength, Max: m.maxLength}, Min: m.minLength, Max: m.maxLength})
	}
	if m.types&arrayType != 0 && m.minItems <= m.maxItems {
		shapes = append(shapes, b.array(m))
	}
	if m.types&objectType != 0 {
		shapes = append(shapes, b.object(m))
	}
	return shapes
}

func (b *builder) array(m merged) shape {
	first := 0
	for _, n := range m.parts {
		first = max(first, len(n.prefixItems))
	}
	items := make([]*value, first+1) // The last stands for all the rest.
	b.spend(len(items) * len(m.parts))
	for i := range items {
		items[i] = b.value(m.item(i))
	}
	return shape{items[:min(m.minItems, len(items))], func() []Form {
		array := &grammar.Array{Rest: items[first].written().rule(), Min: m.minItems, Max: m.maxItems}
		form := Form{Type: Array, JSON: array, Rest: items[first].written()}
		for i, item := range items {
			if !item.possible {
				array.Max = min(array.Max, i)
			}
			array.First, form.First = append(array.First, item.written().rule()), append(form.First, item.written())
		}
		form.Min, form.Max = array.Min, array.Max
		return []Form{form}
	}}
}

func (b *builder) object(m merged) shape {
	names := m.names()
	b.spend(len(names) * len(m.parts))
	properties, values := make([]grammar.Property, len(names)), make([]*value, len(names))
	var needs []*value
	for i, name := range names {
		properties[i].Name, values[i] = name, b.value(m.property(name))
		if _, properties[i].Required = slices.BinarySearch(m.required, name); properties[i].Required {
			needs = append(needs, values[i])
		}
	}
	// A schema that lists properties gets other keys only if it asks for them.
	var others *value
	additional := m.gather(func(n *node) *node { return n.additional })
	if len(additional) > 0 || !slices.ContainsFunc(m.parts, func(n *node) bool { return n.properties != nil }) {
		others = b.value(additional)
	}
	return shape{needs, func() []Form {
		members := make([]Member, len(values))
		for i, v := range values {
			properties[i].Value, members[i] = v.written().rule(), Member{names[i], v.written(), properties[i].Required}
		}
		return []Form{{Type: Object, JSON: grammar.Object(properties, others.written().rule()), Members: members, Rest: others.written()}}
	}}
}
