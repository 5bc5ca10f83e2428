package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/reference"
	"github.com/inferdiff/inferdiff/runner/internal/client"
)

// referee is the reference as a run uses it: to replay replies, and to give its own.
type referee struct {
	*reference.Engine
	client *client.Client
	// answers makes each of the reference's replies once, however many targets and repeats ask for it.
	answers map[[sha256.Size]byte]history.Response
	// counts spares tokenizing the same padding again for each request.
	counts map[[sha256.Size]byte]int
	// calendar is nil unless the template prints the date. lastClock is that which last fitted a reply, or nil.
	calendar  *reference.Calendar
	lastClock *history.Clock
}

func connectReferee(ctx context.Context, url, control string) (*referee, error) {
	engine, err := reference.Connect(ctx, url, control)
	if err != nil {
		return nil, err
	}
	if !engine.Chats {
		return nil, InputError{fmt.Errorf("%s has no chat template, so it cannot be the reference for chat requests", engine.Description.Path)}
	}
	calendar, err := engine.Calendar(ctx)
	if err != nil {
		return nil, err
	}
	// A large model on a small CPU is slow, not hung.
	chat, err := client.New(client.Options{URL: url, Timeout: 24 * time.Hour})
	return &referee{Engine: engine, client: chat, calendar: calendar, answers: map[[sha256.Size]byte]history.Response{}, counts: map[[sha256.Size]byte]int{}}, err
}

func (r *referee) answer(ctx context.Context, request []byte) (history.Response, error) {
	request = history.Essentials(request)
	// Servers re-encode tool calls, so those cannot be replayed. How sure the reference is of its own stands in.
	if history.ReadRequest(request).Tools != "" {
		request, _ = sjson.SetBytes(request, "logprobs", true) // The paths are valid.
		request, _ = sjson.SetBytes(request, "top_logprobs", 2)
	}
	key := sha256.Sum256(request)
	if _, known := r.answers[key]; !known {
		response := r.client.Chat(ctx, request)
		if response.Failure != nil {
			return history.Response{}, fmt.Errorf("the reference: %w", response.Failure)
		}
		r.answers[key] = recorded(response)
	}
	return r.answers[key], nil
}

func (r *referee) replay(ctx context.Context, s *history.Sample, declared history.Declared) (*history.Replay, error) {
	if s.Replay != nil {
		return r.tryNextSuspect(ctx, s, declared)
	}
	replay, err := r.replayOnItsDate(ctx, s, controlFor(declared))
	if err == nil {
		replay.MoreSuspects = replay.Problem == ""
	}
	return replay, err
}

func (r *referee) trim() {
	const mostCounts = 1 << 14
	if clear(r.answers); len(r.counts) > mostCounts {
		clear(r.counts)
	}
}

func (r *referee) count(ctx context.Context, text string) (int, error) {
	key := sha256.Sum256([]byte(text))
	if _, known := r.counts[key]; !known {
		tokens, err := r.Tokenize(ctx, text)
		if err != nil {
			return 0, err
		}
		r.counts[key] = len(tokens)
	}
	return r.counts[key], nil
}
