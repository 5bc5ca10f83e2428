package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner/internal/peer"
	"github.com/inferdiff/inferdiff/runner/internal/store"
	"github.com/inferdiff/inferdiff/scenarios"
)

// session is one run in progress.
type session struct {
	Options
	run     *history.Run
	targets []*target
	// referees are the references by their URLs, so that targets on the same weights share its work.
	referees map[string]*referee
	// peer is nil unless the reference is a live server.
	peer *livePeer
	// counted has the keys of the token counts that the history holds.
	counted map[string]bool
	// writer and book are nil until the first case is about to begin.
	writer *store.Writer
	book   *casebook
	// earlier is nil unless the run is resumed.
	earlier earlierReplies
	// troubles are the errors of started servers that the run went on after.
	troubles []error
}

func newSession(options Options) *session {
	run := &history.Run{
		Format: history.Format, Version: options.Version, Started: time.Now(), Seed: options.Seed, Flags: options.Flags, Required: options.Required,
		MaxPromptTokens: options.MaxPromptTokens, Settings: options.settingsDigest(),
	}
	if options.Baseline != nil {
		run.Baseline = options.Baseline.comparison(options.Cases)
	}
	for _, known := range options.KnownFailing {
		// A target that has no name goes by the shortest form of its URL.
		if url, err := PublicURL(known.Target); err == nil && strings.ContainsAny(known.Target, ":/") {
			known.Target = url
		}
		run.KnownFailing = append(run.KnownFailing, history.KnownFailure(known))
	}
	if options.Shard.Count > 0 {
		run.Shard, options.Cases = describeShard(options.Shard, options.Cases), options.Shard.Of(options.Cases)
	}
	for _, c := range options.Cases {
		plan := history.Plan{Scenario: c.Scenario, Name: c.Name, Siblings: c.Siblings, Digest: c.Digest(), Traffic: c.Traffic()}
		for _, check := range c.Checks {
			plan.Checks = append(plan.Checks, history.Check(check))
		}
		run.Plan = append(run.Plan, plan)
	}
	return &session{Options: options, run: run, referees: map[string]*referee{}, counted: map[string]bool{}}
}

func describeShard(shard scenarios.Shard, all []scenarios.Case) *history.Shard {
	described := &history.Shard{Index: shard.Index, Count: shard.Count}
	var digests []byte
	for _, c := range all {
		described.Cases, digests = append(described.Cases, c.Name), fmt.Appendln(digests, c.Name, c.Digest())
	}
	described.Digest = peer.Key(digests)
	return described
}

// prepare gets to know the references and the servers that already run, so that a wrong URL shows at once.
func (s *session) prepare(ctx context.Context) error {
	if s.Peer != nil {
		if err := s.meetPeer(ctx); err != nil {
			return err
		}
	}
	for _, given := range s.Targets {
		t, err := s.newTarget(given)
		if err != nil {
			return InputError{err}
		}
		switch url := cmp.Or(given.ReferenceURL, s.ReferenceURL); {
		case url != "":
			if s.referees[url] == nil {
				if s.referees[url], err = connectReferee(ctx, url, s.Control); err != nil {
					return err
				}
			}
			if t.referee, t.witness = s.referees[url], s.referees[url]; url == s.ReferenceURL {
				s.run.Reference = &t.referee.Description
			} else {
				t.Reference = &t.referee.Description
			}
		case s.peer != nil:
			t.witness = s.peer
		case s.Baseline != nil:
			was := s.Baseline.recorded
			t.witness, t.Reference = s.Baseline, describePeer(s.Baseline.name, history.Peer{Server: was.Server, Recorded: true, Logprobs: was.Logprobs}, was.Precision)
		}
		if err := s.learnChatFormat(ctx, t); err != nil {
			return err
		}
		if given.Start == nil {
			if err := s.meet(ctx, t); err != nil {
				return err
			}
		}
		s.targets, s.run.Targets = append(s.targets, t), append(s.run.Targets, t.Target)
	}
	return nil
}

// runTarget runs every case on one target. Its error ends the whole run.
func (s *session) runTarget(ctx context.Context, index int) error {
	t := s.targets[index]
	if t.given.Start != nil {
		defer s.stop(t)
		if err := s.bringUp(ctx, t); err != nil {
			return err
		}
		if t.gone != "" && len(s.targets) == 1 {
			return nil // A table of errors would add nothing.
		}
	}
	if err := s.describe(ctx, index); err != nil {
		return err
	}
	for _, probe := range t.probes {
		if _, err := s.store(history.Event{Target: t.Name, Probe: &probe}); err != nil {
			return err
		}
	}
	for i, c := range scenarios.InRunOrder(s.Cases) {
		label := fmt.Sprintf("[%d/%d] %s", index*len(s.Cases)+i+1, len(s.targets)*len(s.Cases), c.Name)
		if len(s.targets) > 1 {
			label += " on " + t.Name
		}
		started := time.Now()
		trial := &trial{session: s, target: t, scenario: c, label: label, counts: map[string]int{}}
		pending, err := trial.takeUp(ctx)
		if pending && err == nil {
			err = trial.run(ctx)
		}
		if err != nil {
			return err
		}
		if !pending {
			continue
		}
		s.Progress.Println(fmt.Sprintf("%s: %s (%.1f s)", label, trial.verdict(), time.Since(started).Seconds()))
	}
	return nil
}

// store puts an event on disk before any oracle sees it.
func (s *session) store(event history.Event) (ended []oracles.Result, _ error) {
	if err := s.writer.Append(event); err != nil {
		return nil, err
	}
	return s.book.add(event)
}

// bringUp starts and probes a server. If that fails, the other targets still get their turn.
func (s *session) bringUp(ctx context.Context, t *target) error {
	what, err := "did not start", s.start(ctx, t)
	if err == nil {
		what, err = "started, but cannot be tested", s.meet(ctx, t)
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	if err != nil {
		s.giveUp(t, what, err)
	}
	return nil
}

// describe puts all that is known of a target on disk, before any event that is judged by it.
func (s *session) describe(ctx context.Context, index int) (err error) {
	t := s.targets[index]
	// This can take minutes, so it waits until a target is known to be there.
	if s.writer == nil {
		if err := s.inspectFiles(ctx); err != nil {
			return err
		}
	}
	if s.Baseline != nil {
		if err := s.Baseline.checkWeights(t); err != nil {
			return InputError{err}
		}
	}
	if s.writer == nil && !s.resumes() {
		s.run.Targets[index] = t.Target
		if s.writer, err = store.Create(s.Dir, s.run); err == nil {
			s.Dir, s.book = s.writer.Dir, newCasebook(s.run)
		}
		return err
	}
	if s.writer == nil {
		err = s.reopen()
	} else {
		err = s.checkUnchanged(s.run, index)
	}
	if err == nil && s.earlier != nil {
		err = s.keepWhatHolds(ctx, index)
	}
	// What is recorded was judged by the description that is there.
	if err != nil || !s.run.Targets[index].Unprobed {
		return err
	}
	s.run.Targets[index] = t.Target
	s.book.begin(t.Target)
	return s.writer.Describe(s.run)
}
