package model

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// LogSumExp returns ln Σ exp(logit/temperature), within 1e-6 and with the same bits on every platform. The temperature
// must be positive. The result is -Inf if there are no logits or all are -Inf, and NaN if any is NaN or +Inf.
func LogSumExp(logits []float32, temperature float64) float64 {
	largest := float32(math.Inf(-1))
	for _, logit := range logits {
		if logit <= largest {
			continue
		}
		if finite := logit <= math.MaxFloat32; !finite {
			return math.NaN()
		}
		largest = logit
	}
	if math.IsInf(float64(largest), -1) {
		return math.Inf(-1)
	}
	return LogTotal(largest, cpu.SumExp2(logits, largest, Scale(temperature)), temperature)
}

// Scale returns the factor that turns logits into powers of two at a temperature.
func Scale(temperature float64) float32 { return float32(min(math.Log2E/temperature, math.MaxFloat32)) }

// LogTotal is LogSumExp, from the largest logit and the sum relative to it.
func LogTotal(largest float32, sum, temperature float64) float64 {
	return float64(float64(largest)/temperature) + stablemath.Log(sum)
}

// LogSoftmax writes the log-probabilities of logits to dst, which may be logits itself.
func LogSoftmax(dst, logits []float32) {
	total := LogSumExp(logits, 1)
	for id, logit := range logits {
		dst[id] = float32(float64(logit) - total)
	}
}
