package cpu

import (
	"math"
	"os"
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// logitRoutines scan a positive multiple of kernels.Lanes logits. The zero value leaves all to the portable code.
type logitRoutines struct {
	// largest also returns the sum of each value less itself.
	largest func(values *float32, count int) (largest, zero float32)
	// sumTerms adds up, by lanes, the low termLowBits of the terms of stablemath.SumExp2, and then the rest of them.
	sumTerms func(halves *uint32, values *float32, count int, largest, scale float32)
}

const (
	termLowBits = 20
	// termsPerCall keeps the sums of eight lanes within 32 bits.
	termsPerCall = 8 << (31 - termLowBits)
)

func (portable) logits() logitRoutines { return logitRoutines{} }

// hostLogits serve every back end, whose logits reach the host as plain slices.
var hostLogits = sync.OnceValue(func() logitRoutines {
	set, err := chooseInstructionSet(os.Getenv(instructionSetVariable))
	if err != nil {
		return logitRoutines{}
	}
	return set.routines.logits()
})

// Largest returns the largest of at least one logit, if they are all finite.
func Largest(logits []float32) (largest float32, finite bool) {
	return hostLogits().findLargest(logits)
}

// SumExp2 is stablemath.SumExp2 in vector code.
func SumExp2(logits []float32, largest, scale float32) float64 {
	return hostLogits().sumExp2(logits, largest, scale)
}

// split returns the logits that the routines take, and the rest.
func (r logitRoutines) split(logits []float32) (whole, rest []float32) {
	if r.largest == nil {
		return nil, logits
	}
	count := len(logits) - len(logits)%kernels.Lanes
	return logits[:count], logits[count:]
}

func (r logitRoutines) findLargest(logits []float32) (largest float32, finite bool) {
	largest, zero := logits[0], float32(0)
	whole, rest := r.split(logits)
	if len(whole) > 0 {
		largest, zero = r.largest(&whole[0], len(whole))
	}
	for _, logit := range rest {
		if !(logit >= -math.MaxFloat32 && logit <= math.MaxFloat32) {
			return 0, false
		}
		if logit > largest {
			largest = logit
		}
	}
	return largest, zero == 0
}

func (r logitRoutines) sumExp2(logits []float32, largest, scale float32) float64 {
	whole, rest := r.split(logits)
	sum := stablemath.SumTerms(rest, largest, scale)
	for piece := range slices.Chunk(whole, termsPerCall) {
		var halves [2][kernels.Lanes]uint32
		r.sumTerms(&halves[0][0], &piece[0], len(piece), largest, scale)
		for lane, low := range halves[0] {
			sum += uint64(halves[1][lane])<<termLowBits + uint64(low)
		}
	}
	return stablemath.TotalOfTerms(sum)
}
