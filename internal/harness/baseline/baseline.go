// Package baseline keeps what later runs need of a run, so that it can be their reference.
package baseline

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Open reads a baseline file, or makes a baseline of a run folder with one target.
func Open(path string) (*Baseline, error) {
	read := Read
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		read = FromRun
	}
	b, err := read(path)
	if err != nil {
		return nil, runerr.Input(err)
	}
	b.Name = path
	return b, nil
}

// WithoutReplies names the cases of which the baseline has only the verdicts.
func (b *Baseline) WithoutReplies() (names []string) {
	for _, c := range b.Cases {
		for oracle, verdict := range c.Verdicts {
			if spoilsReplies(oracle, oracles.Verdict(verdict)) {
				names = append(names, c.Name)
				break
			}
		}
	}
	return names
}

// spoilsReplies keeps wrong tokens from vouching for the same fault later. A fault in their wrapping leaves them of use.
func spoilsReplies(oracle string, verdict oracles.Verdict) bool {
	return verdict == oracles.Fail && !slices.Contains([]string{"framing", "ordinary-client", "finish-reason", "usage"}, oracle)
}

// FromRun makes a baseline of a run folder with one target.
func FromRun(dir string) (*Baseline, error) {
	run, err := store.ReadRun(dir)
	if err != nil {
		return nil, runerr.Input(err)
	}
	b := &Baseline{Answers: map[string]compare.Answer{}}
	b.Counts = map[string]int{}
	answers, asked, sources := map[string]map[string]compare.Answer{}, map[string]Case{}, sourcesOf(run)
	outcome, err := judge.Review(dir, func(c *history.Case, results []oracles.Result) {
		// An attempt that a resumed run set aside may have been another server's.
		if c.Forgotten == 0 {
			answers[c.Plan.Name], asked[c.Plan.Name] = map[string]compare.Answer{}, Case{Partial: true}
		}
		b.Dated = b.Dated || c.Target.Dated || slices.ContainsFunc(c.Samples, func(s *history.Sample) bool { return s.Dated })
		if c.Inspection != nil {
			b.Files = c.Inspection.Files
		}
		if c.End != nil {
			maps.Copy(b.Counts, c.End.Counts)
			asked[c.Plan.Name] = Case{
				Questions: questionsOf(c, sources[c.Plan.Name]),
				Partial:   c.End.Reason != "" || c.End.Unstreamed > 0 || len(c.End.LeftOut) > 0 || c.Forgotten > 0 || len(c.Samples) > 0 && c.Samples[0].Script != nil,
			}
		} else if c.Plan.Traffic == 0 {
			return // No later soak sends the same rounds.
		}
		if !slices.ContainsFunc(results, func(r oracles.Result) bool { return spoilsReplies(r.Oracle, r.Verdict) }) {
			keepAnswers(answers[c.Plan.Name], c.Samples)
		}
	})
	if err != nil {
		return nil, err
	}
	if len(run.Targets) > 1 {
		return nil, fmt.Errorf("%s has %d targets, and a baseline is made of one", dir, len(run.Targets))
	}
	target := run.Targets[0]
	if reference := run.ReferenceOf(target); reference != nil && b.Files == nil {
		b.Files = reference.Files
	}
	b.Format, b.Version, b.Seed, b.MaxPromptTokens = Format, run.Version, run.Seed, run.MaxPromptTokens
	b.ListsRefusals, b.Neutral, b.DayEnds = true, target.Neutral != nil, dayEnd(run.Started)
	b.Server, b.Precision = strings.TrimSpace(target.Server+" "+target.Version), target.Precision
	b.Logprobs, b.TokensPerByte, b.NoSystem = target.Logprobs, target.TokensPerByte, target.NoSystem
	b.Loaded = modelfiles.Loaded(target, run.Started)
	b.noteCanary(run.Canary, run.HybridCanary, target.Model)
	for _, plan := range run.Plan {
		c := asked[plan.Name]
		c.Name, c.Digest, c.Source, c.Verdicts, c.checks = plan.Name, plan.Digest, sources[plan.Name], map[string]string{}, plan.Checks
		for _, result := range outcome.Results {
			if result.Case == plan.Name && result.Verdict == oracles.Error {
				return nil, fmt.Errorf("%s is no baseline, since %s could not run there: %s", dir, plan.Name, result.Summary)
			}
			if result.Case == plan.Name && result.LeftOut {
				return nil, fmt.Errorf("%s is no baseline, since it left out %s; finish it with --resume", dir, plan.Name)
			}
			if result.Case == plan.Name {
				c.Verdicts[result.Oracle] = string(result.Verdict)
			}
		}
		b.Cases = append(b.Cases, c)
		for key, answer := range answers[plan.Name] {
			keepAnswer(b.Answers, key, answer)
		}
	}
	return b, nil
}

