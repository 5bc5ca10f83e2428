package dialect

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

const (
	harmonyStart     = "<|start|>assistant"
	harmonyNext      = "<|end|>" + harmonyStart
	harmonyChannel   = "<|channel|>"
	harmonyRecipient = "to=functions."
	harmonyConstrain = "<|constrain|>"
	harmonyBody      = "<|message|>"
)

// Harmony is gpt-oss's. A turn is a run of messages, each on a channel: analysis is reasoning, and final and
// commentary are content, unless the message has a recipient, which may stand before the channel or after it:
//
//	<|start|>assistant to=functions.name<|channel|>commentary json<|message|>{...}<|call|>
//
// Its template writes the text before a call as analysis, so that comes back as reasoning.
var Harmony = &Dialect{
	Name:        "Harmony",
	Think:       Block{harmonyChannel + "analysis" + harmonyBody, harmonyNext},
	ThinksAgain: true,
	Frames: []string{
		harmonyNext, harmonyStart,
		harmonyChannel + "commentary" + harmonyBody,
		harmonyChannel + "final" + harmonyBody,
		harmonyChannel + "final " + harmonyConstrain + "json" + harmonyBody,
	},
	Starts:   []string{harmonyStart},
	Ends:     []string{"<|call|>", "<|return|>"},
	Openings: []string{harmonyRecipient, harmonyChannel},
	Tags:     []string{harmonyRecipient, harmonyChannel, harmonyConstrain, harmonyBody},
	Read: func(s *Scanner) []Call {
		var name string
		if s.Accept(harmonyRecipient) {
			name = s.name()
		}
		s.Expect(harmonyChannel)
		if s.Require(s.Accept("commentary") || s.Accept("analysis")); name == "" {
			s.Expect(harmonyRecipient)
			name = s.name()
		}
		s.Accept(harmonyConstrain)
		s.Accept("json")
		s.Expect(harmonyBody)
		return []Call{{Name: name, Arguments: s.Object()}}
	},
	// A call ends the turn, so there is never a second.
	Grammar: func(tools []Tool, _ bool) grammar.Rule {
		const channel = harmonyChannel + "commentary"
		space := grammar.Literal(" ")
		format := grammar.Optional(grammar.Sequence{space, grammar.Optional(grammar.Sequence{grammar.Literal(harmonyConstrain), grammar.Optional(space)}), grammar.Literal("json")})
		call := func(beforeName, afterName string) grammar.Rule {
			return grammar.Sequence{grammar.Literal(beforeName), byName(tools, func(arguments *schema.Value) grammar.Rule {
				return grammar.Sequence{exactly(afterName), format, grammar.Literal(harmonyBody), arguments}
			})}
		}
		return grammar.Choice{call(harmonyRecipient, channel), call(channel+" "+harmonyRecipient, "")}
	},
}
