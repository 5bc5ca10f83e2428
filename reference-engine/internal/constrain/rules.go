package constrain

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// Calls says how many tool calls a reply has.
type Calls int

// The values of Calls.
const (
	AnyCalls  Calls = iota // as the model likes
	NoCalls                // not even the markup of one
	SomeCalls              // one or more, and nothing else
	OneCall                // and nothing else
)

// Rules say what may follow a reply's reasoning. The zero value allows anything.
type Rules struct {
	JSON  grammar.Rule // the content, unless it is nil. With AnyCalls, calls of Tools may take its place
	Calls Calls
	Tools []dialect.Tool // not empty with SomeCalls and OneCall
}

// reply returns the grammar of a whole reply, which the parser reads in the same way, or nil if anything goes.
func (r Rules) reply(markup parse.Options) grammar.Rule {
	var answer grammar.Rule
	var thought grammar.Text
	d, gap := markup.Dialect, grammar.Space
	switch {
	case r.Calls == OneCall || r.Calls == SomeCalls:
		answer = d.Grammar(r.Tools, r.Calls == SomeCalls)
	case r.JSON != nil && r.Calls == AnyCalls && len(r.Tools) > 0:
		answer = grammar.Choice{r.JSON, d.Grammar(r.Tools, true)}
	case r.JSON != nil:
		answer = r.JSON
	case r.Calls == NoCalls:
		answer, gap, thought.Without = withoutCalls(markup.Format), grammar.Sequence{}, d.Tags
	default:
		return nil
	}
	answer = grammar.Sequence{gap, answer}
	if d != nil && d.Frames != nil {
		var frames grammar.Sequence
		for _, frame := range d.Frames {
			frames = append(frames, grammar.Optional(grammar.Literal(frame)))
		}
		answer = grammar.Sequence{frames, answer, frames}
	}
	if markup.Thought() == parse.NoThought {
		return answer
	}
	if thought.Until = d.Think.Close; markup.Thought() == parse.Thinking {
		return grammar.Sequence{thought, answer}
	}
	reply := grammar.Choice{answer, grammar.Sequence{grammar.Space, grammar.Literal(d.Think.Open), thought, answer}}
	if d.SkipsThought {
		reply = append(reply, grammar.Sequence{grammar.Literal(d.Think.Close), answer})
	}
	return reply
}

// withoutCalls also rules out the tags of a think block, which a model reaches for when it is denied its call.
func withoutCalls(format parse.Format) grammar.Rule {
	if format.Dialect.CallsFirst {
		return grammar.NotOpening(format.Dialect.Openings)
	}
	format.Calls = true
	return grammar.Text{Without: format.Tags()}
}