// dayEnd is the next midnight, in the run's time zone or in UTC, which most servers keep.
func dayEnd(started time.Time) time.Time {
	midnight := func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day()+1, 0, 0, 0, 0, t.Location()).UTC()
	}
	return slices.MinFunc([]time.Time{midnight(started), midnight(started.UTC())}, time.Time.Compare)
}

func keepAnswers(answers map[string]compare.Answer, samples []*history.Sample) {
	for _, s := range samples {
		if s.Abandoned || s.Response.Failure != nil || s.Reply.Error != nil || !s.Reply.Answered {
			continue
		}
		answer := compare.AnswerOf(s.Reply)
		if !s.Asked.Greedy() {
			answer.Steps = nil
		}
		if s.Again != nil {
			answer.NoteRepeat(compare.AnswerOf(*s.Again))
		}
		keepAnswer(answers, history.RequestKey(s.Request), answer)
		if s.Shifted != nil {
			keepAnswers(answers, []*history.Sample{s.Shifted})
		}
	}
}

// keepAnswer keeps one reply to each request: the first with logprobs, or else the first.
func keepAnswer(answers map[string]compare.Answer, key string, answer compare.Answer) {
	if kept, known := answers[key]; known && (len(kept.Steps) > 0 || len(answer.Steps) == 0) {
		kept.NoteRepeat(answer)
	} else {
		answers[key] = answer
	}
}

func someOf(names []string) string {
	const mostShown = 4
	if more := len(names) - mostShown; more > 0 {
		return fmt.Sprintf("%s and %d more cases", strings.Join(names[:mostShown], ", "), more)
	}
	return strings.Join(names, ", ")
}

// CheckWeights refuses a target, with these files of weights, that is known to have other weights than the baseline's.
func (b *Baseline) CheckWeights(t history.Target, files []history.File) error {
	if b.Precision.Differs(t.Precision) {
		return fmt.Errorf("the baseline %s is of other weights (%s) than %s has (%s)", b.Name, b.Precision, t.Name, t.Precision)
	}
	for _, file := range files {
		if len(b.Files) > 0 && !slices.ContainsFunc(b.Files, func(old history.File) bool { return old.SHA256 == file.SHA256 }) {
			return fmt.Errorf("the baseline %s is of other weights: %s has the SHA-256 %.12s…, which none of its files has (its %s has %.12s…)",
				b.Name, file.Name, file.SHA256, b.Files[0].Name, b.Files[0].SHA256)
		}
	}
	return nil
}

// places has each case's index, by its name.
func (b *Baseline) places() map[string]int {
	places := map[string]int{}
	for i, c := range b.Cases {
		places[c.Name] = i
	}
	return places
}

// Comparison is what a run's folder keeps of the baseline, so that it can be judged again without it.
// It leaves out the cases whose verdicts there are about other requests. The cases have been through AskAgain.
func (b *Baseline) Comparison(cases []scenarios.Case) *history.Baseline {
	kept := &history.Baseline{Name: b.Name, MaxPromptTokens: b.MaxPromptTokens, Verdicts: map[string]map[string]string{}, Caveats: map[string]history.Caveat{}}
	places := b.places()
	for _, c := range cases {
		place, found := places[c.Name]
		if !found {
			continue
		}
		then := b.Cases[place]
		switch isSame := then.Digest == c.Digest(); {
		case !isSame && !then.hasSourceOf(c):
			if then.Source != "" {
				kept.Caveats[c.Name] = history.Edited
			}
			continue
		case b.Caveat != "":
			kept.Caveats[c.Name] = b.Caveat
		case !isSame && !then.Partial && c.HasNewSteps():
			kept.Caveats[c.Name] = history.NewSteps
		}
		// A check that the baseline does not list has not passed there.
		verdicts := map[string]string{}
		for _, check := range c.Checks {
			verdicts[check.Name] = string(oracles.Skipped)
		}
		maps.Copy(verdicts, then.Verdicts)
		kept.Verdicts[c.Name] = verdicts
	}
	return kept
}
