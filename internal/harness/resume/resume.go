// Package resume goes on with a stored run. It keeps every failure, and the other verdicts for as long as the server
// shows itself to be the same.
package resume

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Check refuses a folder whose run is not the one that is asked for, as far as that shows without a server.
func Check(dir string, wanted *history.Run, targets []string) error {
	stored, err := store.ReadRun(dir)
	if err != nil {
		return err
	}
	switch {
	case stored.Seed != wanted.Seed:
		return cannotResume(dir, "seed %d", stored.Seed)
	case !slices.EqualFunc(stored.Targets, targets, func(t history.Target, name string) bool { return t.Name == name }):
		return cannotResume(dir, "other targets, the first being %s", stored.Targets[0].Name)
	case isOutgrown(stored, wanted):
	case !slices.EqualFunc(stored.Plan, wanted.Plan, func(a, b history.Plan) bool { return a.Name == b.Name && a.Digest == b.Digest }):
		return cannotResume(dir, "other cases, or other requests in them")
	case stored.Settings != wanted.Settings:
		return cannotResume(dir, "another reference, other options of its checks, other declared properties or other flags")
	}
	return nil
}

// settingsScheme goes before a digest of settings, and changes with what that covers.
const settingsScheme = "2:"

// SettingsDigest stands for settings that a resumed run must share. They must be plain data.
func SettingsDigest(settings []any) string {
	data, _ := json.Marshal(settings)
	return settingsScheme + history.ShortDigest(data)
}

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

func cannotResume(dir, format string, args ...any) error {
	return runerr.Input(fmt.Errorf("the run in %s cannot be resumed this way, as it has %s", dir, fmt.Sprintf(format, args...)))
}

// Run is a stored run that goes on.
type Run struct {
	Recorder *judge.Recorder
	options  Options
	earlier  earlierReplies
}

// Options is what the stored run is to go on with.
type Options struct {
	Dir string
	// Wanted describes the run that is asked for, with its targets as they are known by now.
	Wanted *history.Run
	Cases  []scenarios.Case
	// KeepFinished leaves a finished run as it is.
	KeepFinished bool
	Progress     progress.Sink
	Observe      func(history.Event, []oracles.Result)
}

// Open takes up the folder's run, whose description of the targets then holds. The Run is nil unless its Recorder is open.
func Open(o Options) (*Run, error) {
	writer, err := store.Reopen(o.Dir)
	if err != nil {
		return nil, runerr.Input(err)
	}
	r := &Run{&judge.Recorder{Writer: writer, Observe: o.Observe}, o, earlierReplies{}}
	outgrown, err := renewDescription(writer, o.Wanted)
	if err == nil {
		r.Recorder.Tally, err = judge.ReadTally(o.Dir, r.earlier.add)
	}
	if err != nil {
		_ = writer.Close() // The history is as it was.
		return nil, err
	}
	o.Progress.Println("resuming the run of " + r.Recorder.Run().Started.Format(time.DateTime))
	switch {
	case outgrown:
		o.Progress.Println("another inferdiff began it, so every case runs again, and failures stay")
	case r.Recorder.Finished() && !o.KeepFinished:
		// With nothing left to run, the verdict would be an old one, and say nothing of the server as it is.
		o.Progress.Println("it is finished, so every case runs again, and failures stay")
	default:
		return r, nil
	}
	for _, t := range o.Wanted.Targets {
		if err := r.setAside(t.Name, o.Cases); err != nil {
			return r, err
		}
	}
	return r, nil
}

// renewDescription has the stored run go by today's plan, known failures and baseline.
func renewDescription(writer *store.Writer, wanted *history.Run) (outgrown bool, _ error) {
	stored, err := store.ReadRun(writer.Dir)
	for i := 0; err == nil && i < len(wanted.Targets); i++ {
		err = CheckUnchanged(writer.Dir, stored, i, wanted.Targets[i], wanted.ReferenceOf(wanted.Targets[i]))
	}
	if err != nil {
		return false, err
	}
	if outgrown = isOutgrown(stored, wanted); outgrown {
		stored.Version, stored.Settings, stored.Plan, stored.Shard = wanted.Version, wanted.Settings, wanted.Plan, wanted.Shard
		for i, t := range wanted.Targets {
			stored.Targets[i].Declared = t.Declared
		}
	}
	stored.KnownFailing, stored.Baseline, stored.Stopped = wanted.KnownFailing, wanted.Baseline, ""
	return outgrown, writer.Describe(stored)
}

// CheckUnchanged keeps the verdicts of two servers, or by two references, out of one run.
func CheckUnchanged(dir string, stored *history.Run, index int, now history.Target, is *history.Reference) error {
	then := stored.Targets[index]
	identity := func(t history.Target) [8]any {
		return [...]any{t.Server, client.Release(t.Version), t.Model, t.Precision, t.Streaming, t.Usage, t.Logprobs, t.ContextLength}
	}
	if !then.Unprobed && !now.Unprobed && identity(then) != identity(now) {
		return cannotResume(dir, "another server or model behind %s (%s %s %s %s)", then.Name, then.Server, then.Version, then.Model, then.Precision)
	}
	was := stored.ReferenceOf(then)
	if (was == nil) != (is == nil) || was != nil && !slices.EqualFunc(was.Files, is.Files, func(a, b history.File) bool { return a.SHA256 == b.SHA256 }) {
		return cannotResume(dir, "another reference for %s", then.Name)
	}
	// The checks would count on replies that the reference no longer has.
	if was != nil && is.OnlyScores && !was.OnlyScores {
		return cannotResume(dir, "a reference that fitted the memory, as it now does not")
	}
	return nil
}
