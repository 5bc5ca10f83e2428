package sample

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
)

// Summarize answers a question about logits that are on the host.
func Summarize(logits []float32, q kernels.Question) kernels.Summary {
	largest, finite := cpu.Largest(logits)
	if !finite {
		id := slices.IndexFunc(logits, func(logit float32) bool { return !(logit >= -math.MaxFloat32 && logit <= math.MaxFloat32) })
		return kernels.Summary{NonFinite: &kernels.Logit{ID: int32(id), Value: logits[id]}}
	}
	s := kernels.Summary{Largest: largest}
	for _, id := range q.IDs {
		s.Asked = append(s.Asked, kernels.Logit{ID: id, Value: logits[id]})
	}
	for _, id := range Best(logits, q.Top) {
		s.Top = append(s.Top, kernels.Logit{ID: id, Value: logits[id]})
	}
	s.Sum = cpu.SumExp2(logits, s.Largest, math.Log2E)
	if q.Scale == 0 {
		return s
	}
	s.ScaledSum = s.Sum
	if q.Scale != math.Log2E {
		s.ScaledSum = cpu.SumExp2(logits, s.Largest, q.Scale)
	}
	s.TailSum = s.ScaledSum
	if given := s.Asked[0].Value; given < s.Largest {
		s.TailSum = cpu.SumExp2(logits, given, q.Scale)
	}
	return s
}
