package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

const shownEarlier = "an earlier attempt at this run showed this failure, so it stays; a run in a new folder judges the server afresh"

// earlierReplies has, for each case of a resumed run, the exchanges by which the server can be known again.
type earlierReplies map[caseKey][]*history.Sample

// add is shown each case as it ends, and each round of a soak.
func (e earlierReplies) add(c *history.Case, _ []oracles.Result) {
	key := caseKey{c.Target.Name, c.Plan.Name}
	if c.Forgotten == 0 {
		delete(e, key)
	}
	// No reply shows whether the files are still those that were checked.
	if c.Inspection == nil {
		e[key] = tellingSamples(slices.Concat(e[key], c.Samples))
	}
}

// isFinished reports whether every case has a verdict that running it again is not meant to mend.
func (b *casebook) isFinished() bool {
	for key := range b.blank {
		if b.judged[key] == nil || oracles.Overall(b.judged[key]) == oracles.Error {
			return false
		}
	}
	return true
}

// failuresToKeep returns all that a case has shown, since a fault may not show a second time.
func (b *casebook) failuresToKeep(key caseKey) (failures []oracles.Result) {
	for _, result := range b.resultsOf(key.target, key.name) {
		if result.Verdict != oracles.Fail {
			continue
		}
		if result.Unfinished = false; !slices.Contains(result.Notes, shownEarlier) {
			result.Notes = append(slices.Clone(result.Notes), shownEarlier)
		}
		failures = append(failures, result)
	}
	return failures
}

// begunCases are those whose earlier events would count towards the verdict.
func (s *session) begunCases(t *target) []scenarios.Case {
	return slices.DeleteFunc(slices.Clone(s.Cases), func(c scenarios.Case) bool {
		key := caseKey{t.Name, c.Name}
		if results := s.book.judged[key]; results != nil {
			return oracles.Overall(results) == oracles.Error
		}
		return !c.Soak || s.book.rounds[key] == 0
	})
}

// setAside has cases run again. It marks them all at once, so that another interruption leaves none of their old passes.
func (s *session) setAside(t *target, cases []scenarios.Case) error {
	for _, c := range cases {
		if err := (&trial{session: s, target: t, scenario: c}).record(history.Event{Anew: true}); err != nil {
			return err
		}
	}
	return nil
}

// keepWhatHolds sets aside the earlier cases of a target, but for those that the server shows to be its own.
func (s *session) keepWhatHolds(ctx context.Context, index int) error {
	t, stored := s.targets[index], &s.run.Targets[index]
	begun := s.begunCases(t)
	doubted, change := begun, howSetUpDiffers(*stored, t.Target)
	switch {
	case t.Unprobed:
		return s.setAside(t, begun)
	case change == "":
		doubted, change = s.doubtedCases(ctx, t, begun, stored.LaunchDigest != "")
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	if len(begun) > 0 && change != "" {
		s.Progress.Println(fmt.Sprintf("%s may not be the server that began the run, as %s; every case runs again, and failures stay", t.Name, change))
	} else if len(begun) > 0 {
		s.Progress.Println(fmt.Sprintf("%s shows no change; earlier cases kept: %d of %d", t.Name, len(begun)-len(doubted), len(begun)))
	}
	if err := s.setAside(t, doubted); err != nil {
		return err
	}
	stored.Settings, stored.LaunchDigest = t.Settings, t.LaunchDigest
	return s.writer.Describe(s.run)
}

// doubtedCases asks some of each case's requests again. It returns all the cases, and why, if the server seems another.
// Otherwise it returns those for which nothing speaks.
func (s *session) doubtedCases(ctx context.Context, t *target, begun []scenarios.Case, sameLaunch bool) (doubted []scenarios.Case, change string) {
	counts := map[likeness]int{}
	for _, c := range begun {
		key := caseKey{t.Name, c.Name}
		samples := s.earlier[key]
		if s.book.judged[key] == nil && s.book.soaks[key] == nil {
			samples = nil // They are of an attempt that was set aside.
		}
		// Any doubt has a case run again, but for a soak, which would lose hours.
		holds := len(samples) > 0 || sameLaunch && c.Soak
		for _, sample := range samples {
			s.Progress.Status(fmt.Sprintf("checking that %s still answers %s as it did", t.Name, c.Name))
			likeness := t.askAgain(ctx, sample)
			// A fault that comes and goes is no sign of another server.
			if likeness == different && s.book.failuresToKeep(key) == nil {
				return begun, "it now answers a request of " + c.Name + " differently"
			}
			counts[likeness]++
			holds = holds && (likeness == repeated || likeness == near && c.Soak)
		}
		if !holds {
			doubted = append(doubted, c)
		}
	}
	// A quantized model can be this noisy by itself, which only the same launch makes the likelier cause.
	if counts[near] > counts[repeated] && !sameLaunch {
		return begun, "most of its replies are a little off"
	}
	return doubted, ""
}

// takeUp readies a case that the history may have some of, and reports whether it is left to run.
func (t *trial) takeUp(ctx context.Context) (bool, error) {
	c := t.history()
	switch {
	case c != nil && t.scenario.Soak:
		if t.sent = c.Forgotten + len(c.Samples); len(c.Samples) == 0 {
			return true, nil
		}
		if _, err := t.satisfyOracles(ctx); err != nil {
			return false, err
		}
		return true, t.record(history.Event{RoundEnd: true})
	case c != nil && len(c.Samples) == 0:
		return true, nil
	case c != nil || t.verdict() == oracles.Error:
		return true, t.record(history.Event{Anew: true})
	}
	return false, nil
}
