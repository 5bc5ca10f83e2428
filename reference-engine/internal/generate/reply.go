package generate

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// reply takes tokens to text, and text to reasoning, content and calls. It alone decides when a reply is over.
type reply struct {
	text    *replyText
	parser  *parse.Parser
	markup  parse.Options
	offsets []int // of each token so far
}

func newReply(vocabulary Vocabulary, request Request) *reply {
	vocabulary = showingTags{vocabulary, request.Format.Tags()}
	options := parse.Options{Format: request.Format, Opening: lastTurn(vocabulary, request.Prompt), SingleCall: request.SingleCall, Schemas: request.Schemas}
	return &reply{text: newReplyText(vocabulary, request), parser: parse.New(options), markup: options}
}

// add is a Write.
func (r *reply) add(choice speculate.Choice, capped bool) (Step, Finish) {
	token := Token{ID: choice.ID, Offset: r.text.characters, Logprobs: choice.Logprobs}
	r.offsets = append(r.offsets, token.Offset)

	released, stopped := r.text.add(token.ID)
	if capped && !stopped {
		released += r.text.cut()
	}
	step := Step{Tokens: []Token{token}, Delta: r.parser.Add(released)}
	if stopped || capped {
		step.Append(r.parser.End())
	}

	switch {
	case r.parser.Done(), stopped && r.parser.Calls() > 0:
		return step, ToolCalls
	case stopped:
		return step, Stop
	case capped:
		return step, Length
	}
	return step, ""
}

// reasoningTokens counts the tokens that begin before the end of the think block.
func (r *reply) reasoningTokens() int {
	count, _ := slices.BinarySearch(r.offsets, r.parser.ThoughtEnd())
	return count
}

// showingTags lets the parser see its tags in a vocabulary that has them, or parts of them, as control tokens.
type showingTags struct {
	Vocabulary
	tags []string
}

func (v showingTags) Hidden(id int32) bool {
	if !v.Vocabulary.Hidden(id) {
		return false
	}
	text := string(v.Bytes(id))
	return text == "" || !slices.ContainsFunc(v.tags, func(tag string) bool { return strings.Contains(tag, text) })
}

// lastTurn returns the text after a prompt's last control token, which leaves out the tags in what others said.
func lastTurn(vocabulary Vocabulary, prompt []int32) string {
	start := len(prompt)
	for start > 0 && !vocabulary.Hidden(prompt[start-1]) {
		start--
	}
	var text []byte
	for _, id := range prompt[start:] {
		text = append(text, vocabulary.Bytes(id)...)
	}
	return string(text)
}
