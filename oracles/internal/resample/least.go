package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/direction"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// leastChanges gives, for each setting, the nearest values below and above its own that fail 19 drawn cases in 20.
func (s *setup) leastChanges(random *rand.Rand) string {
	const draws, power, growth, mostSteps = 200, 0.95, 1.05, 100
	var all []string
	for _, p := range s.pools {
		fit, _ := direction.Measure(p.view, p.Setting, p.replies)
		var values []string
		for _, change := range []float64{-fit.LeastChange(), fit.LeastChange()} {
			value := "none"
			for step := 0; step < mostSteps && value == "none" && (p.Name != history.NormEpsilon || change > -p.Own); step++ {
				changed := make([]*grading.Reply, len(p.replies))
				for i, g := range p.replies {
					changed[i] = withChange(g, p.Setting, change)
				}
				var missed stats.Tally
				for missed.Total < draws && float64(missed.Bad) <= (1-power)*draws {
					missed.Add(!direction.IsWrong(p.view, p.Setting, draw(random, changed)))
				}
				if missed.Reaches(power) {
					value = fmt.Sprintf("%.4g", p.Own*math.Exp(change))
					if p.Name == history.NormEpsilon {
						value = fmt.Sprintf("%.2g", p.After(change))
					}
				}
				change *= growth
			}
			values = append(values, value)
		}
		all = append(all, fmt.Sprintf("%s %s (%d replies)", p.Name, strings.Join(values, " or "), len(p.replies)))
	}
	return strings.Join(all, "; ")
}

// withChange returns a reply as a server with a changed setting would give it, if logprobs moved in proportion.
func withChange(g *grading.Reply, setting direction.Setting, change float64) *grading.Reply {
	changed, nudge := *g, nudgeOf(g, setting)
	changed.Tokens = slices.Clone(g.Tokens[:min(len(g.Tokens), history.NudgedPositions)])
	for i := range changed.Tokens {
		claims := slices.Clone(g.Tokens[i].Claims)
		for j := range claims {
			if setting.NeedsNudge() {
				claims[j].Claimed += (nudge.Logprobs[i][j] - claims[j].Logprob) * float32(change/setting.ChangeTo(nudge.Value))
			} else {
				claims[j].Claimed *= float32(math.Exp(change))
			}
		}
		changed.Tokens[i].Claims = claims
	}
	return &changed
}
