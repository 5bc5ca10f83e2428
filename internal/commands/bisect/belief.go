package bisect

import (
	"math"
	"math/big"
	"slices"
)

// falseAlarm is the chance of a failure on a sound revision. Above zero, it lets later trials outvote a fluke.
const falseAlarm = 0.002

// rates are the shares of trials in which a fault may show. The first, a fault that always does, has half the prior.
var rates = []float64{1 - falseAlarm, 0.95, 0.85, 0.75, 0.65, 0.55, 0.45, 0.35, 0.25, 0.17, 0.1, 0.05}

// belief is the posterior over a culprit and the fault's rate. A culprit is the index of the revision that made
// the change, and 0, the older end, stands for "every revision has the fault".
type belief struct {
	// faulty has, for each revision, the set of the culprits that would give it the fault.
	faulty []*big.Int
	// weights are by culprit and rate, and add up to 1.
	weights    [][]float64
	untestable []int
}

func newBelief(t Timeline) *belief {
	b, every := &belief{}, new(big.Int)
	for i, revision := range t.Revisions {
		ancestors := new(big.Int).SetBit(new(big.Int), i, 1)
		for _, parent := range revision.parents {
			ancestors.Or(ancestors, b.faulty[parent])
		}
		b.faulty = append(b.faulty, ancestors)
		every.SetBit(every, i, 1)
		prior := slices.Repeat([]float64{1}, len(rates))
		prior[0] = float64(len(rates) - 1)
		b.weights = append(b.weights, prior)
	}
	for _, set := range b.faulty {
		if t.SeeksFix {
			set.AndNot(every, set)
		}
		set.SetBit(set, 0, 1)
	}
	b.normalize()
	return b
}

func (b *belief) observe(revision int, failed bool) {
	for culprit, weights := range b.weights {
		for i := range weights {
			chance := falseAlarm
			if b.faulty[revision].Bit(culprit) == 1 {
				chance = rates[i]
			}
			if !failed {
				chance = 1 - chance
			}
			weights[i] *= chance
		}
	}
	b.normalize()
}

func (b *belief) normalize() {
	total := 0.0
	for culprit := range b.weights {
		total += b.mass(culprit)
	}
	for _, weights := range b.weights {
		for i := range weights {
			weights[i] /= total
		}
	}
}

func (b *belief) mass(culprit int) (sum float64) {
	for _, weight := range b.weights[culprit] {
		sum += weight
	}
	return sum
}

// rate is the expected rate of the fault, given its culprit.
func (b *belief) rate(culprit int) (sum float64) {
	for i, weight := range b.weights[culprit] {
		sum += weight * rates[i]
	}
	return sum / b.mass(culprit)
}

// suspects returns the likeliest culprit with those that no testable revision could tell from it, and their joint chance.
func (b *belief) suspects() (culprits []int, chance float64) {
	best := 0
	for culprit := range b.weights {
		if b.mass(culprit) > b.mass(best) {
			best = culprit
		}
	}
	alike := new(big.Int).Not(new(big.Int))
	for revision, set := range b.faulty {
		switch {
		case slices.Contains(b.untestable, revision):
		case set.Bit(best) == 1:
			alike.And(alike, set)
		default:
			alike.AndNot(alike, set)
		}
	}
	for culprit := range b.weights {
		if alike.Bit(culprit) == 1 {
			culprits, chance = append(culprits, culprit), chance+b.mass(culprit)
		}
	}
	return culprits, chance
}

// next returns the revision whose trial tells most about the culprit. It prefers the one that is built already.
func (b *belief) next(built int) (revision int, found bool) {
	const negligible, worthOfABuild = 1e-12, 1.25
	// Each term is what a culprit adds, on a revision that it makes faulty, to the chance of a failure and to its entropy.
	type term struct {
		culprit         int
		chance, entropy float64
	}
	var terms []term
	for culprit := range b.weights {
		if mass := b.mass(culprit); mass > negligible {
			rate := b.rate(culprit)
			terms = append(terms, term{culprit, mass * (rate - falseAlarm), mass * (entropy(rate) - entropy(falseAlarm))})
		}
	}
	most := negligible
	for candidate, set := range b.faulty {
		chance, noise := falseAlarm, entropy(falseAlarm)
		for _, t := range terms {
			if set.Bit(t.culprit) == 1 {
				chance, noise = chance+t.chance, noise+t.entropy
			}
		}
		gain := (entropy(chance) - noise) * b.promise(candidate)
		if candidate == built {
			gain *= worthOfABuild
		}
		if gain > most {
			revision, found, most = candidate, true, gain
		}
	}
	return revision, found
}

// promise discounts a revision near untestable ones, since a broken build tends to stay broken for a while.
func (b *belief) promise(revision int) float64 {
	nearness := 0.0
	for _, other := range b.untestable {
		if other == revision {
			return 0
		}
		nearness += 1 / math.Abs(float64(other-revision))
	}
	return 1 / (1 + nearness/8)
}

func entropy(p float64) float64 { return -p*math.Log(p) - (1-p)*math.Log(1-p) }
