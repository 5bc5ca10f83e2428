// Package bisect finds the commit or version that brought a failure, or its fix. It weighs repeated trials, so
// the failure need not show every time. docs/debugging.md describes the method.
package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/runner"
)

// Options describes a search.
type Options struct {
	Timeline Timeline
	Limits   Limits
	// Build and Serve are command lines. Build may be "".
	Build, Serve               string
	ReadyPath                  string
	BuildTimeout, ReadyTimeout time.Duration
	// Run is each trial's run. Its one target is completed with a name and a way to start it, and its Dir is the search's folder.
	Run runner.Options
}

// Run searches, from where an earlier search with the same options was interrupted.
func Run(ctx context.Context, o Options) (c *Conclusion, err error) {
	var cases []string
	for _, c := range o.Run.Cases {
		cases = append(cases, c.Name+" "+c.Digest())
	}
	// The limits decide only where the search ends, so a search can be taken further with others.
	id := digest([]any{
		o.Timeline.Revisions, o.Timeline.SeeksFix, o.Build, o.Serve, o.ReadyPath, o.BuildTimeout, o.ReadyTimeout, o.Limits.Patience, o.Run.Flags, o.Run.Seed, cases,
	})
	journal, err := openJournal(cmp.Or(o.Run.Dir, defaultFolder(id)), id)
	if err != nil {
		return nil, err
	}
	tester := &revisionTester{Options: o}
	defer func() { err = errors.Join(err, tester.close(), journal.close()) }()
	if len(journal.past) > 0 {
		o.Run.Progress.Println(fmt.Sprintf("resuming after the %d trials in %s", len(journal.past), journal.dir))
	}

	s := &search{Timeline: o.Timeline, Limits: o.Limits}
	s.report = func(text string) { o.Run.Progress.Println(fmt.Sprintf("[%d] %s", s.trials, text)) }
	var interrupted bool
	s.try = func(revision int, cases []string) (trial, error) {
		if s.trials <= len(journal.past) {
			if past := journal.past[s.trials-1]; past.Revision == s.Revisions[revision].Name {
				return past, nil
			}
			interrupted = true
			return trial{}, fmt.Errorf("%s has the trials of another inferdiff's search; remove it to start anew", journal.dir)
		}
		folder := fmt.Sprintf("%03d-%s", s.trials, strings.NewReplacer("/", "_", ":", "_").Replace(s.label(revision)))
		dir := filepath.Join(journal.dir, folder)
		t, err := tester.try(ctx, revision, cases, dir)
		if err == nil && t.Problem == "" {
			err = t.review(dir, s.rules())
		}
		if ctx.Err() != nil {
			err = errors.New("interrupted; the same command resumes the search")
		}
		if err == nil {
			err = journal.append(t)
		}
		interrupted = err != nil
		return t, err
	}
	if c, err = s.run(); err != nil {
		// The user will mend whatever kept the ends from being confirmed, and expects new trials then.
		if !interrupted {
			err = errors.Join(fmt.Errorf("%w\nthe logs are in %s", err, journal.dir), journal.forget())
		}
		return nil, err
	}
	if c.dir = journal.dir; !c.Sure {
		return c, nil
	}
	return c, journal.conclude(c)
}
