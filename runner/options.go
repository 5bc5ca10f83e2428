package runner

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/resume"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Options describes a run.
type Options struct {
	Targets []Target
	// Model is the name sent in requests. If it is "", a target with none of its own is probed for whether it needs one.
	Model string
	Cases []scenarios.Case
	// Shard is the part of Cases to run.
	Shard scenarios.Shard
	Seed  uint64
	// MaxPromptTokens skips cases with longer prompts. 0 is no limit.
	MaxPromptTokens int
	// Budget ends the scenarios that are soaks.
	Budget Budget
	// TimeLimit, unless it is 0, bounds the time of the cases, which the targets share. What does not fit is left out.
	TimeLimit time.Duration
	// StopAt, if set, is given each case's results, and says whether to leave out all that has not ended. See reports.Fails.
	StopAt func(*history.Run, []oracles.Result) bool
	// Timeout limits each request to a target. 0 takes the default.
	Timeout time.Duration
	// Parallel is the most requests to have in flight to a server, as far as that is seen to save time. Under 2, they go one at a time.
	Parallel int
	// Required features turn a check that is skipped for lack of them into a failure.
	Required []history.Feature
	// KnownFailing lists the failures that do not fail the run.
	KnownFailing []scenarios.KnownFailure

	// ReferenceURL is where the bundled engine runs on the targets' weights, or "" for no reference.
	ReferenceURL string
	// ReferenceServer, in place of the engine, is a server to trust. If both it and a target are ours to start, it is
	// recorded as a baseline and stopped before the target starts, unless Together is set.
	ReferenceServer *Target
	Together        bool
	// Baseline has the verdicts to compare with, and is the reference of targets that have no other.
	Baseline *baseline.Baseline
	// Record also sends what the run would need to be a baseline for fidelity.
	Record bool
	// Control is the rounding that targets are allowed: int8, bf16, activations, or "" to choose by the weights.
	Control string

	// Dir is the run folder. If it is "", a new one is made below inferdiff-runs.
	Dir string
	// Resume goes on with the run in Dir, if it holds one. It keeps every failure, and the other verdicts of an
	// unfinished run for as long as the server shows itself to be the same.
	Resume bool
	// Version and Flags are recorded, so that a case can be repeated.
	Version string
	Flags   []string
	// Canary and HybridCanary are digests of the built-in ones, by which a later inferdiff tells whether it has the same.
	Canary, HybridCanary string
	// Progress, if set, hears how the run is going.
	Progress Progress
	// Observe, if set, is given each event once it is recorded. One that ends a case, or a round of a soak, comes with its results.
	Observe func(event history.Event, results []oracles.Result)

	// isReference marks the run of a reference that goes first, which is finished long before the run that it serves.
	isReference bool
}

// Check finds the mistakes that show without asking any server. Run checks too; this is for
// callers that would first spend minutes on starting one.
func (o Options) Check() error {
	if len(o.Targets) == 0 || len(o.Cases) == 0 {
		return errors.New("a run needs a target and a case")
	}
	if o.Shard != (scenarios.Shard{}) && (o.Shard.Index < 1 || o.Shard.Index > o.Shard.Count) {
		return fmt.Errorf("there is no shard %d of %d", o.Shard.Index, o.Shard.Count)
	}
	if o.TimeLimit > 0 && o.TakesTurns() {
		return errors.New("--time-limit cannot bound a launched reference, which runs every case before the target starts; pass --together, or a baseline as --reference")
	}
	var names []string
	for _, given := range o.Targets {
		t, err := o.newTarget(given)
		if err != nil {
			return err
		}
		if slices.Contains(names, t.Name) {
			return fmt.Errorf("the target %s is given twice", t.Name)
		}
		names = append(names, t.Name)
	}
	if o.ReferenceServer != nil {
		t, err := o.newTarget(o.referenceServer())
		if err != nil {
			return fmt.Errorf("the reference: %w", err)
		}
		if slices.Contains(names, t.Name) {
			return fmt.Errorf("%s cannot be its own reference", t.Name)
		}
	}
	if o.Baseline != nil && o.Baseline.Seed != o.Seed {
		return fmt.Errorf("the baseline %s has seed %d, and this run %d", o.Baseline.Name, o.Baseline.Seed, o.Seed)
	}
	return o.checkFolder(names)
}

func (o Options) resumes() bool { return o.Resume && store.Holds(o.Dir) }

// checkFolder refuses a folder in which the run would lose something.
func (o Options) checkFolder(targets []string) error {
	first := filepath.Join(o.Dir, store.ReferenceFolder)
	switch {
	case o.Dir == "":
		return nil
	case o.resumes():
		return resume.Check(o.Dir, o.describe(), targets)
	case o.TakesTurns() && (!o.Resume || !store.Holds(first)):
		return cmp.Or(store.CheckFree(o.Dir), store.CheckFree(first))
	}
	return store.CheckFree(o.Dir)
}

// TakesTurns reports whether the reference server must have ended before a target starts.
func (o Options) TakesTurns() bool {
	return o.ReferenceServer != nil && o.ReferenceServer.Start != nil && !o.Together && slices.ContainsFunc(o.Targets, func(t Target) bool { return t.Start != nil })
}

// OnReference returns the options that run the cases on the reference server alone, with the key that it has as the reference.
func (o Options) OnReference() Options {
	server := o.referenceServer()
	key, _ := o.keyFor(server) // The run reports it.
	server.KeyVariable, server.Indirect = cmp.Or(server.KeyVariable, key.Variable), true
	o.Targets, o.ReferenceServer = []Target{server}, nil
	return o
}

func (o Options) referenceServer() Target {
	server := *o.ReferenceServer
	server.isReference = true
	return server
}
