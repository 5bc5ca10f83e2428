package pyjinja

import "strings"

// An expression computes its value in the runtime's current scope. The methods that parse one follow Jinja's grammar
// from the loosest operator to the tightest.
type expression func(*runtime) Value

var keywordValues = map[string]Value{"true": true, "True": true, "false": false, "False": false, "none": None, "None": None}

func constant(value Value) expression { return func(*runtime) Value { return value } }

// apply computes the operands in order, and then, unless something has failed, the operation.
func apply(operation func(r *runtime, v []Value) Value, operands ...expression) expression {
	return func(r *runtime) Value {
		values := make([]Value, len(operands))
		for i, operand := range operands {
			values[i] = operand(r)
		}
		if !r.step() {
			return nil
		}
		return operation(r, values)
	}
}

func negate(operand expression) expression {
	return func(r *runtime) Value { return !Truthy(operand(r)) }
}

func sequence(kind string, items ...expression) expression {
	return apply(func(r *runtime, v []Value) Value { return r.newList(kind, v...) }, items...)
}

// tuple parses one item, or several with commas between them.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.sees(",") {
		return items[0]
	}
	for p.accept(",") && !p.sees(")") && p.peek().kind != tagEnd {
		items = append(items, item())
	}
	return sequence("tuple", items...)
}

func (p *parser) expression() expression {
	value := p.or()
	for p.accept("if") {
		yes, condition, no := value, p.or(), constant(nil)
		if p.accept("else") {
			no = p.expression()
		}
		value = func(r *runtime) Value {
			if Truthy(condition(r)) {
				return yes(r)
			}
			return no(r)
		}
	}
	return value
}

func (p *parser) or() expression { return p.logical("or", p.and) }

func (p *parser) and() expression { return p.logical("and", p.not) }

func (p *parser) logical(operator string, operand func() expression) expression {
	left := operand()
	if !p.accept(operator) {
		return left
	}
	right, settles := p.logical(operator, operand), operator == "or"
	return func(r *runtime) Value {
		if value := left(r); Truthy(value) == settles {
			return value
		}
		return right(r)
	}
}

func (p *parser) not() expression {
	if p.accept("not") {
		return negate(p.not())
	}
	return p.comparison()
}

// comparison may be a chain, such as a < b < c.
func (p *parser) comparison() expression {
	accept := func() string { return p.acceptOperator("==", "!=", "<", "<=", ">", ">=", "in", "not in") }
	var operators []string
	operands := []expression{p.binary(0)}
	for operator := accept(); operator != ""; operator = accept() {
		operators, operands = append(operators, operator), append(operands, p.binary(0))
	}
	if operators == nil {
		return operands[0]
	}
	return func(r *runtime) Value {
		left := operands[0](r)
		for i, operator := range operators {
			right := operands[i+1](r)
			if !r.step() || !Truthy(r.operate(operator, left, right)) {
				return false
			}
			left = right
		}
		return true
	}
}

// binaryOperators are in order from the loosest.
var binaryOperators = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) binary(level int) expression {
	if level == len(binaryOperators) {
		return p.filters(p.unary())
	}
	value := p.binary(level + 1)
	for {
		operator := p.acceptOperator(binaryOperators[level]...)
		if operator == "" {
			return value
		}
		value = apply(func(r *runtime, v []Value) Value { return r.operate(operator, v[0], v[1]) }, value, p.binary(level+1))
	}
}

func (p *parser) unary() expression {
	if sign, ok := map[string]int64{"-": -1, "+": 1}[p.acceptOperator("-", "+")]; ok {
		return apply(func(r *runtime, v []Value) Value { return r.arithmetic("*", sign, v[0]) }, p.unary())
	}
	return p.postfix(p.primary())
}

// filters parses any filters and tests that follow subject.
func (p *parser) filters(subject expression) expression {
	for {
		switch {
		case p.accept("|"):
			subject = p.filter(subject)
		case p.accept("is", "not"):
			subject = negate(p.test(subject))
		case p.accept("is"):
			subject = p.test(subject)
		default:
			return subject
		}
	}
}

func (p *parser) filter(subject expression) expression {
	return p.call(p.name(), subject, (*runtime).filter)
}

