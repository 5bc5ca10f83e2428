package diagnosis

import (
	"cmp"
	"math"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
)

// Likeness is how far a departure from the model moves its logprobs as the target's are moved, from -1 to 1, or 0 without
// logprobs. own are the model's positions, and departed the same ones with a control that has the departure.
// Every kind of damage flattens the logprobs, so that part is left out. So is the size, which many faults share.
func Likeness(own, departed []history.Position) float64 {
	flattening := moves(own, own, flat)
	theirs, ours := tamed(without(moves(own, own, grading.ClaimedOf), flattening)), tamed(without(moves(own, departed, grading.ControlOf), flattening))
	return dot(theirs, ours) / cmp.Or(math.Sqrt(dot(theirs, theirs)*dot(ours, ours)), 1)
}

// Fingerprint is by how many standard errors the target's logprobs follow a rounding that both passes of rounded have.
// The least difference tips values to the other side, so servers share only a little of their rounding. Any damage to
// attention is as alike as that, so all that moves with blurred, a pass with flatter attention, is left out as well.
func Fingerprint(own, rounded, blurred []history.Position) float64 {
	flattening := moves(own, own, flat)
	blur := without(moves(own, blurred, grading.ControlOf), flattening)
	rest := func(series []float64) []float64 { return tamed(without(without(series, flattening), blur)) }
	theirs := rest(moves(own, own, grading.ClaimedOf))
	ours := rest(moves(own, rounded, func(c history.Claim) float32 { return (c.Logprob + c.Control) / 2 }))
	// The logprobs of a position move together, so it counts once.
	var products []float64
	for _, position := range own {
		count := len(position.Claims)
		products, theirs, ours = append(products, dot(theirs[:count], ours[:count])), theirs[count:], ours[count:]
	}
	sum := 0.0
	for _, product := range products {
		sum += product
	}
	return sum / cmp.Or(math.Sqrt(dot(products, products)), 1)
}

// onlySharper reports whether flattening or sharpening is all that is wrong with the logprobs.
func onlySharper(strays []*grading.Reply) bool {
	const mostLeft, fewest = 0.05, 32
	var own []history.Position
	for _, at := range grading.Pool(strays).Tokens {
		own = append(own, at.Position)
	}
	theirs := moves(own, own, grading.ClaimedOf)
	whole := dot(theirs, theirs)
	rest := without(theirs, moves(own, own, flat))
	return len(rest) >= fewest && dot(rest, rest) < mostLeft*whole
}

func flat(history.Claim) float32 { return 0 }

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// without takes from a series all that moves with another.
func without(series, other []float64) []float64 {
	share := dot(series, other) / cmp.Or(dot(other, other), 1)
	for i := range series {
		series[i] -= share * other[i]
	}
	return series
}

// tamed keeps a few positions, at which any change tips the model over, from deciding for all.
func tamed(series []float64) []float64 {
	limit := math.Sqrt(dot(series, series) / float64(max(1, len(series))))
	for i := range series {
		series[i] = max(-limit, min(limit, series[i]))
	}
	return series
}

// moves has, for each claim of own, how far a logprob of the same claim in departed is from the model's. It leaves out
// what all of a position's have in common, which only keeps their sum at 1.
func moves(own, departed []history.Position, logprob func(history.Claim) float32) (series []float64) {
	for i, position := range own {
		moved, mean := make([]float64, len(position.Claims)), 0.0
		for j, claim := range position.Claims {
			if i < len(departed) && j < len(departed[i].Claims) {
				moved[j] = float64(logprob(departed[i].Claims[j]) - claim.Logprob)
			}
			mean += moved[j] / float64(len(moved))
		}
		for _, move := range moved {
			series = append(series, move-mean)
		}
	}
	return series
}
