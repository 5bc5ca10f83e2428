package pyjinja

import "slices"

// A statement runs in the runtime's current scope, and says what comes next.
type statement func(*runtime) flow

type flow int

const (
	onward flow = iota
	continueLoop
	breakLoop
)

// A target gives a value to the left of an assignment.
type target func(*runtime, Value)

// body parses up to and including the keyword of one of the closing statements, and returns that too.
func (p *parser) body(closers ...string) (_ statement, closer string) {
	if p.depth++; p.depth > maxBlockDepth {
		p.fail("blocks are nested beyond the limit of %d", maxBlockDepth)
	}
	defer func() { p.depth-- }()

	var statements []statement
	var lines []int
	run := func(r *runtime) (next flow) {
		for i := 0; i < len(statements) && next == onward && r.step(); i++ {
			r.line = lines[i]
			next = statements[i](r)
		}
		return next
	}
	for {
		token := p.next()
		switch token.kind {
		case textToken:
			statements = append(statements, output(constant(token.text)))
		case outputStart:
			statements = append(statements, output(p.tuple(p.expression)))
			p.endTag()
		case blockStart:
			keyword := p.name()
			if slices.Contains(closers, keyword) {
				return run, keyword
			}
			statements = append(statements, p.statement(keyword))
			p.endTag()
		default:
			if len(closers) > 0 {
				p.unexpected(closers[len(closers)-1])
			}
			return run, ""
		}
		lines = append(lines, token.line)
	}
}

func output(value expression) statement {
	return func(r *runtime) flow {
		r.write(value(r))
		return onward
	}
}

// block parses a body that break and continue may not leave. Its value is the text that it writes, in a scope of its own.
func (p *parser) block(closer string) expression {
	p.endTag()
	outer := p.inLoop
	p.inLoop = false
	body, _ := p.body(closer)
	p.inLoop = outer
	return func(r *runtime) Value { return r.capture(body) }
}

// filteredBlock parses filters, and then the block that they apply to.
func (p *parser) filteredBlock(closer string, first func(expression) expression) expression {
	var text expression
	filtered := p.filters(first(func(r *runtime) Value { return text(r) }))
	text = p.block(closer)
	return filtered
}

// statement parses from after a keyword to just before the end of the statement's last tag.
func (p *parser) statement(keyword string) statement {
	switch keyword {
	case "if":
		return p.ifStatement()
	case "for":
		return p.forStatement()
	case "set":
		return p.setStatement()
	case "macro":
		return p.macroStatement()
	case "filter":
		return output(p.filteredBlock("endfilter", p.filter))
	case "generation": // marks the assistant's text for training
		return output(p.block("endgeneration"))
	case "break", "continue":
		if !p.inLoop {
			p.fail("%s is not directly inside a loop", keyword)
		}
		next := map[string]flow{"break": breakLoop, "continue": continueLoop}[keyword]
		return func(*runtime) flow { return next }
	}
	p.fail("unsupported or misplaced statement %.40q", keyword)
	return nil
}

func (p *parser) ifStatement() statement {
	var conditions []expression
	var bodies []statement
	for keyword := "if"; keyword != "endif" && p.err == nil; {
		condition, closers := constant(true), []string{"endif"}
		if keyword != "else" {
			condition, closers = p.tuple(p.expression), []string{"elif", "else", "endif"}
		}
		p.accept(":")
		p.endTag()
		var body statement
		body, keyword = p.body(closers...)
		conditions, bodies = append(conditions, condition), append(bodies, body)
	}
	return func(r *runtime) flow {
		for i, condition := range conditions {
			if Truthy(condition(r)) {
				return bodies[i](r)
			}
		}
		return onward
	}
}

// names parses a target of one name or several.
func (p *parser) names() target {
	parenthesized := p.accept("(")
	names := []string{p.name()}
	for p.accept(",") {
		names = append(names, p.name())
	}
	if parenthesized {
		p.expect(")")
	}
	return func(r *runtime, value Value) {
		values := []Value{value}
		if len(names) > 1 {
			values = r.unpack(value, len(names))
		}
		for i, name := range names {
			r.scope.variables[name] = values[i]
		}
	}
}

func (p *parser) forStatement() statement {
	assign := p.names()
	p.expect("in")
	source := p.tuple(p.or)
	firstRead, firstAssigned := len(p.read), len(p.assigned)
	keep := constant(true)
	if p.accept("if") {
		keep = p.expression()
	}
	readByFilter := p.read[firstRead:]
	p.endTag()

	outer := p.inLoop
	p.inLoop = true
	body, closer := p.body("else", "endfor")
	p.inLoop = outer
	// Python filters lazily, so its condition would see the body's changes.
	for _, name := range readByFilter {
		if slices.Contains(p.assigned[firstAssigned:], name) {
			p.fail("unsupported loop whose filter reads %q, which its body changes", name)
		}
	}
	otherwise := constant("")
	if closer == "else" {
		otherwise = p.block("endfor")
	}

	return func(r *runtime) flow {
		all := r.iterate(source(r))
		leave := r.enter(r.scope)
		var items []Value
		for i := 0; i < len(all) && r.step(); i++ {
			if assign(r, all[i]); Truthy(keep(r)) {
				items = append(items, all[i])
			}
		}
		// Jinja takes the else unless some turn has run to its end.
		next, completed := onward, false
		for i := 0; i < len(items) && next != breakLoop && r.step(); i++ {
			r.scope = newScope(r.scope.outer)
			assign(r, items[i])
			r.scope.variables["loop"] = loop{items, i}
			next = body(r)
			completed = completed || next == onward
		}
		if leave(); !completed {
			r.write(otherwise(r))
		}
		return onward
	}
}

func (p *parser) setStatement() statement {
	var assign target
	if name := p.peek().text; p.peek().kind == nameToken && p.accept(name, ".") {
		p.assigned = append(p.assigned, name)
		attribute := p.name()
		assign = func(r *runtime, value Value) {
			if namespace := r.scope.lookUp(name); isOneOf(namespace, "namespace") {
				namespace.(*Dict).Set(attribute, value)
			} else {
				r.fail("cannot set attribute %q on a value of type %s", attribute, typeOf(namespace))
			}
		}
	} else {
		assign = p.names()
	}
	var value expression
	if p.accept("=") {
		value = p.tuple(p.expression)
	} else {
		value = p.filteredBlock("endset", p.filters)
	}
	return func(r *runtime) flow {
		assign(r, value(r))
		return onward
	}
}

func (p *parser) macroStatement() statement {
	name := p.name()
	p.expect("(")
	var parameters []string
	defaults := map[string]expression{}
	p.commaSeparated(")", func() {
		parameter := p.name()
		parameters, defaults[parameter] = append(parameters, parameter), constant(nil)
		if p.accept("=") {
			defaults[parameter] = p.expression()
		}
	})
	firstRead := len(p.read)
	body := p.block("endmacro")
	for _, special := range []string{"varargs", "kwargs", "caller"} {
		if slices.Contains(p.read[firstRead:], special) && !slices.Contains(parameters, special) {
			p.fail("unsupported use of %s in macro %q", special, name)
		}
	}

	return func(r *runtime) flow {
		home := r.scope
		home.variables[name] = named(name, func(given arguments) Value {
			defer r.enter(home)()
			bound := r.bind(given, parameters)
			for _, parameter := range parameters {
				r.scope.variables[parameter] = bound.Data[parameter]
			}
			for _, parameter := range parameters {
				if !bound.Has(parameter) {
					r.scope.variables[parameter] = defaults[parameter](r)
				}
			}
			return body(r)
		})
		return onward
	}
}
