package reference

import (
	"cmp"
	"context"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
)

// recording has replies only to the requests that an earlier run sent.
type recording struct {
	none
	baseline *baseline.Baseline
}

// Baseline makes a reference of an earlier run.
func Baseline(b *baseline.Baseline) Reference { return recording{baseline: b} }

func (r recording) Describe() *history.Reference {
	b := r.baseline
	return describeServer(b.Name, history.ReferenceServer{
		Name: b.Server, Recorded: true, Logprobs: b.Logprobs, DayEnds: b.DayEnds, Dated: b.Dated, EarlierCanary: b.Caveat == history.EitherCanary, Loaded: b.Loaded,
	}, b.Precision)
}

func (r recording) Abilities() Abilities {
	return Abilities{Features: map[history.Feature]bool{history.FeatureLogprobs: r.baseline.Logprobs}}
}

func (r recording) Covers(request []byte) bool {
	_, known := r.baseline.Answers[history.RequestKey(request)]
	return known
}

const notRecorded = "the baseline has no reply to this request"

func (r recording) Answer(_ context.Context, request []byte) (history.Response, error) {
	if answer, known := r.baseline.Answers[history.RequestKey(request)]; known {
		return answer.Response(), nil
	}
	return history.Response{Failure: &history.Failure{Kind: "not recorded", Message: notRecorded}}, nil
}

func (r recording) Replay(_ context.Context, s *history.Sample, _ history.Declared) (*history.Replay, error) {
	if answer, known := r.baseline.Answers[history.RequestKey(s.Request)]; known {
		return compare.Diverge(s, answer), nil
	}
	return &history.Replay{Exchange: s.Number, Problem: notRecorded}, nil
}

func (r recording) AnswerSample(ctx context.Context, s *history.Sample, _ history.Declared) (history.Response, error) {
	return r.Answer(ctx, s.Request)
}

// CountPadding counts as the earlier run did, so that the prompts come out the same.
func (r recording) CountPadding(_ context.Context, text string, tokensPerByte float64) (int, bool, error) {
	b := r.baseline
	return cmp.Or(b.Counts[history.ShortDigest([]byte(text))], estimateTokens(text, cmp.Or(b.TokensPerByte, tokensPerByte))), false, nil
}

func (r recording) WhyNoSystem(context.Context) (string, bool) { return r.baseline.NoSystem, true }
