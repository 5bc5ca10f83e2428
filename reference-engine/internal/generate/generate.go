// Package generate writes one reply: it runs the model, samples, and decides when to stop.
// It knows nothing of HTTP, and streamed and unstreamed replies both come from its one loop.
package generate

import (
	"cmp"
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// Vocabulary is what generation needs to know about tokens.
type Vocabulary interface {
	Bytes(id int32) []byte
	// Hidden reports whether a token is left out of a reply's text.
	Hidden(id int32) bool
	// StopTokens returns the tokens with which the model ends its turn.
	StopTokens() []int32
	// Index is asked for only by a reply with a constraint.
	Index() *constrain.Index
}

// Request describes a reply.
type Request struct {
	Prompt      []int32 // not empty
	MaxTokens   int     // no more than the context has room for
	Sampling    sample.Settings
	Adjustments sample.Adjustments
	Constraint  constrain.Rules
	Stops       []string
	IgnoreEOS   bool // carry on past stop tokens
	Logprobs    bool
	Top         int               // alternatives to list with each token's logprob
	Format      parse.Format      // the markup to take out of the text
	Schemas     map[string]string // of each tool's parameters
	SingleCall  bool              // stop after the first tool call
	Mode        model.Mode
	Speculation speculate.Settings
	Seams       Seams
}

// Token is one generated token.
type Token struct {
	ID       int32
	Offset   int             // how many characters of the unparsed reply come before it
	Logprobs *score.Position // nil unless requested
}

// Step is a stretch of a reply: new tokens, and the text that is now certain. The text can lag behind the tokens,
// while it ends in half a character, in what may become a stop string or a tag, or in an unfinished call.
type Step struct {
	Tokens []Token
	Reused int // as in Result
	parse.Delta
}

// Finish says why a reply ended, in the words of the OpenAI API.
type Finish string

// The reasons for a reply to end.
const (
	Stop      Finish = "stop"       // a stop token or a stop string
	ToolCalls Finish = "tool_calls" // the same after a call, or Request.SingleCall
	Length    Finish = "length"     // Request.MaxTokens
)

// Result sums up a finished reply.
type Result struct {
	Finish          Finish
	StopString      string // the one that ended it, or ""
	Tokens          int    // all that were generated, the stop token or those of the stop string included
	ReasoningTokens int    // those of the think block, with its tags
	Reused          int    // prompt tokens taken from the prefix cache
	Drafted         int    // tokens that a drafter proposed
	Accepted        int    // those of them that are in the reply
}

// Run generates a reply and passes it to emit token by token. An error from emit ends it.
func Run(ctx context.Context, turn *scheduler.Turn, vocabulary Vocabulary, request Request, emit func(Step) error) (Result, error) {
	if request.MaxTokens == 0 {
		return Result{Finish: Length}, nil
	}
	speculation, end, err := request.Speculation.Begin(ctx, len(request.Prompt))
	if err != nil {
		return Result{}, err
	}
	defer end()
	reply := newReply(vocabulary, request)
	chooser := newChooser(vocabulary, request, reply)
	verifier := speculate.Verifier{Turn: turn, Mode: request.Mode, Prompt: len(request.Prompt), Choose: chooser.choose, Observe: speculation.Observe}
	verify, write := wrap(request.Seams.Verify, verifier.Verify), wrap(request.Seams.Write, reply.add)
	sequence := slices.Clone(request.Prompt)
	var result Result
	var draft speculate.Draft // none at first, so that the first token does not wait for a drafter to read the prompt

	for {
		block, err := verify(ctx, sequence, draft)
		if err := cmp.Or(err, chooser.guide.Err()); err != nil {
			return Result{}, err
		}
		if result.Tokens == 0 {
			result.Reused = block.Reused
		}
		result.Drafted += len(draft.Tokens)

		// Every token goes the same way, whatever its origin, so a reply can end anywhere in a block.
		for _, choice := range block.Choices {
			sequence = append(sequence, choice.ID)
			result.Tokens++
			if choice.Origin == speculate.Accepted {
				result.Accepted++
			}
			step, finish := write(choice, result.Tokens == request.MaxTokens)
			step.Reused = result.Reused
			if err := emit(step); err != nil {
				return Result{}, err
			}
			if finish != "" {
				result.Finish, result.StopString, result.ReasoningTokens = finish, reply.text.matcher.Matched, reply.reasoningTokens()
				return result, nil
			}
		}
		if draft, err = speculation.Draft(ctx, sequence, request.MaxTokens-result.Tokens); err != nil {
			return Result{}, err
		}
	}
}
