// Package runner runs cases against servers, records everything in a run folder, and has the
// oracles judge it, fetching the further evidence that they ask for.
package runner

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/lifecycle"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/internal/text/progress"
)

type (
	// Progress is told what a run is doing.
	Progress = progress.Sink
	// Outcome is a judged run.
	Outcome = judge.Outcome
	// InputError is an error that the user can mend by changing what they asked for.
	InputError = runerr.InputError
	// StartError says that a server which the run was to start did not start, or did not answer once it had.
	StartError = lifecycle.StartError
)

// Run runs every case on every target. Once the first case has begun there is
// always an outcome: an interrupted run returns what it has, with the rest marked as errors.
// Every server that it starts has stopped when it returns.
func Run(ctx context.Context, options Options) (*Outcome, error) {
	if options.Progress == nil {
		options.Progress = progress.Discard
	}
	if err := options.Check(); err != nil {
		return nil, runerr.Input(err)
	}
	var err error
	if options.TakesTurns() {
		if options, err = options.recordReference(ctx); err != nil {
			return nil, err
		}
	}
	s := &session{options: options, cases: options.Shard.Of(options.Cases), dir: options.Dir, run: options.describe(), counted: map[string]bool{}}
	err = s.prepare(ctx)
	for i := 0; i < len(s.targets) && err == nil && s.early.failed == ""; i++ {
		err = s.runTarget(ctx, i)
	}
	if err == nil {
		err = s.ownUp()
	}
	var troubles []error
	for _, t := range s.targets {
		troubles = append(troubles, t.process.Troubles...)
	}
	if t := s.referenceServer; t != nil {
		t.process.Stop()
		troubles = append(troubles, t.process.Troubles...)
	}
	options.Progress.Status("")
	if err = errors.Join(append(troubles, err)...); s.recorder == nil {
		return nil, err
	}
	return &Outcome{Dir: s.dir, Run: s.run, Results: s.recorder.Results()}, errors.Join(err, s.recorder.Close())
}

// recordReference runs the cases on the reference server alone, and returns the options with that run as their baseline.
func (o Options) recordReference(ctx context.Context) (_ Options, err error) {
	if o.Dir, err = store.MakeFolder(o.Dir, time.Now()); err != nil {
		return o, err
	}
	first := o
	first.Targets, first.ReferenceServer, first.Record, first.Dir = []Target{*o.ReferenceServer}, nil, true, filepath.Join(o.Dir, store.ReferenceFolder)
	first.KnownFailing, first.Observe, first.StopAt, first.isReference = nil, nil, nil, true
	if _, err := Run(ctx, first); err != nil {
		return o, errors.New("the reference: " + err.Error())
	}
	if o.Baseline, err = baseline.FromRun(first.Dir); err != nil {
		return o, err
	}
	o.Baseline.Name, o.ReferenceServer = o.ReferenceServer.Name, nil
	return o, nil
}
