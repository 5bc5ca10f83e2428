package pass

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// Selection is the rule by which a token's logits choose and weigh its experts.
type Selection struct {
	Used int // experts for each token
	// Sigmoid scores each expert by itself. Otherwise the scores are the softmax of the logits.
	Sigmoid bool
	// Experts come only from the best GroupsUsed of so many equal groups. A group's worth is that of its best two.
	Groups, GroupsUsed int
	Normalized         bool // the chosen scores are divided by their sum
	Scale              float32
}

// Router chooses the experts of one layer. That happens on the host, whatever the back end.
type Router struct {
	Selection
	Projection // gives a logit for each expert
	Layer      int
	// Correction is added to sigmoid scores to choose the experts, but not to weigh them. It may be nil.
	Correction   []float32
	ExpertScales []float32 // may be nil
}

// Route is one token's choice of experts in one layer. A seam may change it, and must not keep it.
type Route struct {
	Layer, Position int
	// Experts are the chosen ones, best first, and the lower number first on a tie. A seam must leave at least one.
	Experts []int
	Weights []float32
	// Gap is by how much the last chosen expert beat the first one left out: in logits under a softmax, and otherwise
	// in corrected scores. GroupGap is the same for groups. Each is +Inf if nothing was left out.
	Gap, GroupGap float32

	router          *Router
	logits          []float32
	merits, worths  []float32 // of each expert and each group
	ranked, leaders []int     // the best experts and groups, each with one more than is used if there is one
	eligible        []int
}

// Flip takes the first expert that was left out in place of the last chosen, as a server may on a near tie.
func (r *Route) Flip() {
	if swapLast(r.ranked, r.router.Used) {
		r.Experts = r.ranked[:r.router.Used]
		r.Weigh()
	}
}

// FlipGroup does the same for groups, and chooses the experts again.
func (r *Route) FlipGroup() {
	if swapLast(r.leaders, r.router.GroupsUsed) {
		r.chooseExperts()
	}
}

func swapLast(ranked []int, used int) bool {
	if len(ranked) <= used {
		return false
	}
	ranked[used-1], ranked[used] = ranked[used], ranked[used-1]
	return true
}

// choose starts the route afresh from a token's logits.
func (r *Route) choose(logits []float32) {
	r.logits, r.merits = logits, append(r.merits[:0], logits...)
	if r.router.Sigmoid {
		for expert, logit := range logits {
			r.merits[expert] = float32(sigmoid(logit))
		}
		for expert, correction := range r.router.Correction {
			r.merits[expert] += correction
		}
	}
	r.chooseGroups()
	r.chooseExperts()
}

func (r *Route) chooseGroups() {
	r.leaders, r.worths = r.leaders[:0], r.worths[:0]
	for group := range slices.Chunk(r.merits, len(r.merits)/r.router.Groups) {
		var room [3]int
		best, worth := room[:0], float32(0)
		for expert := range group {
			best = rank(best, 2, expert, group)
		}
		for _, expert := range best {
			worth += group[expert]
		}
		r.worths = append(r.worths, worth)
		r.leaders = rank(r.leaders, r.router.GroupsUsed+1, len(r.worths)-1, r.worths)
	}
	r.GroupGap = gap(r.leaders, r.router.GroupsUsed, r.worths)
}

func (r *Route) chooseExperts() {
	r.ranked, r.eligible = r.ranked[:0], append(r.eligible[:0], r.leaders[:r.router.GroupsUsed]...)
	slices.Sort(r.eligible)
	size := len(r.merits) / r.router.Groups
	for _, group := range r.eligible {
		for expert := group * size; expert < (group+1)*size; expert++ {
			r.ranked = rank(r.ranked, r.router.Used+1, expert, r.merits)
		}
	}
	r.Experts, r.Gap = r.ranked[:r.router.Used], gap(r.ranked, r.router.Used, r.merits)
	r.Weigh()
}

// rank enters a candidate in a list of the best so many, behind its equals.
func rank(best []int, limit, candidate int, merits []float32) []int {
	place := len(best)
	for place > 0 && merits[candidate] > merits[best[place-1]] {
		place--
	}
	if place == limit {
		return best
	}
	return slices.Insert(best[:min(len(best), limit-1)], place, candidate)
}

func gap(ranked []int, used int, merits []float32) float32 {
	if len(ranked) <= used {
		return float32(math.Inf(1))
	}
	return merits[ranked[used-1]] - merits[ranked[used]]
}

// Weigh sets the Weights that the model gives the Experts.
func (r *Route) Weigh() {
	score, total := sigmoid, 0.0
	if !r.router.Sigmoid {
		largest := float64(slices.Max(r.logits))
		score = func(logit float32) float64 { return stablemath.Exp(float64(logit) - largest) }
	}
	switch {
	case r.router.Normalized:
		for _, expert := range r.Experts {
			total += score(r.logits[expert])
		}
	case !r.router.Sigmoid:
		for _, logit := range r.logits {
			total += score(logit)
		}
	}
	r.Weights = r.Weights[:0]
	for _, expert := range r.Experts {
		weight := float32(score(r.logits[expert])/cmp.Or(total, 1)) * r.router.Scale
		if r.router.ExpertScales != nil {
			weight *= r.router.ExpertScales[expert]
		}
		r.Weights = append(r.Weights, weight)
	}
}

func sigmoid(x float32) float64 { return 1 / (1 + stablemath.Exp(-float64(x))) }
