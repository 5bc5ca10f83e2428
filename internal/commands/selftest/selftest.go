// Package selftest proves the scenarios on the bundled engine: that they catch each of its faults,
// and that they raise no alarm on its healthy set-ups. It runs them as a user would, over HTTP.
package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Level is how much evidence a run is given.
type Level string

// The levels, richest first.
const (
	WithReference Level = "reference"
	WithLogprobs  Level = "logprobs"
	TextOnly      Level = "text"
)

// Levels lists every level.
func Levels() []Level { return []Level{WithReference, WithLogprobs, TextOnly} }

// Options says what to try.
type Options struct {
	Faults []engine.Fault
	SetUps []SetUp
	Levels []Level
	// Across tries each fault of a core scenario against all of those, and not only its own.
	Across bool
	// Each trial is made with Seeds seeds, counted up from Seed.
	Seed  uint64
	Seeds int
	// Workers is the number of trials that run at once, each on one thread.
	Workers int
	// Device is engine.Options.Device for every engine.
	Device   string
	Progress runner.Progress
}

// Trial is one run of the harness on a faulty or a healthy engine.
type Trial struct {
	// Fault is the zero value on a healthy engine, and SetUp on a faulty one.
	Fault engine.Fault
	SetUp SetUp
	// Scenario is "" for the whole suite.
	Scenario string
	Level    Level
	Seed     uint64

	Verdict oracles.Verdict
	// Decisive is the first result with that verdict.
	Decisive oracles.Result
	// Requests and Tokens, of prompts and replies, are what it took to reach the verdict.
	Requests, Tokens int
	// Dir is the run folder, which is kept only if the verdict is not the one expected.
	Dir string
}

// expected returns the verdict that the trial should have. It is "" for a fault against another's scenario, which is only reported.
func (t Trial) expected() oracles.Verdict {
	switch {
	case t.Fault.Name == "":
		return oracles.Pass
	case t.Scenario != t.Fault.Scenario:
		return ""
	case t.Level == WithReference:
	case slices.Contains([]string{"fidelity", "sampler-distribution", "spec-head"}, t.Scenario):
		return oracles.Skipped
	// Without a reference, wrong state shows only if it happens to change a reply. It must not be passed.
	case slices.Contains([]string{"spec-rollback", "state-forks", "state-slots"}, t.Scenario):
		if t.Verdict == oracles.Fail || t.Verdict == oracles.Inconclusive {
			return t.Verdict
		}
		return oracles.Skipped
	case t.Level == TextOnly && slices.Contains([]string{"usage", "logprobs", "prompt", "way-in"}, t.Scenario):
		return oracles.Skipped
	// No weakness of a model excuses a marker in its text.
	case t.Verdict == oracles.Fail && t.Decisive.Oracle == "no-leak":
	// These look like a weak model, which must be neither passed nor failed.
	case slices.Contains([]string{"kv-quant-broken", "middle-dropped", "lenient-drafts"}, t.Fault.Name):
		return oracles.Inconclusive
	}
	return oracles.Fail
}

// weights names the model of both the engine under test and the reference.
func (t Trial) weights() string {
	switch {
	case t.Fault.Puppet:
		return puppet.Name
	case t.Fault.Hybrid:
		return canary.HybridName
	}
	return cmp.Or(t.SetUp.options.Weights, canary.Name)
}

// AsExpected is false for a miss and for a false alarm.
func (t Trial) AsExpected() bool { return t.expected() == "" || t.expected() == t.Verdict }

// outcome words the verdict, since the failure of a faulty engine is what is hoped for.
func (t Trial) outcome() string {
	if t.Fault.Name != "" && t.Verdict == oracles.Fail {
		return "caught by " + t.Decisive.Oracle
	}
	return string(t.Verdict)
}

func (t Trial) String() string {
	subject := "healthy " + t.SetUp.Name
	if t.Fault.Name != "" {
		subject = t.Fault.Name + " against " + t.Scenario
	}
	return fmt.Sprintf("%s (%s, seed %d)", subject, t.Level, t.Seed)
}

type suites struct{ core, all, soak, puppet []scenarios.Scenario }

// Run makes every trial. After an error it returns those that it has finished.
func Run(ctx context.Context, options Options) ([]Trial, error) {
	var suite suites
	var errs [4]error
	suite.core, errs[0] = scenarios.Load("core", nil, oracles.Checks())
	suite.all, errs[1] = scenarios.Load("all", nil, oracles.Checks())
	suite.soak, errs[2] = scenarios.Load("soak", nil, oracles.Checks())
	suite.puppet, errs[3] = scenarios.LoadForPuppet("all", nil, oracles.Checks())
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "inferdiff-selftest-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(dir) }() // It stays if it holds a run.

	// An engine holds one of Go's processors for as long as it computes, and a short reply ends before Go would take that
	// away. With none to spare, a batch's other requests would lie unread until then, and be served one after another.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 3*options.Workers)))

	jobs := options.plan(suite)
	queue := make(chan []Trial, len(jobs))
	for _, job := range jobs {
		queue <- job
	}
	close(queue)
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(options.Workers, len(jobs)) {
		group.Go(func() error {
			return work(ctx, suite, dir, options.Device, queue, func(t Trial) {
				options.Progress.Println(fmt.Sprintf("[%d/%d] %s: %s", done.Add(1), len(jobs)*len(options.Levels), t, t.outcome()))
			})
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(slices.Concat(jobs...), func(t Trial) bool { return t.Verdict == "" }), err
}

// plan returns the trials, in jobs that differ only by level. A seed's jobs are together, since they share their padding.
func (o Options) plan(suite suites) [][]Trial {
	var jobs [][]Trial
	add := func(t Trial) {
		var job []Trial
		for _, t.Level = range o.Levels {
			job = append(job, t)
		}
		jobs = append(jobs, job)
	}
	for i := range uint64(o.Seeds) {
		for _, setUp := range o.SetUps {
			add(Trial{SetUp: setUp, Seed: o.Seed + i})
		}
		for _, fault := range o.Faults {
			names := []string{fault.Scenario}
			if o.Across && slices.ContainsFunc(suite.core, func(s scenarios.Scenario) bool { return s.Name == fault.Scenario }) {
				names = nil
				for _, scenario := range suite.core {
					names = append(names, scenario.Name)
				}
			}
			for _, name := range names {
				add(Trial{Fault: fault, Scenario: name, Seed: o.Seed + i})
			}
		}
	}
	return jobs
}
