package schema

import (
	"maps"
	"slices"
)

// merged is several schemas that all apply to a value, with a branch taken at each anyOf.
type merged struct {
	limits
	parts []*node
}

// alternatives returns the ways to satisfy all the schemas at once.
func (c *Compiler) alternatives(schemas []*node) (found []merged) {
	var expand func(taken []*node, choices [][]*node)
	// A schema that must apply is a choice of one.
	forced := func(choices [][]*node, schemas []*node) [][]*node {
		return slices.AppendSeq(slices.Clip(choices), slices.Chunk(schemas, 1))
	}
	expand = func(taken []*node, choices [][]*node) {
		if len(choices) == 0 {
			found = append(found, c.merge(taken))
			return
		}
		for _, n := range choices[0] {
			switch {
			case !c.spend(1 + len(taken) + len(choices) + len(n.allOf)):
				return
			case slices.Contains(taken, n):
				expand(taken, choices[1:])
			default:
				expand(append(slices.Clip(taken), n), append(forced(choices[1:], n.allOf), n.anyOf...))
			}
		}
	}
	expand(nil, forced(nil, schemas))
	return found
}

func (c *Compiler) merge(parts []*node) merged {
	m := merged{only(anyType), parts}
	for _, n := range parts {
		c.spend(len(n.required) + len(n.properties) + len(n.prefixItems) + len(n.lower) + len(n.upper) + len(n.enums))
		m.types, m.hinted = m.types&n.types, m.hinted|n.hinted
		m.lower, m.upper = append(m.lower, n.lower...), append(m.upper, n.upper...)
		m.minLength, m.maxLength = max(m.minLength, n.minLength), min(m.maxLength, n.maxLength)
		m.minItems, m.maxItems = max(m.minItems, n.minItems), min(m.maxItems, n.maxItems)
		m.required, m.enums = append(m.required, n.required...), append(m.enums, n.enums...)
	}
	slices.Sort(m.required)
	return m
}

// meant returns the types to write. A schema with properties and no type allows null too, but its author meant an object.
func (m merged) meant() types {
	if m.types == anyType && m.hinted != 0 {
		return m.hinted
	}
	return m.types
}

// names returns every key that the schemas mention, sorted.
func (m merged) names() []string {
	names := slices.Clone(m.required)
	for _, n := range m.parts {
		names = slices.AppendSeq(names, maps.Keys(n.properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// property returns the schemas of the value under a key.
func (m merged) property(name string) []*node {
	return m.gather(func(n *node) *node {
		if declared := n.properties[name]; declared != nil {
			return declared
		}
		return n.additional
	})
}

// item returns the schemas of an array's item.
func (m merged) item(index int) []*node {
	return m.gather(func(n *node) *node {
		if index < len(n.prefixItems) {
			return n.prefixItems[index]
		}
		return n.items
	})
}

func (m merged) gather(pick func(*node) *node) (schemas []*node) {
	for _, n := range m.parts {
		if picked := pick(n); picked != nil {
			schemas = append(schemas, picked)
		}
	}
	return schemas
}
