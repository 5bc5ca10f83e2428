package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/runner/internal/peer"
	"github.com/inferdiff/inferdiff/runner/internal/store"
)

// IsRunFile reports whether a run may write this slash-separated name within its folder.
func IsRunFile(name string) bool { return store.IsRunFile(name) }

func (o Options) resumes() bool { return o.Resume && store.Holds(o.Dir) }

// checkFolder refuses a folder in which the run would lose something.
func (o Options) checkFolder(targets []string) error {
	first := filepath.Join(o.Dir, store.ReferenceFolder)
	switch {
	case o.Dir == "":
		return nil
	case o.resumes():
		return o.checkResumable(targets)
	case o.takesTurns() && (!o.Resume || !store.Holds(first)):
		return cmp.Or(store.CheckFree(o.Dir), store.CheckFree(first))
	}
	return store.CheckFree(o.Dir)
}

// checkResumable refuses a folder whose run is not the one that is asked for, as far as that shows without a server.
func (o Options) checkResumable(targets []string) error {
	stored, err := store.ReadRun(o.Dir)
	if err != nil {
		return err
	}
	wanted := newSession(o).run
	switch {
	case stored.Seed != wanted.Seed:
		return o.cannotResume("seed %d", stored.Seed)
	case !slices.EqualFunc(stored.Targets, targets, func(t history.Target, name string) bool { return t.Name == name }):
		return o.cannotResume("other targets, the first being %s", stored.Targets[0].Name)
	case isOutgrown(stored, wanted):
	case !slices.EqualFunc(stored.Plan, wanted.Plan, func(a, b history.Plan) bool { return a.Name == b.Name && a.Digest == b.Digest }):
		return o.cannotResume("other cases, or other requests in them")
	case stored.Settings != wanted.Settings:
		return o.cannotResume("another reference, other options of its checks, other declared properties or other flags")
	}
	return nil
}

// settingsScheme goes before a digest of settings, and changes with what that covers.
const settingsScheme = "2:"

// isOutgrown reports whether another inferdiff began the run, with the same flags, and this one has all its cases and
// checks, if in another form. Its history can then be judged by the new plan, and so loses no failure.
func isOutgrown(stored, wanted *history.Run) bool {
	if stored.Version == wanted.Version && strings.HasPrefix(stored.Settings, settingsScheme) || !slices.Equal(stored.Flags, wanted.Flags) {
		return false
	}
	checks := map[[2]string]bool{}
	for _, plan := range wanted.Plan {
		for _, check := range plan.Checks {
			checks[[2]string{plan.Name, check.Name}] = true
		}
	}
	return !slices.ContainsFunc(stored.Plan, func(plan history.Plan) bool {
		return slices.ContainsFunc(plan.Checks, func(check history.Check) bool { return !checks[[2]string{plan.Name, check.Name}] })
	})
}

// settingsDigest covers what decides verdicts, besides the requests and the server.
func (o Options) settingsDigest() string {
	settings := []any{o.MaxPromptTokens, o.Required, o.Control, o.Record}
	// A launched reference that takes turns becomes a baseline of its name.
	if o.Peer != nil {
		url, _ := PublicURL(o.Peer.URL) // A launched one has none.
		settings = append(settings, cmp.Or(o.Peer.Name, url))
	} else if o.Baseline != nil {
		settings = append(settings, o.Baseline.name)
	}
	for _, t := range o.Targets {
		settings = append(settings, t.Declared, t.Files, t.Against)
	}
	for _, c := range o.Shard.Of(o.Cases) {
		settings = append(settings, c.Checks, c.Rounds)
	}
	data, _ := json.Marshal(settings) // It is plain data.
	return settingsScheme + peer.Key(data)
}

func (o Options) cannotResume(format string, args ...any) error {
	return InputError{fmt.Errorf("the run in %s cannot be resumed this way, as it has %s", o.Dir, fmt.Sprintf(format, args...))}
}

// reopen takes up the folder's run, whose description of the targets then holds.
func (s *session) reopen() error {
	writer, err := store.Reopen(s.Dir)
	if err != nil {
		return InputError{err}
	}
	outgrown, err := s.renewDescription(writer)
	if err == nil {
		s.earlier = earlierReplies{}
		s.book, err = readCasebook(s.Dir, s.earlier.add)
	}
	if err != nil {
		_ = writer.Close() // The history is as it was.
		return err
	}
	s.writer, s.run = writer, s.book.run
	s.Progress.Println("resuming the run of " + s.run.Started.Format(time.DateTime))
	switch {
	case outgrown:
		s.Progress.Println("another inferdiff began it, so every case runs again, and failures stay")
	case s.book.isFinished() && !s.isReference:
		// With nothing left to run, the verdict would be an old one, and say nothing of the server as it is.
		s.Progress.Println("it is finished, so every case runs again, and failures stay")
	default:
		return nil
	}
	for _, t := range s.targets {
		if err := s.setAside(t, s.Cases); err != nil {
			return err
		}
	}
	return nil
}

// renewDescription has the stored run go by today's plan, known failures and baseline.
func (s *session) renewDescription(writer *store.Writer) (outgrown bool, _ error) {
	stored, err := store.ReadRun(s.Dir)
	for i := 0; err == nil && i < len(s.targets); i++ {
		err = s.checkUnchanged(stored, i)
	}
	if err != nil {
		return false, err
	}
	if outgrown = isOutgrown(stored, s.run); outgrown {
		stored.Version, stored.Settings, stored.Plan, stored.Shard = s.run.Version, s.run.Settings, s.run.Plan, s.run.Shard
		for i, t := range s.targets {
			stored.Targets[i].Declared = t.Declared
		}
	}
	stored.KnownFailing, stored.Baseline = s.run.KnownFailing, s.run.Baseline
	return outgrown, writer.Describe(stored)
}

// checkUnchanged keeps the verdicts of two servers, or by two references, out of one run.
func (s *session) checkUnchanged(stored *history.Run, index int) error {
	then, now := stored.Targets[index], s.targets[index].Target
	identity := func(t history.Target) [8]any {
		return [...]any{t.Server, t.Version, t.Model, t.Precision, t.Streaming, t.Usage, t.Logprobs, t.ContextLength}
	}
	if !then.Unprobed && !now.Unprobed && identity(then) != identity(now) {
		return s.cannotResume("another server or model behind %s (%s %s %s %s)", then.Name, then.Server, then.Version, then.Model, then.Precision)
	}
	was, is := stored.ReferenceOf(then), s.run.ReferenceOf(now)
	if (was == nil) != (is == nil) || was != nil && !slices.EqualFunc(was.Files, is.Files, func(a, b history.File) bool { return a.SHA256 == b.SHA256 }) {
		return s.cannotResume("another reference for %s", then.Name)
	}
	return nil
}
