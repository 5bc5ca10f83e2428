package pyjinja

import (
	"errors"
	"slices"
)

// ErrRefused means that a template called raise_exception.
var ErrRefused = errors.New("the template refuses this conversation")

// ErrOverLimit begins the error of a rendering that took more than its limits allow.
var ErrOverLimit = errors.New("over the template")

// maxRange is the limit of Jinja's sandbox.
const maxRange = 100_000

// globals returns the functions that every template can call.
func (r *runtime) globals() map[string]Value {
	unsupported := func(given arguments) Value { return r.fail("unsupported function %s", given.callee) }
	globals := map[string]Value{}
	for name, body := range map[string]function{
		"raise_exception": func(given arguments) Value {
			return r.fail("%w: %.500q", ErrRefused, r.str(r.take(given, "message")[0]))
		},
		"strftime_now": func(given arguments) Value { return r.strftime(r.text(r.take(given, "format")[0])) },
		"range":        r.newRange,
		"dict":         func(given arguments) Value { return r.newDict(given) },
		"namespace": func(given arguments) Value {
			namespace := r.newDict(given)
			namespace.kind = "namespace"
			return namespace
		},
		"cycler": unsupported,
		"joiner": unsupported,
		"lipsum": unsupported,
	} {
		globals[name] = named(name, body)
	}
	if r.now.IsZero() {
		delete(globals, "strftime_now")
	}
	return globals
}

func (r *runtime) newRange(given arguments) Value {
	bounds := r.take(given, "start stop? step?")
	start, step := r.integer(bounds[0]), r.integerOr(bounds[2], 1)
	stop := r.integerOr(bounds[1], start)
	if len(given.positional) == 1 {
		start = 0
	}
	if step == 0 {
		return r.fail("the step of a range is zero")
	}
	var items []Value
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if !r.within(len(items)+1, maxRange, "range", " items") {
			return nil
		}
		items = append(items, i)
	}
	return r.newList("range", items...)
}

// newDict takes a mapping or a list of pairs, named values, or both.
func (r *runtime) newDict(given arguments) *Dict {
	var pairs []Value
	for _, source := range given.positional {
		switch {
		case source == nil || len(given.positional) > 1:
			r.fail("%s takes one mapping or list of pairs", given.callee)
		case isOneOf(source, "dict"):
			pairs = r.pairs(source)
		default:
			pairs = r.iterate(source)
		}
	}
	var flat []Value
	for _, pair := range slices.Concat(pairs, r.pairs(given.named)) {
		if r.step() {
			flat = append(flat, r.unpack(pair, 2)...)
		}
	}
	return r.newMapping(flat)
}
