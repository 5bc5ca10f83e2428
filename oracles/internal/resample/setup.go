package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/oracles/internal/direction"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// setup is the runs of one server on one model.
type setup struct {
	runs, nudges   int
	cases, prompts stats.Tally
	pools          []*pool
}

// pool is the replies on which a setting can be tested.
type pool struct {
	direction.Setting
	view    *view.Case
	replies []*grading.Reply
}

func readSetup(folder string) (*setup, error) {
	runs, _ := filepath.Glob(filepath.Join(folder, "*")) // None is an error below.
	s := &setup{runs: len(runs)}
	for _, run := range runs {
		if _, err := judge.Review(run, s.add); err != nil {
			return nil, err
		}
	}
	if s.prompts.Total == 0 {
		return nil, fmt.Errorf("%s holds no run of fidelity", folder)
	}
	return s, nil
}

func (s *setup) add(c *history.Case, results []oracles.Result) {
	i := slices.IndexFunc(results, func(r oracles.Result) bool { return r.Oracle == "fidelity" && r.Figures != nil })
	if i < 0 {
		return
	}
	s.cases.Add(results[i].Verdict != oracles.Pass)
	s.prompts = sum(s.prompts, stats.Tally{Bad: int(results[i].Figures["flagged"]), Total: int(results[i].Figures["prompts"])})
	v := view.Of(c)
	var replies []*grading.Reply
	for _, sample := range v.Answered {
		if g := v.Replay(sample); g != nil {
			replies, s.nudges = append(replies, g), s.nudges+len(sample.Nudges)
		}
	}
	for _, g := range direction.Usable(v, replies, len(replies)) {
		for _, setting := range direction.Settings(c.Reference) {
			if setting.NeedsNudge() && nudgeOf(g, setting) == nil {
				continue
			}
			if !slices.ContainsFunc(s.pools, func(p *pool) bool { return p.Setting == setting }) {
				s.pools = append(s.pools, &pool{Setting: setting, view: v})
			}
			p := s.pools[slices.IndexFunc(s.pools, func(p *pool) bool { return p.Setting == setting })]
			p.replies = append(p.replies, g)
		}
	}
}

func nudgeOf(g *grading.Reply, setting direction.Setting) *history.Nudge {
	if i := slices.IndexFunc(g.Sample.Nudges, func(n *history.Nudge) bool { return n.Setting == setting.Name }); i >= 0 {
		return g.Sample.Nudges[i]
	}
	return nil
}

// draw takes a case's replies with replacement. Repeats agree with each other, so a small pool overstates the false alarms.
func draw(random *rand.Rand, replies []*grading.Reply) []*grading.Reply {
	drawn := make([]*grading.Reply, direction.Replies)
	for i := range drawn {
		drawn[i] = replies[random.IntN(len(replies))]
	}
	return drawn
}

// largestBias fits each whole pool, and returns the one that leans furthest.
func (s *setup) largestBias() (setting history.Setting, largest direction.Fit) {
	for _, p := range s.pools {
		if fit, _ := direction.Measure(p.view, p.Setting, p.replies); setting == "" || math.Abs(fit.Change/fit.LeastChange()) > math.Abs(largest.Change/largest.LeastChange()) {
			setting, largest = p.Name, fit
		}
	}
	return setting, largest
}
