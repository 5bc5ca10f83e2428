package reference

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/scenarios"
)

// server is another server, which is trusted.
type server struct {
	none
	endpoint    *endpoint.Endpoint
	description *history.Reference
	answers     map[string]history.Response
	// cannotScore is set once its scoring routes have been tried in vain.
	cannotScore bool
}

// Server makes a reference of a running server. model is the name to send, or "".
func Server(ctx context.Context, e *endpoint.Endpoint, model string) (Reference, error) {
	if err := e.Identify(ctx, model); err != nil {
		return nil, fmt.Errorf("the reference: %w", err)
	}
	kind := history.ReferenceServer{Name: strings.TrimSpace(e.Server + " " + e.Version), Logprobs: e.Logprobs, Loaded: modelfiles.Loaded(e.Target, time.Now())}
	return &server{endpoint: e, description: describeServer(e.Name, kind, e.Precision), answers: map[string]history.Response{}}, nil
}

func describeServer(name string, kind history.ReferenceServer, precision history.Precision) *history.Reference {
	return &history.Reference{Path: name, Server: &kind, Precision: precision, StopTokens: []history.Token{compare.EndOfTurn}}
}

func (r *server) Describe() *history.Reference { return r.description }

func (r *server) Abilities() Abilities {
	e := r.endpoint
	return Abilities{Live: true, Features: map[history.Feature]bool{
		history.FeatureStreaming: e.Streaming, history.FeatureLogprobs: e.Logprobs, history.FeatureUsage: e.Usage,
	}}
}

func (*server) Covers([]byte) bool { return true }

func (r *server) send(ctx context.Context, request []byte) (history.Response, error) {
	response := r.endpoint.Client.Chat(ctx, request)
	if response.Failure != nil {
		return history.Response{}, fmt.Errorf("the reference, %s: %w", r.endpoint.Name, response.Failure)
	}
	return endpoint.Recorded(response), nil
}

// requestOf has this server's neutral values in place of the target's.
func (r *server) requestOf(s *history.Sample) []byte {
	if s.Verbatim {
		return s.Request
	}
	request, _ := r.endpoint.Neutralize(s.Request)
	return request
}

func (r *server) AnswerSample(ctx context.Context, s *history.Sample, _ history.Declared) (history.Response, error) {
	if !s.Asked.Stream || s.Reply.Error == nil {
		return r.Answer(ctx, r.requestOf(s))
	}
	// The stream itself may be what the target refused.
	request, _ := sjson.SetBytes(history.Essentials(r.requestOf(s)), "stream", true) // The paths are valid.
	if gjson.GetBytes(s.Request, "logprobs").Bool() {
		request, _ = sjson.SetBytes(request, "logprobs", true)
	}
	return r.send(ctx, r.endpoint.Adapt(scenarios.Request{Body: request, Literal: true}, s.Asked))
}

func (r *server) Answer(ctx context.Context, request []byte) (_ history.Response, err error) {
	key := history.RequestKey(request)
	if _, known := r.answers[key]; !known {
		if r.answers[key], err = r.send(ctx, r.endpoint.WithLogprobs(request)); err != nil {
			delete(r.answers, key)
		}
	}
	return r.answers[key], err
}

func (r *server) Replay(ctx context.Context, s *history.Sample, _ history.Declared) (*history.Replay, error) {
	if !r.endpoint.Logprobs || !s.Asked.Greedy() {
		return compare.Diverge(s, compare.Answer{}), nil
	}
	response, err := r.Answer(ctx, r.requestOf(s))
	if err != nil {
		return nil, err
	}
	theirs := response.Read()
	if !r.cannotScore && compare.CanScore(s, theirs) {
		tokens := slices.Concat(theirs.PromptTokenIDs, s.Reply.TokenIDs)
		scored := r.endpoint.Client.Score(ctx, r.endpoint.Model, tokens, max(r.endpoint.TopLogprobs, 2))
		if scores := wire.ReadRankedScores(scored.Status, scored.Body, len(tokens)); scores == nil {
			r.cannotScore = true
		} else if replay := compare.FromScores(s, theirs, scores[len(theirs.PromptTokenIDs):]); replay != nil {
			return replay, nil
		}
	}
	again, err := r.send(ctx, r.endpoint.WithLogprobs(r.requestOf(s)))
	answer := compare.AnswerOf(theirs)
	answer.NoteRepeat(compare.AnswerOf(again.Read()))
	return compare.Diverge(s, answer), err
}

func (r *server) Trim() { clear(r.answers) }

func (r *server) WhyNoSystem(ctx context.Context) (string, bool) {
	if message := r.endpoint.OfferSystem(ctx); message != "" {
		return fmt.Sprintf("the reference refuses system messages: %.200q", message), true
	}
	return "", true
}

func (r *server) OfferTools(ctx context.Context) (endpoint.ToolsOffer, bool) {
	return r.endpoint.OfferTools(ctx, false), true
}
