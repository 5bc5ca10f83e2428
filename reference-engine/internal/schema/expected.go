package schema

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// Expected is a schema as a parser needs it: to tell the type of a value that is written without quotes. All that
// come from one Expect share a bound on their work, past which nothing fits.
type Expected struct {
	compiler *Compiler
	branches []merged
}

// Expect reads a schema, and passes over whatever is wrong with it. The empty text allows anything.
func Expect(text string) Expected {
	r := reader{lenient: true}
	root := r.read(gjson.Parse(text), nil, "", 0)
	r.resolve(root)
	return Expected{compiler: &Compiler{}}.with([]*node{root})
}

// with adds the ways to satisfy some schemas at once.
func (e Expected) with(schemas []*node) Expected {
	for _, m := range e.compiler.alternatives(schemas) {
		if m.types = m.meant(); e.compiler.spend(1) {
			e.branches = append(e.branches, m)
		}
	}
	return e
}

var typeSets = map[Type]types{Null: nullType, Boolean: booleanType, Number: numberType, String: stringType, Array: arrayType, Object: objectType}

// Branches returns each way through anyOf that allows a type.
func (e Expected) Branches(kind Type) (found []Expected) {
	for i, m := range e.branches {
		if m.types&typeSets[kind] != 0 {
			found = append(found, Expected{e.compiler, e.branches[i : i+1]})
		}
	}
	return found
}

// Allows reports whether the value may have a type.
func (e Expected) Allows(kind Type) bool { return e.Branches(kind) != nil }

// Fits reports whether a JSON text is valid under the keywords that a grammar would enforce.
func (e Expected) Fits(text string) bool {
	value, ok := decode(text)
	return ok && slices.ContainsFunc(e.branches, func(m merged) bool { return e.compiler.admits(m, value) })
}

// Required returns the keys that some branch requires.
func (e Expected) Required() (names []string) {
	for _, m := range e.branches {
		names = append(names, m.required...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Member returns what is expected under a key.
func (e Expected) Member(name string) Expected {
	return e.inside(objectType, func(m merged) []*node { return m.property(name) }, func(listed any) (any, bool) {
		object, _ := listed.(map[string]any)
		member, has := object[name]
		return member, has
	})
}

// Item returns what is expected at an index.
func (e Expected) Item(index int) Expected {
	return e.inside(arrayType, func(m merged) []*node { return m.item(index) }, func(listed any) (any, bool) {
		if array, _ := listed.([]any); index < len(array) {
			return array[index], true
		}
		return nil, false
	})
}

// inside takes the schemas of a part, and the same part of each value that an enum lists.
func (e Expected) inside(container types, schemas func(merged) []*node, part func(listed any) (any, bool)) Expected {
	inner := Expected{compiler: e.compiler}
	for _, m := range e.branches {
		if m.types&container == 0 {
			continue
		}
		listed := &node{limits: only(anyType)}
		for _, enum := range m.enums {
			parts := map[string]any{}
			for _, whole := range enum {
				if value, has := part(whole); has && e.compiler.spend(1) {
					parts[grammar.Spell(value)] = value
				}
			}
			listed.enums = append(listed.enums, parts)
		}
		inner = inner.with(append(schemas(m), listed))
	}
	return inner
}
