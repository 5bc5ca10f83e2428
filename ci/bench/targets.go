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
	// The folders are models with experts or recurrent layers, which do more besides their large matrix products.
	folderPrefillOfPeak = 0.6
	attentionOfPeak     = 0.6
	// Ollama rounds activations to 8 bits for quantized weights, and the engine may not.
	quantizedDecodeOfOllama = 0.7
	// weightsAllowance is how many times the weights' size the engine may use, besides its KV cache.
	weightsAllowance = 1.3
)

// ceiling returns the tokens a second that the machine allows: prefill is bound by arithmetic, and decode by
// reading the weights.
func (c comparison) ceiling(m model, limits machine) float64 {
	if c.kind == decode {
		return limits.bandwidth() / float64(m.weightBytes)
	}
	return float64(c.tokens) * limits.peak() / m.prefillOperations(c.tokens)
}

// target returns the tokens a second that the engine must reach, or 0 if there is no target.
func (c comparison) target(m model, limits machine) float64 {
	switch weights := m.quantization; {
	case c.kind == prefill && m.folder:
		return max(c.fastestPeer(), folderPrefillOfPeak*c.ceiling(m, limits))
	case c.kind == prefill && (weights == "BF16" || weights == "Q4_K_M"):
		return min(prefillOverPeers*c.fastestPeer(), prefillOfPeak*c.ceiling(m, limits))
	case c.kind == decode && weights == "BF16":
		return median(c.rates[ollama])
	case c.kind == decode && (weights == "Q8_0" || weights == "Q4_K_M"):
		return quantizedDecodeOfOllama * median(c.rates[ollama])
	}
	return 0
}

// judge returns an error for each target that the engine missed.
func (r results) judge(limits machine) error {
	var misses []error
	for _, c := range r.comparisons {
		if ours, target := median(c.rates[engine]), c.target(r.model, limits); ours < target {
			misses = append(misses, fmt.Errorf("%w: %s: %s runs at %.1f tokens a second, not %.1f", errMissed, r.model.title(), c, ours, target))
		}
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
