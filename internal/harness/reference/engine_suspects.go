package reference

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// suspect is a departure from the model, and the replay that has it.
type suspect struct {
	history.Suspect
	variation engineapi.Variation
}

func controlFor(declared history.Declared) engineapi.Variation {
	return engineapi.Variation{ControlKV: declared.KVCache, ControlWeights: declared.Quantization}
}

// suspects are what a server may be doing without having declared it, mildest first. A wrong RoPE base comes before
// them, as it moves the logprobs about as far.
func (r *engine) suspects(declared history.Declared) (all []suspect) {
	for _, factor := range []float64{0.1, 10} {
		name := map[bool]string{true: "too low a RoPE base", false: "too high a RoPE base"}[factor < 1]
		all = append(all, suspect{history.Suspect{Name: name}, engineapi.Variation{RopeBase: factor * r.api.RopeBase, NoControl: true}})
	}
	for _, lossy := range []history.Declared{{Quantization: "int8"}, {KVCache: "fp8"}, {Quantization: "fp8"}, {KVCache: "q4_0"}, {Quantization: "int4"}} {
		next := suspect{history.Suspect{Declare: lossy.Flags()[1]}, controlFor(declared)}
		if lossy.KVCache != "" {
			next.Name, next.variation.ControlKV = fmt.Sprintf("a KV cache in %s", lossy.KVCache), lossy.KVCache
		} else {
			next.Name, next.variation.ControlWeights = fmt.Sprintf("weights quantized to %s", lossy.Quantization), lossy.Quantization
		}
		if next.variation.ControlKV != declared.KVCache || next.variation.ControlWeights != declared.Quantization {
			all = append(all, next)
		}
	}
	return all
}

// tryNextSuspect returns a sample's replay with one more suspect.
func (r *engine) tryNextSuspect(ctx context.Context, s *history.Sample, declared history.Declared) (*history.Replay, error) {
	replay, left := *s.Replay, r.suspects(declared)
	left = left[min(len(replay.Suspects), len(left)-1):]
	tried := left[0].Suspect
	// There may be no room for another copy of the weights, which must not cost the run its verdict.
	switch other, err := r.api.Replay(ctx, s, left[0].variation); {
	case errors.Is(err, engineapi.ErrGathered):
		return nil, err
	case err == nil && len(other.Positions) == len(replay.Positions):
		tried.Likeness = oracles.Likeness(replay.Positions, other.Positions)
	}
	replay.Suspects, replay.MoreSuspects = append(slices.Clone(replay.Suspects), tried), len(left) > 1
	return &replay, ctx.Err()
}
