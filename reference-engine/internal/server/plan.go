package server

import (
	"context"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/compress"
	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// API is the route by which a request came.
type API int

// The routes.
const (
	Chat API = iota
	Completions
	Responses
	Messages
	CountTokens // only Plan.Account has an effect
	Embeddings  // only Prompt and Mode have an effect
)

// Plan is how the engine means to answer a completion request.
type Plan struct {
	generate.Request // its Prompt is not yet compressed
	Compression      compress.Settings
	Vocabulary       generate.Vocabulary
	ContextLength    int
	API              API
	Stream           bool
	Chat             []byte    // the body of a chat request, or of its translation; nil on the plain route
	Inherited        [2]int    // from and up to which index its messages are those of previous_response_id
	Batch            [][]int32 // all the prompts of a plain request, each of which has a plan of its own
	Place            int       // of this one among them
	Choices          int       // how many replies to write, one after another
	// Choice turns a copy of the final Request into that of one reply. It gives each its own draws.
	Choice func(index int, request *generate.Request)
	// SpellCall returns what is sent for a call. A stream gives each piece a chunk of its own.
	SpellCall func(parse.Call) []ToolCall
	// Account, if set, has the last word on the usage.
	Account func(*Counts)
	// Send, if set, returns the events that a stream sends in place of one.
	Send func(event string) []string
	// Context ends with the request.
	Context context.Context
	// Render turns the body of a chat request into its prompt.
	Render func(body []byte) ([]int32, error)
}

// Counts is what the usage is made from.
type Counts struct {
	Prompt int
	generate.Result
}

// plan adds the engine's settings to a job, and decides what the model reads.
func (s *server) plan(ctx context.Context, j job) Plan {
	p := Plan{Request: j.Request, Compression: s.Compression, Vocabulary: s.vocabulary, Stream: j.stream, Chat: j.chat, Context: ctx}
	p.Mode, p.Speculation, p.ContextLength = s.Mode, s.Speculation, s.Info.ContextLength
	p.API, p.Inherited, p.Batch, p.Place = j.api, j.inherited, j.batch, j.place
	p.Choices, p.SpellCall = j.choices, callSpeller(j.Format.Dialect, j.stream)
	p.Choice = func(index int, request *generate.Request) { request.Sampling.Choice = index }
	p.Render = func(body []byte) ([]int32, error) {
		_, tokens, err := s.renderBody(ctx, body)
		return tokens, err
	}
	if s.Revise != nil {
		s.Revise(&p)
		p.MaxTokens = min(p.MaxTokens, p.ContextLength-len(p.Prompt))
	}
	if p.Compression.Applies(len(p.Prompt)) {
		p.Prompt = p.Compression.Compress(s.vocabulary, p.Prompt, passages(p.Chat))
	}
	return p
}

// passages returns the texts of a chat request's messages.
func passages(body []byte) []compress.Passage {
	var found []compress.Passage
	for _, message := range gjson.GetBytes(body, "messages").Array() {
		texts := []gjson.Result{message.Get("content")}
		if texts[0].IsArray() {
			texts = texts[0].Get("#.text").Array()
		}
		for _, text := range texts {
			found = append(found, compress.Passage{Text: text.Str, FromUser: message.Get("role").Str == "user"})
		}
	}
	return found
}
