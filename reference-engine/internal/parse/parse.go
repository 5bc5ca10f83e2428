// Package parse divides the text of a chat reply into reasoning, content and tool calls, as it is written.
//
// What a Parser releases, once joined, does not depend on how the text was divided. It drops only the markup that it
// has understood and the whitespace that sets that markup off. Everything else, a broken call included, comes out.
package parse

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
)

// Call is a finished tool call.
type Call = dialect.Call

// Format is the markup that a model writes. The zero value has none, so all text is content.
type Format struct {
	Dialect   *dialect.Dialect
	Calls     bool // the answer may have calls
	Reasoning bool // a reply may open with a think block
}

// Tags returns the markup that a parser must be shown, even if the vocabulary makes control tokens of it.
func (f Format) Tags() []string {
	var tags []string
	if f.Reasoning {
		tags = append(tags, f.Dialect.Think.Open, f.Dialect.Think.Close)
	}
	if f.Calls {
		tags = append(tags, f.Dialect.Tags...)
	}
	return tags
}

// Options describe one reply.
type Options struct {
	Format
	Opening    string            // the part of the assistant's turn that is in the prompt, where a think block may have begun
	SingleCall bool              // the reply ends with its first call
	Schemas    map[string]string // of each tool's parameters
}

// Thought says where a reply begins, as to its think block.
type Thought int

// The values of Thought.
const (
	NoThought Thought = iota // the model has no block, or the prompt has closed it
	MayThink
	Thinking // the prompt has opened it
)

// Thought returns where the reply begins.
func (o Options) Thought() Thought {
	if !o.Reasoning {
		return NoThought
	}
	switch opened, closed := strings.LastIndex(o.Opening, o.Dialect.Think.Open), strings.LastIndex(o.Opening, o.Dialect.Think.Close); {
	case closed > opened:
		return NoThought
	case opened > closed:
		return Thinking
	}
	return MayThink
}

// Delta is a stretch of a parsed reply.
type Delta struct {
	Reasoning string
	Content   string
	Calls     []Call
}

// Append adds the stretch that follows.
func (d *Delta) Append(next Delta) {
	d.Reasoning += next.Reasoning
	d.Content += next.Content
	d.Calls = append(d.Calls, next.Calls...)
}

// Parser reads one reply.
type Parser struct {
	options Options
	// state takes what it can from held. It returns true if it is worth calling again before more text arrives.
	state func() bool
	held  string // text that is not yet understood
	ended bool   // no more text will come
	out   Delta

	characters int // received so far
	thoughtEnd int
	calls      int

	hasReasoning, hasContent bool
	gap                      string // whitespace that is content unless it turns out to set off a call
	gapHasCall               bool
}

// New returns a parser at the start of a reply.
func New(options Options) *Parser {
	p := &Parser{options: options}
	switch {
	case !options.Reasoning:
		p.state = p.answer
	case options.Thought() == Thinking:
		p.state, p.thoughtEnd = p.thought, math.MaxInt
	default:
		p.state = p.beforeThought
	}
	return p
}

// Add takes more of the reply, in whole characters, and returns what has become certain.
func (p *Parser) Add(text string) Delta {
	p.held += text
	p.characters += utf8.RuneCountInString(text)
	for more := true; more && !p.Done(); {
		more = p.state()
	}
	out := p.out
	p.out = Delta{}
	return out
}

// End returns what was held back. A call that is unfinished comes out as content.
func (p *Parser) End() Delta {
	p.ended = true
	out := p.Add("")
	if !p.gapHasCall {
		out.Content += p.gap
	}
	p.gap = ""
	return out
}

// Done reports whether the reply has made the single call that it may. Any further text is ignored.
func (p *Parser) Done() bool { return p.options.SingleCall && p.calls > 0 }

// Calls returns how many calls have been released.
func (p *Parser) Calls() int { return p.calls }

// ThoughtEnd returns how many characters of the reply the think block takes, with its tags. That is 0 if there is no
// block, and math.MaxInt if it has not been closed.
func (p *Parser) ThoughtEnd() int { return p.thoughtEnd }

func (p *Parser) scanner() *dialect.Scanner {
	return &dialect.Scanner{Text: p.held, Ended: p.ended, AfterCall: p.calls > 0, Schemas: p.options.Schemas}
}

func (p *Parser) beforeThought() bool {
	s := p.scanner()
	if s.Accept(p.options.Dialect.Think.Open) {
		p.held, p.state, p.thoughtEnd = s.Text, p.thought, math.MaxInt
	} else if s.Found != dialect.Undecided {
		p.state = p.answer
	}
	return s.Found != dialect.Undecided
}

// thought drops the newlines at both ends of the block, which templates put back.
func (p *Parser) thought() bool {
	if !p.hasReasoning {
		p.held = strings.TrimLeft(p.held, "\n")
	}
	closer := p.options.Dialect.Think.Close
	text, rest, closed := strings.Cut(p.held, closer)
	switch {
	case closed:
		p.out.Reasoning += strings.TrimRight(text, "\n")
		p.held, p.state, p.thoughtEnd = rest, p.afterThought, p.characters-utf8.RuneCountInString(rest)
		return true
	case !p.ended:
		text = strings.TrimRight(text[:partialTag(text, closer)], "\n")
	}
	p.out.Reasoning += text
	p.held, p.hasReasoning = p.held[len(text):], p.hasReasoning || text != ""
	return false
}

func (p *Parser) afterThought() bool {
	if p.held = strings.TrimLeft(p.held, "\n"); p.held == "" {
		return false
	}
	p.state = p.answer
	return true
}

// answer is the start of what follows any reasoning.
func (p *Parser) answer() bool {
	d := p.options.Dialect
	if d != nil && d.AnswerHeader != "" {
		s := p.scanner()
		if s.Accept(d.AnswerHeader); s.Found == dialect.Undecided {
			return false
		}
		p.held = s.Text
	}
	switch {
	case p.options.Calls && d.Open != "":
		p.state = p.betweenCalls
	case p.options.Calls:
		p.state = p.call
	default:
		p.state = p.verbatim
	}
	return true
}

func (p *Parser) verbatim() bool {
	p.out.Content += p.held
	p.held = ""
	return false
}

// prose is content in which no call can begin.
func (p *Parser) prose() bool {
	p.release(len(p.held))
	return false
}

func (p *Parser) betweenCalls() bool {
	open := p.options.Dialect.Open
	if start := strings.Index(p.held, open); start >= 0 {
		p.release(start)
		p.state = p.call
		return true
	}
	if p.ended {
		return p.prose()
	}
	p.release(partialTag(p.held, open))
	return false
}

// call is where one may begin.
func (p *Parser) call() bool {
	s, open := p.scanner(), p.options.Dialect.Open
	calls := p.options.Dialect.Read(s)
	switch {
	case s.Found == dialect.Undecided:
		return false
	case s.Found == dialect.Present:
		for i := 0; i < len(calls) && !p.Done(); i++ {
			calls[i].Index = p.calls
			p.out.Calls, p.calls = append(p.out.Calls, calls[i]), p.calls+1
		}
		p.held, p.gapHasCall = s.Text, true
	case open == "":
		p.state = p.prose
	default:
		p.release(len(open)) // A sound call may yet follow.
	}
	if open != "" {
		p.state = p.betweenCalls
	}
	return true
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

// partialTag returns where the tail of text that could grow into tag begins, or the length of text.
func partialTag(text, tag string) int {
	start := max(0, len(text)-len(tag))
	for !strings.HasPrefix(tag, text[start:]) {
		start++
	}
	return start
}
