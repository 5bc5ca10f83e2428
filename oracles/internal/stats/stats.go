// Package stats holds the statistics that the oracles decide by.
package stats

import (
	"math"
	"slices"
)

// Sequential is Wald's sequential test of a healthy rate of flags against a faulty one.
type Sequential struct {
	HealthyRate, FaultyRate float64
	// FalseAlarm and Miss bound the chances of the two wrong decisions.
	FalseAlarm, Miss float64
}

// OfPrompts is fidelity's test, for one of so many cases that share their chance of a false alarm.
func OfPrompts(cases int) Sequential {
	return Sequential{HealthyRate: 0.05, FaultyRate: 0.3, FalseAlarm: 0.001 / float64(max(1, cases)), Miss: 0.01}
}

// Decision is where a sequential test stands.
type Decision int

// The decisions.
const (
	Undecided Decision = iota
	Healthy
	Faulty
)

// Decide reads flags in order until they settle the test, and returns how many it read.
func (s Sequential) Decide(flags []bool) (Decision, int) {
	evidence := 0.0
	for i, flagged := range flags {
		if flagged {
			evidence += math.Log(s.FaultyRate / s.HealthyRate)
		} else {
			evidence += math.Log((1 - s.FaultyRate) / (1 - s.HealthyRate))
		}
		switch {
		case evidence >= math.Log(1/s.FalseAlarm):
			return Faulty, i + 1
		case evidence <= math.Log(s.Miss):
			return Healthy, i + 1
		}
	}
	return Undecided, len(flags)
}

// FewestToPass is the length of the shortest run of clean samples that ends the test.
func (s Sequential) FewestToPass() int {
	return int(math.Ceil(math.Log(s.Miss) / math.Log((1-s.FaultyRate)/(1-s.HealthyRate))))
}

// Tally counts bad outcomes among trials.
type Tally struct{ Bad, Total int }

// Add counts one trial.
func (t *Tally) Add(bad bool) {
	t.Total++
	if bad {
		t.Bad++
	}
}

// Fisher is the one-sided p-value of Fisher's exact test: the chance that so many of the bad
// outcomes would fall in cell if cell and control had the same rate.
func Fisher(cell, control Tally) float64 {
	bad, total := cell.Bad+control.Bad, cell.Total+control.Total
	p := 0.0
	for k := cell.Bad; k <= min(bad, cell.Total); k++ {
		p += math.Exp(logChoose(bad, k) + logChoose(total-bad, cell.Total-k) - logChoose(total, cell.Total))
	}
	return min(p, 1)
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// PoissonBound returns the least count that a Poisson variable with this mean exceeds with at most this chance.
func PoissonBound(mean, chance float64) int {
	count, logTerm := 0, -mean
	for beyond := -math.Expm1(-mean); beyond > chance; beyond -= math.Exp(logTerm) {
		count++
		logTerm += math.Log(mean / float64(count))
	}
	return count
}

// Median returns the middle value, or 0 for no values.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Deviation returns the sample standard deviation, or 0 for fewer than two values.
func Deviation(values []float64) float64 {
	if len(values) < 2 {
		return 0
	}
	mean, squares := 0.0, 0.0
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		squares += (value - mean) * (value - mean)
	}
	return math.Sqrt(squares / float64(len(values)-1))
}

// Interval returns Wilson's 95% interval for the rate of bad outcomes.
func (t Tally) Interval() (low, high float64) {
	const z = 1.959964
	if t.Total == 0 {
		return 0, 1
	}
	bad, total := float64(t.Bad), float64(t.Total)
	centre := (bad + z*z/2) / (total + z*z)
	half := z * math.Sqrt(bad*(total-bad)/total+z*z/4) / (total + z*z)
	return max(0, centre-half), min(1, centre+half)
}

// AnytimeInterval returns a 99% interval for the rate of bad outcomes that holds however often it is looked at
// along the way: the rates that a uniform mixture over all rates does not beat a hundredfold (Robbins).
func (t Tally) AnytimeInterval() (low, high float64) {
	const odds, halvings = 100, 40
	if t.Total == 0 {
		return 0, 1
	}
	bad, total := float64(t.Bad), float64(t.Total)
	least := -math.Log(odds*(total+1)) - logChoose(t.Total, t.Bad)
	edge := func(outside float64) float64 {
		inside := bad / total
		for i := 0; i < halvings && inside != outside; i++ {
			if rate := (inside + outside) / 2; bad*math.Log(rate)+(total-bad)*math.Log1p(-rate) > least {
				inside = rate
			} else {
				outside = rate
			}
		}
		return outside
	}
	return edge(0), edge(1)
}
