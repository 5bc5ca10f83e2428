package engineapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
)

// mostBytesAtOnce keeps a list of requests, which is then of about a million tokens, within what the engine takes.
const mostBytesAtOnce = 8 << 20

// ErrGathered is how Replay fails during Together, when it needs scores that the next sweep will bring.
var ErrGathered = errors.New("the scores are yet to come")

// gathered has the engine's answer to each request to score, which is nil for those in wanted.
type gathered struct {
	answers map[string]json.RawMessage
	wanted  []json.RawMessage
	// prompts has each request as it was first rendered. With a template that prints the time of day, every attempt
	// would otherwise want the scores of a new prompt, for ever.
	prompts map[string]Prompt
}

// Together calls attempt for each index below count. An engine that runs layer by layer reads all its weights for any
// request, so its requests are gathered and sent as one, and the attempts that failed with ErrGathered are made again.
func (e *Engine) Together(ctx context.Context, count int, attempt func(index int) error) error {
	if e.Description.OnlyScores {
		e.gathered = &gathered{answers: map[string]json.RawMessage{}, prompts: map[string]Prompt{}}
		defer func() { e.gathered = nil }()
	}
	for done := make([]bool, count); ; {
		for i := range done {
			if done[i] {
				continue
			}
			err := attempt(i)
			if done[i] = err == nil; !done[i] && !errors.Is(err, ErrGathered) {
				return err
			}
		}
		if e.gathered == nil || len(e.gathered.wanted) == 0 {
			return nil
		}
		if err := e.sweep(ctx); err != nil {
			return err
		}
	}
}

// sweep fetches the scores that are wanted.
func (e *Engine) sweep(ctx context.Context) error {
	for g := e.gathered; len(g.wanted) > 0; {
		count, size := 1, len(g.wanted[0])
		for ; count < len(g.wanted) && size+len(g.wanted[count]) <= mostBytesAtOnce; count++ {
			size += len(g.wanted[count])
		}
		var reply struct {
			Results []json.RawMessage `json:"results"`
		}
		if err := e.call(ctx, "scores", map[string]any{"requests": g.wanted[:count]}, &reply); err != nil {
			return err
		}
		if len(reply.Results) != count {
			return fmt.Errorf("the reference answered %d of %d requests", len(reply.Results), count)
		}
		for i, answer := range reply.Results {
			g.answers[string(g.wanted[i])] = answer
		}
		g.wanted = g.wanted[count:]
	}
	return nil
}

func (e *Engine) score(ctx context.Context, request scoreRequest, scores *scoreReply) error {
	if e.gathered == nil {
		return e.call(ctx, "score", request, scores)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("the reference's score request: %w", err)
	}
	answer, known := e.gathered.answers[string(body)]
	if !known {
		e.gathered.answers[string(body)], e.gathered.wanted = nil, append(e.gathered.wanted, body)
	}
	if answer == nil {
		return ErrGathered
	}
	if status := gjson.GetBytes(answer, "status"); status.Exists() {
		return failureOf(int(status.Int()), answer)
	}
	return json.Unmarshal(answer, scores)
}
