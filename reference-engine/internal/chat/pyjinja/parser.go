package pyjinja

import (
	"fmt"
	"strings"
)

// parser turns tokens into a tree of functions. After the first error it sees only the end of the template, so every
// method soon returns.
type parser struct {
	tokens []token
	err    error

	depth    int
	inLoop   bool     // break and continue have a loop to leave
	read     []string // the variables read so far
	assigned []string // the namespaces assigned to so far
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	first := p.peek()
	if first.kind != endOfTemplate {
		p.tokens = p.tokens[1:]
	}
	return first
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("line %d: %s", p.peek().line, fmt.Sprintf(format, args...))
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

func (p *parser) unexpected(wanted string) {
	if p.peek().kind == endOfTemplate {
		p.fail("expected %s, found the end of the template", wanted)
	}
	p.fail("expected %s, found %.40q", wanted, p.peek().text)
}

// sees reports whether the next tokens are these keywords or operators.
func (p *parser) sees(texts ...string) bool {
	for i, text := range texts {
		if token := p.tokens[i]; token.text != text || token.kind != nameToken && token.kind != operatorToken {
			return false
		}
	}
	return true
}

func (p *parser) accept(texts ...string) bool {
	if !p.sees(texts...) {
		return false
	}
	p.tokens = p.tokens[len(texts):]
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(fmt.Sprintf("%q", text))
	}
}

func (p *parser) name() string {
	if p.peek().kind != nameToken {
		p.unexpected("a name")
	}
	return p.next().text
}

func (p *parser) endTag() {
	if p.peek().kind != tagEnd {
		p.unexpected("the end of the tag")
	}
	p.next()
}

// acceptOperator consumes and returns the first of operators that comes next, or returns "".
func (p *parser) acceptOperator(operators ...string) string {
	for _, operator := range operators {
		if p.accept(strings.Fields(operator)...) {
			return operator
		}
	}
	return ""
}

// commaSeparated calls item for each element up to closer, which it consumes.
func (p *parser) commaSeparated(closer string, item func()) {
	for p.err == nil && !p.accept(closer) {
		item()
		if !p.accept(",") {
			p.expect(closer)
			return
		}
	}
}
