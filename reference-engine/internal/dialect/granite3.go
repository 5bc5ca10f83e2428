package dialect

import "regexp"

const graniteOpen = "<|tool_call|>"

// Granite3 is <|tool_call|>[{"name": ..., "arguments": {...}}, ...], which its template asks for and never writes.
// Granite 4 writes Hermes.
var Granite3 = &Dialect{
	Name:        "Granite 3",
	Think:       thinkTags,
	Response:    Block{"<response>", "</response>"},
	Openings:    []string{graniteOpen},
	Tags:        []string{graniteOpen},
	Instruction: regexp.MustCompile(regexp.QuoteMeta(graniteOpen) + ` followed by a JSON list`),
	Read:        func(s *Scanner) []Call { return s.jsonCalls(graniteOpen) },
	Grammar:     jsonCallsRule(graniteOpen),
}