func (p *parser) test(subject expression) expression {
	name := p.name()
	switch kind := p.peek().kind; {
	case p.sees("else") || p.sees("or") || p.sees("and"):
	case kind == nameToken || kind == stringToken || kind == numberToken || p.sees("[") || p.sees("{"):
		withOne := func(r *runtime, v []Value) Value { return r.test(v[0], arguments{name, v[1:], &Dict{}}) }
		return apply(withOne, subject, p.postfix(p.primary()))
	}
	return p.call(name, subject, func(r *runtime, subject Value, given arguments) Value { return r.test(subject, given) })
}

// call parses any arguments in parentheses, and applies an operation to the subject and them.
func (p *parser) call(name string, subject expression, operation func(*runtime, Value, arguments) Value) expression {
	const spread = "**" // stands for the name of a mapping of arguments
	operands, names := []expression{subject}, []string{}
	if p.accept("(") {
		p.commaSeparated(")", func() {
			if key := p.peek().text; p.peek().kind == nameToken && p.accept(key, "=") {
				names = append(names, key)
			} else if p.accept(spread) {
				names = append(names, spread)
			} else if len(names) > 0 {
				p.fail("an argument without a name follows one with a name")
			}
			operands = append(operands, p.expression())
		})
	}
	return apply(func(r *runtime, v []Value) Value {
		given := arguments{name, v[1 : len(v)-len(names)], &Dict{}}
		for i, value := range v[len(v)-len(names):] {
			if names[i] != spread {
				given.named.Set(names[i], value)
				continue
			}
			for _, pair := range r.pairs(value) {
				key := r.text(pair.(*List).Items[0])
				if given.named.Has(key) {
					return r.fail("the argument %.40q is given twice", key)
				}
				given.named.Set(key, pair.(*List).Items[1])
			}
		}
		return operation(r, v[0], given)
	}, operands...)
}

func (p *parser) postfix(value expression) expression {
	for {
		switch {
		case p.accept("."):
			value = p.attribute(value)
		case p.accept("["):
			value = p.subscript(value)
		case p.sees("("):
			value = p.call("", value, (*runtime).invoke)
		default:
			return value
		}
	}
}

// attribute parses from after a dot.
func (p *parser) attribute(object expression) expression {
	if p.peek().kind == numberToken {
		return apply(element, object, p.number())
	}
	name := p.name()
	return apply(func(r *runtime, v []Value) Value { return r.attribute(v[0], name) }, object)
}

func element(r *runtime, v []Value) Value { return r.element(v[0], v[1]) }

func (p *parser) subscript(object expression) expression {
	bounds := []expression{constant(None), constant(None), constant(None)}
	colons := 0
	for {
		if !p.sees(":") && (colons == 0 || !p.sees("]")) {
			bounds[colons] = p.expression()
		}
		if colons == 2 || !p.accept(":") {
			break
		}
		colons++
	}
	p.expect("]")
	if colons == 0 {
		return apply(element, object, bounds[0])
	}
	return apply(func(r *runtime, v []Value) Value { return r.slice(v[0], v[1], v[2], v[3]) }, object, bounds[0], bounds[1], bounds[2])
}

func (p *parser) primary() expression {
	var items []expression
	switch kind := p.peek().kind; {
	case kind == nameToken:
		name := p.next().text
		if value, ok := keywordValues[name]; ok {
			return constant(value)
		}
		p.read = append(p.read, name)
		return func(r *runtime) Value { return r.scope.lookUp(name) }
	case kind == stringToken:
		var text strings.Builder
		for p.peek().kind == stringToken {
			text.WriteString(p.next().text)
		}
		return constant(text.String())
	case kind == numberToken:
		return p.number()
	case p.accept("(", ")"):
		return sequence("tuple")
	case p.accept("("):
		value := p.tuple(p.expression)
		p.expect(")")
		return value
	case p.accept("["):
		p.commaSeparated("]", func() { items = append(items, p.expression()) })
		return sequence("list", items...)
	case p.accept("{"):
		p.commaSeparated("}", func() {
			key := p.expression()
			p.expect(":")
			items = append(items, key, p.expression())
		})
		return apply(func(r *runtime, v []Value) Value { return r.newMapping(v) }, items...)
	}
	p.unexpected("an expression")
	return nil
}

func (p *parser) number() expression {
	value, err := parseNumber(strings.ReplaceAll(p.next().text, "_", ""))
	if err != nil {
		p.fail("%v", err)
	}
	return constant(value)
}
