package pyjinja

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// valueBytes is about what one item of a list costs.
const valueBytes = 48

// runtime is the state of one rendering. The first error sticks: methods return a harmless value after it, and no
// further statement or operation begins.
type runtime struct {
	ctx   context.Context
	now   time.Time
	err   error
	scope *scope
	out   *strings.Builder

	line, steps, callDepth, written, allocated int
}

// scope holds the variables that are set in a template, a block, or one turn of a loop.
type scope struct {
	variables map[string]Value
	outer     *scope
}

func newScope(outer *scope) *scope { return &scope{map[string]Value{}, outer} }

func (s *scope) lookUp(name string) Value {
	for ; s != nil; s = s.outer {
		if value, ok := s.variables[name]; ok {
			return value
		}
	}
	return nil
}

// enter opens a scope inside outer.
func (r *runtime) enter(outer *scope) (leave func()) {
	current, line := r.scope, r.line
	r.scope = newScope(outer)
	return func() { r.scope, r.line = current, line }
}

// capture runs a body in a scope of its own, and returns what it writes.
func (r *runtime) capture(body statement) string {
	defer r.enter(r.scope)()
	outer, out := r.out, &strings.Builder{}
	r.out = out
	body(r)
	r.out = outer
	return out.String()
}

func (r *runtime) fail(format string, args ...any) Value {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: %w", max(r.line, 1), fmt.Errorf(format, args...))
	}
	return nil
}

// within reports whether to go on, which takes an amount that is not over its limit.
func (r *runtime) within(amount, limit int, name, unit string) bool {
	if amount > limit {
		r.fail("%w %s limit of %d%s", ErrOverLimit, name, limit, unit)
	}
	return r.err == nil
}

// step counts one unit of work.
func (r *runtime) step() bool {
	if r.steps++; r.ctx.Err() != nil {
		r.fail("%w", context.Cause(r.ctx))
	}
	return r.within(r.steps, maxSteps, "step", "")
}

func (r *runtime) allocate(bytes int) bool {
	r.allocated += bytes
	return r.within(r.allocated, maxAllocatedBytes, "allocation", " bytes")
}

// textFits and listFits are asked before making something that may be far larger than its inputs.
func (r *runtime) textFits(bytes int) bool { return r.within(bytes, maxTextBytes, "text", " bytes") }

func (r *runtime) listFits(items int) bool { return r.within(items, maxListItems, "list", " items") }

func (r *runtime) newString(text string) Value {
	if !r.textFits(len(text)) || !r.allocate(len(text)) {
		return nil
	}
	return text
}

// newList takes the name of the type, such as "list" or "tuple".
func (r *runtime) newList(kind string, items ...Value) *List {
	if !r.listFits(len(items)) || !r.allocate((len(items)+1)*valueBytes) {
		items = nil
	}
	return &List{items, kind}
}

func (r *runtime) newGenerator(items []Value) Value {
	return &generator{r.newList("list", items...).Items}
}

// newMapping takes keys and values in turn.
func (r *runtime) newMapping(pairs []Value) *Dict {
	mapping := &Dict{}
	r.allocate((2*len(pairs) + 1) * valueBytes)
	for pair := range slices.Chunk(pairs, 2) {
		if !is[string](pair[0]) {
			r.fail("unsupported mapping key of type %s", typeOf(pair[0]))
			break
		}
		mapping.Set(pair[0].(string), pair[1])
	}
	return mapping
}

// arguments are those of one call, as the template wrote them.
type arguments struct {
	callee     string
	positional []Value
	named      *Dict
}

// bind matches arguments to parameters as Python does, and returns those that were given.
func (r *runtime) bind(given arguments, parameters []string) *Dict {
	bound := &Dict{}
	if len(given.positional) > len(parameters) {
		r.fail("%s takes at most %d arguments here, not %d", given.callee, len(parameters), len(given.positional))
		return bound
	}
	for i, value := range given.positional {
		bound.Set(parameters[i], value)
	}
	for _, name := range given.named.Keys {
		if !slices.Contains(parameters, name) || bound.Has(name) {
			r.fail("unsupported or repeated argument %q of %s", name, given.callee)
		}
		bound.Set(name, given.named.Data[name])
	}
	return bound
}

// take returns a value for each of the space-separated parameters. Optional ones end in "?", and are
// None when left out.
func (r *runtime) take(given arguments, signature string) []Value {
	names := strings.Fields(strings.ReplaceAll(signature, "?", ""))
	bound := r.bind(given, names)
	values := make([]Value, len(names))
	for i, parameter := range strings.Fields(signature) {
		var ok bool
		if values[i], ok = bound.Data[names[i]]; !ok {
			values[i] = None
			if !strings.HasSuffix(parameter, "?") {
				r.fail("%s needs the argument %s", given.callee, parameter)
			}
		}
	}
	return values
}

// named makes something that a template can call.
func named(name string, body function) Value {
	return function(func(given arguments) Value {
		given.callee = name
		return body(given)
	})
}

func (r *runtime) invoke(callee Value, given arguments) Value {
	call, ok := callee.(function)
	if !ok {
		return r.fail("cannot call a value of type %s", typeOf(callee))
	}
	if r.callDepth++; !r.within(r.callDepth, maxCallDepth, "call depth", "") {
		return nil
	}
	defer func() { r.callDepth-- }()
	return call(given)
}

func (r *runtime) write(value Value) {
	text := r.str(value)
	if r.written += len(text); r.textFits(r.written) {
		r.out.WriteString(text)
	}
}

// unpack returns count values, even if it fails.
func (r *runtime) unpack(value Value, count int) []Value {
	items := r.iterate(value)
	if len(items) != count {
		r.fail("cannot unpack %d values into %d names", len(items), count)
		return make([]Value, count)
	}
	return items
}
