package runner

import "time"

// Gain is the measure by which the width is found.
var Gain = gain

// TrustCrowds takes every crowd to be as quick as one request, so that no spec depends on a clock. It returns the undoing.
func TrustCrowds() func() {
	gain = func(count int, _, _ time.Duration) float64 { return float64(count) }
	return func() { gain = Gain }
}
