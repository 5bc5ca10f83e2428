package parse

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
)

// answer is the start of what follows any reasoning.
func (p *Parser) answer() bool {
	d := p.options.Dialect
	p.marks = slices.Clone(p.frames)
	if p.thinksAgain() {
		p.marks = append(p.marks, d.Think.Open)
	}
	switch {
	case p.options.Calls && d.CallsFirst:
		p.state = p.call
	case p.options.Calls:
		p.marks, p.state = append(p.marks, d.Openings...), p.prose
	case len(p.marks) > 0:
		p.state = p.prose
	default:
		p.state = p.verbatim
	}
	return true
}

func (p *Parser) thinksAgain() bool { return p.options.Reasoning && p.options.Dialect.ThinksAgain }

func (p *Parser) verbatim() bool {
	p.out.Content += p.held
	p.held = ""
	return false
}

// prose is content, up to where markup may begin.
func (p *Parser) prose() bool {
	start := 0
	for start < len(p.held) && !slices.ContainsFunc(p.marks, func(mark string) bool { return mayBegin(p.held[start:], mark) }) {
		start++
	}
	if p.release(start); p.held == "" {
		return false
	}
	p.state = p.mark
	return true
}

func mayBegin(text, tag string) bool {
	return strings.HasPrefix(text, tag) || strings.HasPrefix(tag, text)
}

// mark is where markup may begin. Frames come before calls, since a call may begin as a frame does.
func (p *Parser) mark() bool {
	i := slices.IndexFunc(p.marks, func(mark string) bool { return mayBegin(p.held, mark) })
	if i < 0 {
		return p.notMarkup()
	}
	rest, whole := strings.CutPrefix(p.held, p.marks[i])
	isFrame, isThought := i < len(p.frames), i == len(p.frames) && p.thinksAgain()
	switch {
	case !whole && !p.ended:
		return false
	case !whole && (isFrame || isThought) && isCutTag(p.held, p.marks[i]):
		p.held, p.state = "", p.prose
	case !whole:
		return p.notMarkup()
	case isFrame:
		p.held, p.state = rest, p.prose
	case isThought:
		p.beginThought(rest)
	default:
		p.state = p.call
	}
	return true
}

// notMarkup gives up on what seemed to begin here. Sound markup may yet follow.
func (p *Parser) notMarkup() bool {
	p.release(1)
	p.state = p.prose
	return true
}

// call is where one may begin, or where the section that it would be in may end.
func (p *Parser) call() bool {
	s, d := p.scanner(), p.options.Dialect
	if d.Section.Open != "" && !p.inSection {
		s.Expect(d.Section.Open)
	}
	var calls []Call
	closes := p.inSection && s.Accept(d.Section.Close)
	if !closes {
		calls = d.Read(s)
	}
	switch p.inCall = s.Found == dialect.Undecided; {
	case p.inCall:
		return false
	case s.Found == dialect.Present:
		p.report(calls)
		p.held, p.gapHasCall, p.inSection = s.Text, true, d.Section.Open != "" && !closes
		if !p.inSection && !d.CallsFirst {
			p.state = p.prose
		}
	case p.inSection && p.ended && strings.HasPrefix(d.Section.Close, strings.TrimLeft(p.held, dialect.Whitespace)):
		p.held, p.inSection, p.state = "", false, p.prose
	case p.inSection || d.CallsFirst:
		p.inSection, p.state = false, p.prose
	default:
		return p.notMarkup()
	}
	return true
}

// report releases calls. One that repeats an id loses it, since a client could not tell their results apart.
func (p *Parser) report(calls []Call) {
	for i := 0; i < len(calls) && !p.Done(); i++ {
		call := calls[i]
		if call.Index = len(p.ids); slices.Contains(p.ids, call.ID) {
			call.ID = ""
		}
		p.out.Calls, p.ids = append(p.out.Calls, call), append(p.ids, call.ID)
	}
}

// release makes content of the first bytes held. Whitespace beside a call is kept only between two pieces of prose.
func (p *Parser) release(length int) {
	text := p.gap + p.held[:length]
	words := strings.TrimRight(text, dialect.Whitespace)
	p.held, p.gap = p.held[length:], text[len(words):]
	if words == "" {
		return
	}
	if p.gapHasCall && !p.hasContent {
		words = strings.TrimLeft(words, dialect.Whitespace)
	}
	p.out.Content += words
	p.hasContent, p.gapHasCall = true, false
}
