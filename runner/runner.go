// Package runner runs cases against servers, records everything in a run folder, and has the
// oracles judge it, fetching the further evidence that they ask for.
package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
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
	// Timeout limits each request to a target. 0 takes the default.
	Timeout time.Duration
	// Required features turn a check that is skipped for lack of them into a failure.
	Required []history.Feature
	// KnownFailing lists the failures that do not fail the run.
	KnownFailing []scenarios.KnownFailure

	// ReferenceURL is where the bundled engine runs on the targets' weights, or "" for no reference.
	ReferenceURL string
	// Peer, in place of the engine, is a server to trust. If both it and a target are ours to start, it is recorded
	// as a baseline and stopped before the target starts, unless Together is set.
	Peer     *Target
	Together bool
	// Baseline has the verdicts to compare with, and is the reference of targets that have no other.
	Baseline *Baseline
	// Record also sends what the run would need to be a baseline for fidelity.
	Record bool
	// Control is the rounding that targets are allowed: int8, bf16, or "" to choose by the weights.
	Control string

	// Dir is the run folder. If it is "", a new one is made below inferdiff-runs.
	Dir string
	// Resume goes on with the run in Dir, if it holds one. It keeps every failure, and the other verdicts of an
	// unfinished run for as long as the server shows itself to be the same.
	Resume bool
	// Version and Flags are recorded, so that a case can be repeated.
	Version string
	Flags   []string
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
	if o.Peer != nil {
		p, err := o.newPeer()
		if err != nil {
			return fmt.Errorf("the reference: %w", err)
		}
		if slices.Contains(names, p.Name) {
			return fmt.Errorf("%s cannot be its own reference", p.Name)
		}
	}
	if o.Baseline != nil && o.Baseline.Seed() != o.Seed {
		return fmt.Errorf("the baseline %s has seed %d, and this run %d", o.Baseline.name, o.Baseline.Seed(), o.Seed)
	}
	return o.checkFolder(names)
}

// Progress is told what a run is doing.
type Progress interface {
	// Status replaces the last status.
	Status(text string)
	// Bytes reports on a task that reads or fetches data.
	Bytes(task string, done, total int64)
	// Println gives a line that stays.
	Println(text string)
}

// Outcome is a judged run.
type Outcome struct {
	Dir     string
	Run     *history.Run
	Results []oracles.Result
}

// InputError is an error that the user can mend by changing what they asked for.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// StartError says that a server which the run was to start did not start, or did not answer once it had.
type StartError struct{ error }

func (e StartError) Unwrap() error { return e.error }

// Run runs every case on every target. Once the first case has begun there is
// always an outcome: an interrupted run returns what it has, with the rest marked as errors.
// Every server that it starts has stopped when it returns.
func Run(ctx context.Context, options Options) (*Outcome, error) {
	if options.Progress == nil {
		options.Progress = silent{}
	}
	if err := options.Check(); err != nil {
		return nil, InputError{err}
	}
	var err error
	if options.takesTurns() {
		if options, err = options.recordPeer(ctx); err != nil {
			return nil, err
		}
	}
	s := newSession(options)
	err = s.prepare(ctx)
	for i := 0; i < len(s.targets) && err == nil; i++ {
		err = s.runTarget(ctx, i)
	}
	if s.peer != nil {
		s.stop(s.peer.target)
	}
	s.Progress.Status("")
	err = errors.Join(append(s.troubles, err)...)
	if s.writer == nil {
		return nil, err
	}
	return &Outcome{Dir: s.Dir, Run: s.run, Results: s.book.results()}, errors.Join(err, s.writer.Close())
}

type silent struct{}

func (silent) Status(string)              {}
func (silent) Bytes(string, int64, int64) {}
func (silent) Println(string)             {}
