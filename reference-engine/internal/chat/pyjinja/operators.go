package pyjinja

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

func (r *runtime) operate(operator string, a, b Value) Value {
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "<":
		return r.compare(a, b) < 0
	case "<=":
		return r.compare(a, b) <= 0
	case ">":
		return r.compare(a, b) > 0
	case ">=":
		return r.compare(a, b) >= 0
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	case "~":
		return r.newString(r.str(a) + r.str(b))
	}

	switch {
	case operator == "+" && is[string](a) && is[string](b):
		return r.newString(a.(string) + b.(string))
	case operator == "+" && isOneOf(a, "str", "markup") && isOneOf(b, "str", "markup"):
		return r.newMarkup(r.escaped(a) + r.escaped(b))
	case operator == "+" && isOneOf(a, "list", "tuple") && typeOf(a) == typeOf(b):
		return r.newList(typeOf(a), slices.Concat(a.(*List).Items, b.(*List).Items)...)
	case operator == "*" && isOneOf(a, "str", "list", "tuple"):
		return r.repeat(a, r.integer(b))
	case operator == "*" && isOneOf(b, "str", "list", "tuple"):
		return r.repeat(b, r.integer(a))
	case operator == "%" && is[string](a) && isOneOf(b, "tuple"):
		return r.printf(a.(string), b.(*List).Items)
	case operator == "%" && is[string](a):
		return r.printf(a.(string), []Value{b})
	}
	return r.arithmetic(operator, a, b)
}

func (r *runtime) repeat(value Value, times int64) Value {
	count := int(min(max(times, 0), maxTextBytes+1))
	switch {
	case is[string](value) && r.textFits(len(value.(string))*count):
		return r.newString(strings.Repeat(value.(string), count))
	case is[*List](value) && r.listFits(len(value.(*List).Items)*count):
		return r.newList(typeOf(value), slices.Repeat(value.(*List).Items, count)...)
	}
	return nil
}

func (r *runtime) arithmetic(operator string, a, b Value) Value {
	if !isNumber(a) || !isNumber(b) {
		return r.fail("cannot apply %s to values of types %s and %s", operator, typeOf(a), typeOf(b))
	}
	x, y := r.float(a), r.float(b)
	if y == 0 && (operator == "/" || operator == "//" || operator == "%") {
		return r.fail("division by zero")
	}
	if isInteger(a) && isInteger(b) && operator != "/" {
		return r.integerArithmetic(operator, r.integer(a), r.integer(b))
	}
	switch operator {
	case "+":
		return r.newFloat(x + y)
	case "-":
		return r.newFloat(x - y)
	case "*":
		return r.newFloat(x * y)
	case "/":
		return r.newFloat(x / y)
	}
	return r.fail("unsupported operator %s for floats", operator)
}

func (r *runtime) newFloat(value float64) Value {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return r.fail("unsupported float %v", value)
	}
	return value
}

func (r *runtime) integerArithmetic(operator string, a, b int64) Value {
	x, y := big.NewInt(a), big.NewInt(b)
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "**":
		if b < 0 || b > 64 {
			return r.fail("unsupported exponent %d", b)
		}
		x.Exp(x, y, nil)
	default:
		// Python rounds the quotient down, and gives the remainder the divisor's sign.
		remainder := a % b
		if remainder != 0 && (remainder < 0) != (b < 0) {
			remainder += b
		}
		if operator == "%" {
			return remainder
		}
		x.Quo(x.Sub(x, big.NewInt(remainder)), y)
	}
	if !x.IsInt64() {
		return r.fail("the result of %d %s %d does not fit in 64 bits", a, operator, b)
	}
	return x.Int64()
}

// test is "subject is name".
func (r *runtime) test(subject Value, given arguments) bool {
	operators := map[string]string{
		"eq": "==", "equalto": "==", "==": "==", "ne": "!=", "!=": "!=", "in": "in",
		"lt": "<", "lessthan": "<", "<": "<", "le": "<=", "<=": "<=",
		"gt": ">", "greaterthan": ">", ">": ">", "ge": ">=", ">=": ">=",
	}
	r.refuseMarkup(given.callee, subject)
	if len(given.positional) == 0 && len(given.named.Keys) == 0 {
		return r.testAlone(subject, given.callee)
	}
	other := r.take(given, "other")[0]
	switch operator, ok := operators[given.callee]; {
	case ok:
		return Truthy(r.operate(operator, subject, other))
	case given.callee == "divisibleby":
		return !Truthy(r.arithmetic("%", subject, other))
	case given.callee == "sameas" && isOneOf(other, "bool", "none"):
		return subject == other
	}
	r.fail("unsupported test %.40q with an argument of type %s", given.callee, typeOf(other))
	return false
}

func (r *runtime) testAlone(subject Value, name string) bool {
	switch name {
	case "defined":
		return subject != nil
	case "undefined", "none", "float":
		return isOneOf(subject, name)
	case "boolean":
		return is[bool](subject)
	case "true", "false":
		return subject == (name == "true")
	case "integer":
		return is[int64](subject)
	case "number":
		return isNumber(subject)
	case "string":
		return is[string](subject)
	case "mapping":
		return isOneOf(subject, "dict")
	case "iterable":
		return isIterable(subject)
	case "sequence": // anything with a length and an index
		return isOneOf(subject, "str", "list", "tuple", "range", "dict", "undefined")
	case "callable":
		return isOneOf(subject, "function", "undefined")
	case "odd", "even":
		return Truthy(r.arithmetic("%", subject, int64(2))) == (name == "odd")
	}
	r.fail("unsupported test %.40q", name)
	return false
}
