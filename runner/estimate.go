package runner

import (
	"fmt"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// now is the clock of estimates and of the time limit.
var now = time.Now

// tokensPerRequest is how much padding is taken to cost as much as one request. It fits a server on a CPU, with a prefix cache.
const tokensPerRequest = 300

// workload is what a case is expected to take, counted in requests to the target and the reference.
type workload struct {
	expected, done float64
	// padding is the part of expected that the first request brings.
	padding float64
	// longest, unless it is 0, is the time after which a soak ends.
	longest time.Duration
	begun   time.Time
	ended   bool
}

func (c *caseRun) workload() *workload {
	scenario, budget := c.scenario.Within(c.target.Window()), c.rules.Budget
	requests, tokens := scenario.Size()
	w := &workload{padding: float64(tokens) / tokensPerRequest}
	switch traffic := scenario.Traffic(); {
	case c.history() == nil && c.verdict() != oracles.Error:
		return &workload{ended: true}
	case scenario.Soak:
		if w.longest, requests = budget.Duration, traffic; budget.Requests > 0 && (traffic == 0 || budget.Requests < traffic) {
			requests = budget.Requests
		}
		if requests == 0 && w.longest == 0 {
			w.longest = defaultSoak
		}
		return &workload{expected: float64(requests), longest: w.longest}
	case c.rules.MaxPromptTokens > 0 && tokens > c.rules.MaxPromptTokens:
		return &workload{}
	case scenario.NeedsReference && c.rules.Record:
		requests = 2 * max(requests, min(requests*scenario.Rounds, recordedPrompts))
	case scenario.NeedsReference && c.target.reference.Describe() == nil:
		return &workload{}
	case scenario.NeedsReference:
		requests = 2 * max(requests, min(requests*scenario.Rounds, repliesAtOnce))
	}
	w.expected = float64(requests) + w.padding
	return w
}

// estimate tells how long a target's cases will take, from the pace of its work so far. That is wall time over work
// done, and so holds for cases that overlap too.
type estimate struct {
	started   time.Time
	workloads map[string]*workload
	done      float64
}

func newEstimate(runs []*caseRun) *estimate {
	e := &estimate{started: now(), workloads: map[string]*workload{}}
	for _, c := range runs {
		e.workloads[c.scenario.Name] = c.workload()
	}
	return e
}

func (e *estimate) observe(event history.Event) {
	w := e.workloads[event.Case]
	if w.ended = w.ended || event.End != nil; event.Exchange == nil && event.Replay == nil && event.ReferenceReply == nil && event.Again == nil {
		return
	}
	work := 1.0
	if w.begun.IsZero() {
		w.begun, work = now(), work+w.padding
	}
	w.done, e.done = w.done+work, e.done+work
}

// timeFor is 0 until some work has been done.
func (e *estimate) timeFor(work float64) time.Duration {
	const longest = 1000 * time.Hour // well within a Duration, even when added up
	if e.done == 0 {
		return 0
	}
	return time.Duration(min(float64(now().Sub(e.started))*work/e.done, float64(longest)))
}

// timeLeftIn is what a case has yet to take.
func (e *estimate) timeLeftIn(w workload) time.Duration {
	left, longest := e.timeFor(max(w.expected-w.done, 0)), w.longest
	if !w.begun.IsZero() {
		longest -= now().Sub(w.begun)
	}
	switch {
	case w.ended:
		return 0
	case w.longest > 0 && (w.expected == 0 || longest < left):
		return max(longest, 0)
	}
	return left
}

// timeLeft takes later targets to be as quick as this one.
func (e *estimate) timeLeft(laterTargets int) (left time.Duration) {
	for _, w := range e.workloads {
		left += e.timeLeftIn(*w) + time.Duration(laterTargets)*e.timeLeftIn(workload{expected: w.expected, longest: w.longest})
	}
	return left
}

// roughly claims no more precision than an estimate has.
func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", d.Round(5*time.Second).Seconds())
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}

// withTimeLeft is a Progress whose statuses end with the time that is left.
type withTimeLeft struct {
	Progress
	agenda *agenda
}

func (p withTimeLeft) Status(text string) { p.Progress.Status(text + p.agenda.timeLeftWords()) }
