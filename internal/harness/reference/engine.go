package reference

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

// engine is the bundled engine, on the target's weights.
type engine struct {
	none
	api    *engineapi.Engine
	client *client.Client
	// answers makes each of the reference's replies once, however many targets and repeats ask for it.
	answers map[[sha256.Size]byte]history.Response
	// counts spares tokenizing the same padding again for each request.
	counts map[[sha256.Size]byte]int
	// calendar is nil unless the template prints the date. lastClock is that which last fitted a reply, or nil.
	calendar  *engineapi.Calendar
	lastClock *history.Clock
}

// Engine connects to the bundled engine at url. control is int8, bf16, activations, or "" to choose by the weights.
func Engine(ctx context.Context, url, control string) (Reference, error) {
	api, err := engineapi.Connect(ctx, url, control)
	if err != nil {
		return nil, err
	}
	if !api.Chats {
		return nil, runerr.Input(fmt.Errorf("%s has no chat template, so it cannot be the reference for chat requests", api.Description.Path))
	}
	calendar, err := api.Calendar(ctx)
	if err != nil {
		return nil, err
	}
	// A large model on a small CPU is slow, not hung.
	chat, err := client.New(client.Options{URL: url, Timeout: 24 * time.Hour})
	return &engine{api: api, client: chat, calendar: calendar, answers: map[[sha256.Size]byte]history.Response{}, counts: map[[sha256.Size]byte]int{}}, err
}

func (r *engine) Describe() *history.Reference { return &r.api.Description }

func (r *engine) Abilities() Abilities {
	can := Abilities{
		Live: true, OnlyScores: r.api.Description.OnlyScores, HasModel: true, ChatFormat: r.api.ChatFormat, ContextLength: r.api.Description.ContextLength,
		Features: map[history.Feature]bool{history.FeatureStreaming: true},
	}
	if r.api.Puppet != nil {
		can.Puppet = r.api
	}
	return can
}

func (*engine) Covers([]byte) bool { return true }

func (r *engine) Answer(ctx context.Context, request []byte) (history.Response, error) {
	request = history.Essentials(request)
	// A replay cannot follow re-encoded calls or hidden reasoning. How sure the reference is of its own reply stands in.
	request, _ = sjson.SetBytes(request, "logprobs", true) // The paths are valid.
	request, _ = sjson.SetBytes(request, "top_logprobs", 2)
	key := sha256.Sum256(request)
	if _, known := r.answers[key]; !known {
		response := r.client.Chat(ctx, request)
		if response.Failure != nil {
			return history.Response{}, fmt.Errorf("the reference: %w", response.Failure)
		}
		r.answers[key] = endpoint.Recorded(response)
	}
	return r.answers[key], nil
}

func (r *engine) Replay(ctx context.Context, s *history.Sample, declared history.Declared) (*history.Replay, error) {
	if s.Replay != nil {
		return r.tryNextSuspect(ctx, s, declared)
	}
	replay, err := r.replayOnItsDate(ctx, s, controlFor(declared))
	if err == nil {
		replay.MoreSuspects = replay.Problem == ""
	}
	return replay, err
}

func (r *engine) Trim() {
	const mostCounts = 1 << 14
	if clear(r.answers); len(r.counts) > mostCounts {
		clear(r.counts)
	}
}

func (r *engine) Tokenize(ctx context.Context, text string) ([]int32, error) {
	return r.api.Tokenize(ctx, text)
}

func (r *engine) CountPadding(ctx context.Context, text string, _ float64) (int, bool, error) {
	count, err := r.count(ctx, text)
	return count, true, err
}

func (r *engine) CountPrompt(ctx context.Context, request []byte, text string, _ float64) (int, bool, error) {
	prompt, err := r.api.Render(ctx, request)
	if _, refused := errors.AsType[*engineapi.Refusal](err); !refused {
		return len(prompt.Tokens), true, err
	}
	count, err := r.count(ctx, text)
	return count, false, err
}

func (r *engine) count(ctx context.Context, text string) (int, error) {
	key := sha256.Sum256([]byte(text))
	if _, known := r.counts[key]; !known {
		tokens, err := r.api.Tokenize(ctx, text)
		if err != nil {
			return 0, err
		}
		r.counts[key] = len(tokens)
	}
	return r.counts[key], nil
}
