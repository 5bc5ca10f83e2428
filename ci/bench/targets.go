package main

import (
	"errors"
	"fmt"
)

// errMissed means that the measurement worked and the engine fell short.
var errMissed = errors.New("the engine missed its target")

const (
	prefillOverPeers = 1.5
	prefillOfPeak    = 0.75
	// A model with largeWeights or more spends less of its time outside its matrix products.
	largePrefillOfPeak, largeWeights = 0.85, 1e9
	// The folders are models with experts or recurrent layers, which do more besides their large matrix products.
	folderPrefillOfPeak = 0.6
	attentionOfPeak     = 0.7
	// How many times as long scoring may take with each control.
	int8Cost, bf16Cost  = 1.4, 2
	firstCommandSeconds = 5
	// weightsAllowance is how many times the weights' size the engine may use, besides its KV cache.
	weightsAllowance = 1.3
)

// ceiling returns the tokens a second that the machine allows. Prefill is bound by arithmetic. Decode is bound by
// reading the weights, or by the two fused multiply-adds that widen a quantized weight and use it.
func (c comparison) ceiling(m model, limits machine) float64 {
	if c.kind != decode {
		return float64(c.tokens) * limits.peak() / m.prefillOperations(c.tokens)
	}
	reading := limits.bandwidth() / float64(m.weightBytes)
	if !m.quantized() {
		return reading
	}
	return min(reading, limits.peak()/(4*(m.layerWeights+m.outputWeights)))
}

// target returns the tokens a second that the engine must reach, or 0 if there is no target. Peers round their
// activations to 8 or 16 bits, and so can go beyond the ceiling.
func (c comparison) target(m model, limits machine) float64 {
	peer, ceiling, share := c.fastestPeer(), c.ceiling(m, limits), prefillOfPeak
	if m.layerWeights >= largeWeights {
		share = largePrefillOfPeak
	}
	switch {
	case c.kind == decode:
		return min(peer, ceiling)
	case c.kind != prefill:
		return 0
	case m.folder:
		return max(peer, folderPrefillOfPeak*ceiling)
	case prefillOverPeers*peer > ceiling:
		return share * ceiling
	}
	return max(prefillOverPeers*peer, share*ceiling)
}

func (s scoring) limit() float64 {
	if s.control == "int8" {
		return int8Cost
	}
	return bf16Cost
}

// judge returns an error for each target that the engine missed.
func (r results) judge(limits machine) error {
	var misses []error
	for _, c := range r.comparisons {
		if ours, target := median(c.rates[engine]), c.target(r.model, limits); ours < target {
			misses = append(misses, fmt.Errorf("%w: %s: %s runs at %.1f tokens a second, not %.1f", errMissed, r.model.title(), c, ours, target))
		}
	}
	if s := r.scoring; s.tokens > 0 && s.cost() > s.limit() {
		misses = append(misses, fmt.Errorf("%w: %s: the %s control makes scoring take %.2f times as long, not %.1f", errMissed, r.model.title(), s.control, s.cost(), s.limit()))
	}
	if over := float64(r.memory.peak) - r.memory.limit(); over > 0 {
		misses = append(misses, fmt.Errorf("%w: %s: peak memory is %.1f MB over the limit", errMissed, r.model.title(), over/megabyte))
	}
	return errors.Join(misses...)
}

func (m machine) judge() error {
	if m.attentionShare() < attentionOfPeak {
		return fmt.Errorf("%w: attention runs at %.1f%% of the peak, not %.0f%%", errMissed, 100*m.attentionShare(), 100*attentionOfPeak)
	}
	return nil
}
