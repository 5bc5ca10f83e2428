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

const longCall = 1 << 10

// Parser reads one reply.
type Parser struct {
	options Options
	// state takes what it can from held. It returns true if it is worth calling again before more text arrives.
	state func() bool
	held  string // text that is not yet understood
	ended bool   // no more text will come
	out   Delta

	frames []string // the markup that is dropped from the answer
	marks  []string // all that can begin markup there: the frames, any tag of a further think block, and the openings of calls

	characters int // received so far
	thoughtEnd int
	ids        []string // of each call
	inCall     bool
	inSection  bool

	hasReasoning, hasContent bool
	gap                      string // whitespace that is content unless it turns out to set off a call
	gapHasCall               bool
}

// New returns a parser at the start of a reply.
func New(options Options) *Parser {
	p := &Parser{options: options}
	if options.Dialect != nil {
		p.frames = options.Dialect.Frames
	}
	switch {
	case !options.Reasoning:
		p.state = p.answer
	case options.Thought() == Thinking:
		p.beginThought("")
	case strings.HasSuffix(options.turn(), options.Dialect.Think.Close):
		p.state = p.afterNewlines(p.beforeThought)
	default:
		p.state = p.beforeThought
	}
	return p
}

// Add takes more of the reply, in whole characters, and returns what has become certain.
func (p *Parser) Add(text string) Delta {
	p.held += text
	p.characters += utf8.RuneCountInString(text)
	// An open call is read from its start each time, so a long one waits for a character with which it could end.
	if len(p.held) > longCall && p.inCall && !p.ended && !strings.ContainsAny(text, ">}]") {
		return Delta{}
	}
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
func (p *Parser) Done() bool { return p.options.SingleCall && p.Calls() > 0 }

// Calls returns how many calls have been released.
func (p *Parser) Calls() int { return len(p.ids) }

// ThoughtEnd returns how many characters of the reply the think block takes, with its tags. That is 0 if there is no
// block, and math.MaxInt if it has not been closed.
func (p *Parser) ThoughtEnd() int { return p.thoughtEnd }

func (p *Parser) scanner() *dialect.Scanner {
	return &dialect.Scanner{Text: p.held, Ended: p.ended, AfterCall: p.Calls() > 0, Schemas: p.options.Schemas}
}

func (p *Parser) beforeThought() bool {
	s, d := p.scanner(), p.options.Dialect
	switch {
	case s.Accept(d.Think.Open):
		p.beginThought(s.Text)
	case d.SkipsThought && s.Accept(d.Think.Close):
		p.beginThought(d.Think.Close + s.Text)
	case s.Found == dialect.Undecided:
		return false
	case isCutTag(p.held, d.Think.Open):
		p.held, p.state = "", p.answer
	default:
		p.state = p.answer
	}
	return true
}

func (p *Parser) beginThought(rest string) {
	p.held, p.state, p.thoughtEnd = rest, p.thought, math.MaxInt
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
		p.held, p.state, p.thoughtEnd = rest, p.afterNewlines(p.afterThought), p.characters-utf8.RuneCountInString(rest)
		return true
	case !p.ended:
		text = strings.TrimRight(text[:partialTag(text, closer)], "\n")
	case isCutTag(text[partialTag(text, closer):], closer):
		text, p.held = text[:partialTag(text, closer)], text[:partialTag(text, closer)]
	}
	p.out.Reasoning += text
	p.held, p.hasReasoning = p.held[len(text):], p.hasReasoning || text != ""
	return false
}

// afterNewlines returns a state that drops the newlines that follow a think block, and goes on to the next.
func (p *Parser) afterNewlines(next func() bool) func() bool {
	return func() bool {
		if p.held = strings.TrimLeft(p.held, "\n"); p.held == "" {
			return false
		}
		p.state = next
		return true
	}
}

func (p *Parser) afterThought() bool {
	s, response := p.scanner(), p.options.Dialect.Response
	if response.Open != "" && s.Accept(response.Open) {
		p.held, p.frames = s.Text, []string{response.Close}
	}
	if s.Found == dialect.Undecided {
		return false
	}
	p.state = p.answer
	return true
}

// isCutTag reports whether text is the beginning of a tag of several tokens, with one whole. A reply that ends so has
// no words there to lose, and would leak a marker.
func isCutTag(text, tag string) bool {
	return strings.HasPrefix(tag, text) && strings.Contains(text, ">")
}

// partialTag returns where the tail of text that could grow into tag begins, or the length of text.
func partialTag(text, tag string) int {
	start := max(0, len(text)-len(tag))
	for !strings.HasPrefix(tag, text[start:]) {
		start++
	}
	return start
}
