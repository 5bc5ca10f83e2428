package explain

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// setting is a number of the forward pass that a server may misread.
type setting struct {
	// format names a hypothesis by its value.
	format string
	set    func(h *hypothesis, value float64)
	// near are the values to try first.
	near []float64
	// least and most bound the sweep, which follows if none of those will do.
	least, most float64
	// step is the factor by which the search first moves from the best of them.
	step float64
}

func (s *setting) at(value float64) hypothesis {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // It has just been a number.
	h := hypothesis{name: fmt.Sprintf(s.format, strconv.FormatFloat(value, 'f', -1, 64)), stage: oracles.ForwardPass, setting: s, value: value}
	s.set(&h, value)
	return h
}

func (l *lab) settings() []*setting {
	bases := slices.DeleteFunc([]float64{1e4, 5e5, 1e6, l.RopeBase / 10, l.RopeBase * 10}, func(base float64) bool { return base == l.RopeBase })
	return []*setting{
		{"at RoPE base %s", func(h *hypothesis, v float64) { h.variation.RopeBase = v }, slices.Compact(slices.Sorted(slices.Values(bases))), 10, 1e9, 2},
		{"with RoPE positions scaled by %s", func(h *hypothesis, v float64) { h.variation.RopeScale = v }, []float64{0.5, 0.9, 1.25}, 1.0 / 64, 16, 1.25},
		// YaRN does little else to a short prompt.
		{"with its attention scores times %s", func(h *hypothesis, v float64) { h.variation.AttentionScale = v }, []float64{0.8, 1.25}, 1.0 / 32, 32, 1.25},
		{"with what its layers add times %s", func(h *hypothesis, v float64) { h.variation.ResidualScale = v }, []float64{0.8, 1.25}, 1.0 / 16, 16, 1.25},
		{"with its embedding times %s", func(h *hypothesis, v float64) { h.variation.EmbeddingScale = v }, []float64{0.8, 1.25}, 1.0 / 64, 64, 1.25},
		{"with its logits times %s", func(h *hypothesis, v float64) { h.sharpness = v }, []float64{0.7, 1.4}, 1.0 / 16, 16, 1.25},
		{"with an epsilon of %s in its norms", func(h *hypothesis, v float64) { h.variation.NormEpsilon = v }, []float64{1e-6, 1e-4, 1e-2}, 1e-7, 10, 3.16},
	}
}

// modelHypotheses are about the arithmetic. longest is the most tokens that a reply's last position sees.
func (l *lab) modelHypotheses(longest int) (all []hypothesis) {
	for _, s := range l.settings() {
		for _, value := range s.near {
			all = append(all, s.at(value))
		}
	}
	for _, size := range slices.Backward(sizesBelow(longest)) { // The first of equals wins.
		all = append(all, hypothesis{name: fmt.Sprintf("with an attention window of %d tokens", size), stage: oracles.ForwardPass, variation: engineapi.Variation{Window: size}})
	}
	for _, kind := range []string{"q8_0", "fp8", "q4_0"} {
		if kind != l.declared.KVCache {
			all = append(all, hypothesis{name: "with a " + kind + " KV cache", stage: oracles.Cache, variation: engineapi.Variation{KV: kind}})
		}
	}
	for _, kind := range []string{"int8", "fp8", "int4"} {
		if kind != l.declared.Quantization {
			all = append(all, hypothesis{name: "with its weights quantized again, to " + kind, stage: oracles.Weights, variation: engineapi.Variation{Weights: kind}})
		}
	}
	return all
}

// sweep spreads values over the range of each setting, evenly in their logarithms, in rounds that each halve the gaps.
func sweep(settings []*setting) (rounds [][]hypothesis) {
	for _, sixteenths := range [][]float64{{4, 8, 12}, {2, 6, 10, 14}, {1, 3, 5, 7, 9, 11, 13, 15}} {
		var round []hypothesis
		for _, s := range settings {
			for _, sixteenth := range sixteenths {
				round = append(round, s.at(s.least*math.Pow(s.most/s.least, sixteenth/16)))
			}
		}
		rounds = append(rounds, round)
	}
	return rounds
}

// sharpened multiplies a replay's logits by a factor, unless that is 0. The tokens that it lists stand in for all.
func sharpened(replay *history.Replay, factor float64) *history.Replay {
	if factor == 0 {
		return replay
	}
	for i := range replay.Positions {
		p := &replay.Positions[i]
		tokens := []*history.Scored{&p.Emitted}
		var exact, control float64
		for j := range p.Top {
			exact, control = exact+math.Exp(factor*float64(p.Top[j].Logprob)), control+math.Exp(factor*float64(p.Top[j].Control))
			tokens = append(tokens, &p.Top[j])
		}
		for j := range p.Claims {
			tokens = append(tokens, &p.Claims[j].Scored)
		}
		for _, token := range tokens {
			token.Logprob = float32(factor*float64(token.Logprob) - math.Log(exact))
			token.Control = float32(factor*float64(token.Control) - math.Log(control))
		}
	}
	return replay
}
