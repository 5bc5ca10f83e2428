package explain

import (
	"cmp"
	"context"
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
	// proven is the last hypothesis to be confirmed. A server mostly has one fault, so it is tried first.
	proven *hypothesis
}

// hypothesis is one way in which a server may depart from the model. The zero value is none.
type hypothesis struct {
	// name follows "the replies match the reference".
	name      string
	stage     Stage
	variation engineapi.Variation
	// prompt, if set, makes the prompt that the server would have had, or nil if that would be no different.
	prompt func(ctx context.Context, s *history.Sample, own engineapi.Prompt) ([]int32, error)
}

// replayAll leaves out the samples that cannot be replayed.
func (l *lab) replayAll(ctx context.Context, samples []*history.Sample, h hypothesis) ([]replayedSample, error) {
	var copies []*history.Sample
	for _, s := range samples {
		if !s.Reply.Answered || s.Asked.Steered {
			continue
		}
		v := h.variation
		v.ControlKV, v.ControlWeights = cmp.Or(v.ControlKV, v.KV, l.declared.KVCache), l.declared.Quantization
		if s.Replay != nil { // Each hypothesis starts from the prompt of the server's date.
			s = new(*s)
			s.Request = engineapi.WithClock(s.Request, s.Replay.Clock)
		}
		if h.prompt != nil {
			own, err := l.Render(ctx, s.Request)
			if err == nil {
				v.Prompt, err = h.prompt(ctx, s, own)
			}
			if isRefusal(err) || err == nil && (len(v.Prompt) == 0 || slices.Equal(v.Prompt, own.Tokens)) {
				continue
			}
			if err != nil {
				return nil, err
			}
		}
		replay, err := l.Replay(ctx, s, v)
		if err != nil {
			return nil, err
		}
		if len(replay.Positions) > 0 {
			copies = append(copies, withReplay(s, replay))
		}
	}
	return l.measure(copies), nil
}

func withReplay(s *history.Sample, replay *history.Replay) *history.Sample {
	twin := *s
	twin.Replay = replay
	return &twin
}

func (l *lab) measure(samples []*history.Sample) (measured []replayedSample) {
	for i, fit := range oracles.MeasureFits(&history.Case{Reference: &l.Description, Samples: samples}) {
		measured = append(measured, replayedSample{samples[i], fit})
	}
	return measured
}

func (l *lab) isEnd(id int32) bool {
	return slices.ContainsFunc(l.Description.StopTokens, func(t history.Token) bool { return t.ID == id })
}

func (l *lab) passesEnd(r replayedSample) bool {
	positions := r.Replay.Positions
	return slices.ContainsFunc(positions[:len(positions)-1], func(p history.Position) bool { return l.isEnd(p.Emitted.ID) })
}

func samplesOf(replayed []replayedSample) (samples []*history.Sample) {
	for _, r := range replayed {
		samples = append(samples, r.Sample)
	}
	return samples
}

func meanDistance(replayed []replayedSample) (mean float64) {
	for _, r := range replayed {
		mean += r.Distance / float64(len(replayed))
	}
	return mean
}

func allWithinNoise(replayed []replayedSample) bool {
	return len(replayed) > 0 && !slices.ContainsFunc(replayed, func(r replayedSample) bool { return !r.WithinNoise() })
}
