package explain

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// lab replays one target's replies.
type lab struct {
	*engineapi.Engine
	declared history.Declared
	status   func(text string)
	// favourite is the last hypothesis to account for a failure. A server mostly has one fault, so it is tried first.
	favourite *hypothesis
	// screened counts how often each hypothesis has been screened, by its name.
	screened map[string]int
	// swept is set once the settings have been tried over their whole ranges.
	swept bool
	// tensors is nil until servedTensors has looked.
	tensors *history.Relation
}

// hypothesis is one way in which a server may depart from the model. The zero value is none.
type hypothesis struct {
	// name follows "the replies match the reference".
	name      string
	stage     oracles.Stage
	variation engineapi.Variation
	// prompt, if set, makes the prompt that the server would have had, or nil if that would be no different.
	prompt func(ctx context.Context, s *history.Sample, own engineapi.Prompt) ([]int32, error)
	// sharpness, if set, multiplies the logits.
	sharpness float64
	// setting, if set, has made this hypothesis for one value, and can for another.
	setting *setting
	value   float64
}

func (h hypothesis) rounds() bool     { return h.variation.KV != "" || h.variation.Weights != "" }
func (h hypothesis) isLeftover() bool { return h.stage == oracles.Cache && h.prompt != nil }

// replayedSample is a copy of a sample with a replay of our own, after the tokens of prompt.
type replayedSample struct {
	*history.Sample
	oracles.Fit
	prompt []int32
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*engineapi.Refusal](err)
	return refused
}

// replayAll leaves out the samples that cannot be replayed, and those whose prompt the hypothesis should change and does not.
func (l *lab) replayAll(ctx context.Context, samples []*history.Sample, h hypothesis) ([]replayedSample, error) {
	replayed := make([]replayedSample, len(samples))
	if err := l.Together(ctx, len(samples), func(i int) (err error) {
		replayed[i], err = l.replayOne(ctx, samples[i], h)
		return err
	}); err != nil {
		return nil, err
	}
	return l.measure(slices.DeleteFunc(replayed, func(r replayedSample) bool { return r.Sample == nil })), nil
}

func (l *lab) replayOne(ctx context.Context, s *history.Sample, h hypothesis) (none replayedSample, _ error) {
	if !s.Reply.Answered || s.Asked.Steered {
		return none, nil
	}
	v := h.variation
	v.ControlKV, v.ControlWeights = cmp.Or(v.KV, l.declared.KVCache), cmp.Or(v.Weights, l.declared.Quantization)
	if s.Replay != nil { // Each hypothesis starts from the prompt of the server's date.
		s = new(*s)
		s.Request = engineapi.WithClock(s.Request, s.Replay.Clock)
	}
	own, err := l.Render(ctx, s.Request)
	if v.Prompt = own.Tokens; err == nil && h.prompt != nil {
		v.Prompt, err = h.prompt(ctx, s, own)
	}
	if isRefusal(err) || err == nil && h.prompt != nil && (len(v.Prompt) == 0 || slices.Equal(v.Prompt, own.Tokens)) {
		return none, nil
	}
	if err != nil {
		return none, err
	}
	replay, err := l.Replay(ctx, s, v)
	if err != nil || len(replay.Positions) == 0 {
		return none, err
	}
	return replayedSample{Sample: withReplay(s, sharpened(replay, h.sharpness)), prompt: v.Prompt}, nil
}

func withReplay(s *history.Sample, replay *history.Replay) *history.Sample {
	twin := *s
	twin.Replay = replay
	return &twin
}

func (l *lab) measure(replayed []replayedSample) []replayedSample {
	for i, fit := range oracles.MeasureFits(&history.Case{Reference: &l.Description, Samples: samplesOf(replayed)}) {
		replayed[i].Fit = fit
	}
	return replayed
}

func samplesOf(replayed []replayedSample) (samples []*history.Sample) {
	for _, r := range replayed {
		samples = append(samples, r.Sample)
	}
	return samples
}

func positionsOf(replayed []replayedSample) (positions []history.Position) {
	for _, r := range replayed {
		positions = append(positions, r.Replay.Positions...)
	}
	return positions
}

func mean(replayed []replayedSample, of func(replayedSample) float64) (mean float64) {
	for _, r := range replayed {
		mean += of(r) / float64(len(replayed))
	}
	return mean
}

// meanRank is the mean logarithm of each token's place among the model's choices. Unlike a margin, it does not shrink
// under a hypothesis that only flattens the logits.
func meanRank(replayed []replayedSample) (mean float64) {
	positions := positionsOf(replayed)
	for _, p := range positions {
		ahead := slices.IndexFunc(p.Top, func(t history.Scored) bool { return t.Logprob <= p.Emitted.Logprob })
		if ahead < 0 {
			ahead = 2 * len(p.Top)
		}
		mean += math.Log2(float64(1+ahead)) / float64(len(positions))
	}
	return mean
}

func allWithinNoise(replayed []replayedSample) bool {
	return len(replayed) > 0 && !slices.ContainsFunc(replayed, func(r replayedSample) bool { return !r.WithinNoise() })
}
