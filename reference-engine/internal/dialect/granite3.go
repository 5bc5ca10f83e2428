package dialect

import "regexp"

// Granite 3.1 is asked for the control token, but writes the plain text.
const graniteOpen, granitePlainOpen = "<|tool_call|>", "<tool_call>"

// Granite3 is <|tool_call|>[{"name": ..., "arguments": {...}}, ...], which its template asks for and never writes.
// Granite 4 writes Hermes.
var Granite3 = &Dialect{
	Name:        "Granite 3",
	Think:       thinkTags,
	Response:    Block{"<response>", "</response>"},
	Openings:    []string{graniteOpen, granitePlainOpen},
	Tags:        []string{graniteOpen, granitePlainOpen},
	Instruction: regexp.MustCompile(regexp.QuoteMeta(graniteOpen) + ` followed by a JSON list`),
	Read: func(s *Scanner) []Call {
		if s.Accept(granitePlainOpen) {
			return s.jsonCalls("")
		}
		return s.jsonCalls(graniteOpen)
	},
	Grammar: jsonCallsRule(graniteOpen),
}
