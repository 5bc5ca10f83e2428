package server

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/reference-engine/internal/detokenize"
	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// echo is a prompt as the start of its own reply. Its control tokens are shown, as they were sent.
type echo struct {
	generate.Step
	characters int
}

// newEcho takes the prompt's tokens, and its text unless it was given as ids.
func newEcho(v vocabulary, text *string, prompt []int32) *echo {
	added := 0 // leading tokens that the text does not spell, such as BOS
	if text != nil {
		spelled, _ := v.Encode(*text, tokenizer.EncodeOptions{}) // It has been encoded before.
		for added+len(spelled) < len(prompt) && !slices.Equal(prompt[added:added+len(spelled)], spelled) {
			added++
		}
	}
	e := &echo{}
	var decoder detokenize.Decoder
	var decoded strings.Builder
	for i, id := range prompt {
		e.Tokens = append(e.Tokens, generate.Token{ID: id, Offset: e.characters})
		if i >= added {
			piece := decoder.Add(v.Bytes(id))
			if i == added && text != nil && !strings.HasPrefix(*text, piece) {
				piece = strings.TrimPrefix(piece, " ") // The tokenizer put it there.
			}
			decoded.WriteString(piece)
			e.characters += utf8.RuneCountInString(piece)
		}
	}
	e.Content = decoded.String()
	if text != nil {
		// The tokenizer may have normalized it.
		e.Content, e.characters = *text, utf8.RuneCountInString(*text)
	}
	return e
}

// step returns the prompt as a stretch of the reply, scored if the request wants logprobs.
func (e *echo) step(ctx context.Context, turn *scheduler.Turn, request generate.Request) (generate.Step, error) {
	if !request.Logprobs {
		return e.Step, nil
	}
	scored, err := score.Run(ctx, turn, score.Request{Prompt: request.Prompt[:1], Tokens: request.Prompt[1:], Top: request.Top, Mode: request.Mode})
	for i := range scored {
		e.Tokens[i+1].Logprobs = &scored[i]
	}
	return e.Step, err
}
