package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/resume"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/scenarios"
)

// session is one run in progress.
type session struct {
	options Options
	// cases are those of this shard, and dir is "" until the run folder has a name.
	cases   []scenarios.Case
	dir     string
	run     *history.Run
	targets []*target
	// referenceServer is nil unless the reference is another server.
	referenceServer *target
	// counted has the keys of the token counts that the history holds.
	counted map[string]bool
	// recorder is nil until the first case is about to begin.
	recorder *judge.Recorder
	// resumed is nil unless the run is.
	resumed *resume.Run
	early   earlyEnd
}

// runTarget runs every case on one target. Its error ends the whole run.
func (s *session) runTarget(ctx context.Context, index int) error {
	t, o := s.targets[index], s.options
	if t.given.Start != nil {
		defer t.process.Stop()
		if err := s.bringUp(ctx, t); err != nil {
			return err
		}
		if t.process.Gone != "" && len(s.targets) == 1 {
			return nil // A table of errors would add nothing.
		}
	}
	if err := s.describe(ctx, index); err != nil {
		return err
	}
	for _, probe := range t.Probes {
		if err := s.recorder.Record(history.Event{Target: t.Name, Probe: &probe}); err != nil {
			return err
		}
	}
	var runs []*caseRun
	for i, c := range s.inOrder(t) {
		label := fmt.Sprintf("[%d/%d] %s", index*len(s.cases)+i+1, len(s.targets)*len(s.cases), c.Name)
		if len(s.targets) > 1 {
			label += " on " + t.Name
		}
		runs = append(runs, &caseRun{
			rules: rules{o.Seed, o.MaxPromptTokens, o.Budget, o.Required, o.Record}, recorder: s.recorder, progress: o.Progress,
			target: t, scenario: c, label: label, counts: map[string]int{}, counted: s.counted,
		})
	}
	defer t.forgetAhead(nil)
	if stopped, err := s.keepTime(ctx, index, runs, runAll); stopped || err != nil {
		return err
	}
	// Only the case that sent the last request looks.
	for _, c := range runs {
		if err := c.checkSurvival(ctx); err != nil {
			return err
		}
	}
	return nil
}

func runAll(ctx context.Context, runs []*caseRun) error {
	for i, c := range runs {
		c.later = runs[i+1:]
	}
	for left := runs; len(left) > 0; {
		count := max(1, sharingSweeps(left))
		if err := runTogether(ctx, left[:count]); err != nil {
			return err
		}
		left = left[count:]
	}
	return nil
}

// runIfLeft runs a case, unless the history has all of it.
func (c *caseRun) runIfLeft(ctx context.Context) error {
	defer c.target.forgetAhead(c)
	started := time.Now()
	if !c.agenda.admits(c) {
		return nil
	}
	if ctx.Err() != nil {
		return runerr.ErrInterrupted
	}
	if left, err := c.resume(ctx); err != nil || !left {
		return err
	}
	if err := c.run(ctx); err != nil {
		return err
	}
	c.progress.Println(fmt.Sprintf("%s: %s (%.1f s)%s", c.label, c.verdict(), time.Since(started).Seconds(), c.agenda.timeLeftWords()))
	return nil
}

// bringUp starts and probes a server. If that fails, the other targets still get their turn.
func (s *session) bringUp(ctx context.Context, t *target) error {
	what, err := "did not start", t.process.Start(ctx)
	if err == nil {
		what, err = "started, but cannot be tested", s.probe(ctx, t)
	}
	if ctx.Err() != nil {
		return runerr.ErrInterrupted
	}
	if err != nil {
		t.process.GiveUp(what, err)
	}
	return nil
}

// describe puts all that is known of a target on disk, before any event that is judged by it.
func (s *session) describe(ctx context.Context, index int) (err error) {
	t := s.targets[index]
	// This can take minutes, so it waits until a target is known to be there.
	if s.recorder == nil {
		if err := s.inspectFiles(ctx); err != nil {
			return err
		}
	}
	if b := s.options.Baseline; b != nil {
		if err := b.CheckWeights(t.Target, t.weightFiles()); err != nil {
			return runerr.Input(err)
		}
	}
	if s.recorder == nil {
		s.run.Targets[index] = t.Target
		if !s.options.resumes() {
			return s.create()
		}
		err = s.reopen()
	} else {
		err = resume.CheckUnchanged(s.dir, s.run, index, t.Target, s.run.ReferenceOf(t.Target))
	}
	if err == nil && s.resumed != nil {
		err = s.resumed.KeepWhatHolds(ctx, index, &t.Endpoint)
	}
	// What is recorded was judged by the description that is there.
	if err != nil || !s.run.Targets[index].Unprobed {
		return err
	}
	s.run.Targets[index] = t.Target
	s.recorder.Begin(t.Target)
	return s.recorder.Describe(s.run)
}

func (t *target) weightFiles() []history.File {
	if t.files != nil {
		return t.files.Files
	}
	if described := t.reference.Describe(); described != nil {
		return described.Files
	}
	return nil
}

func (s *session) create() error {
	writer, err := store.Create(s.dir, s.run)
	if err == nil {
		s.dir, s.recorder = writer.Dir, &judge.Recorder{Writer: writer, Tally: judge.NewTally(s.run), Observe: s.options.Observe}
	}
	return err
}

func (s *session) reopen() (err error) {
	o := s.options
	s.resumed, err = resume.Open(resume.Options{Dir: s.dir, Wanted: s.run, Cases: s.cases, KeepFinished: o.isReference, Progress: o.Progress, Observe: o.Observe})
	if s.resumed != nil {
		s.recorder, s.run = s.resumed.Recorder, s.resumed.Recorder.Run()
	}
	return err
}
