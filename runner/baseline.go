package runner

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner/internal/peer"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Baseline is a recorded run, as the reference for later ones.
type Baseline struct {
	name     string
	recorded *peer.Baseline
}

// OpenBaseline reads a baseline file, or makes a baseline of a run folder with one target.
func OpenBaseline(path string) (*Baseline, error) {
	read := peer.Read
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		read = distil
	}
	recorded, err := read(path)
	if err != nil {
		return nil, InputError{err}
	}
	return &Baseline{path, recorded}, nil
}

// Seed is the seed that a run must have to be compared with the baseline.
func (b *Baseline) Seed() uint64 { return b.recorded.Seed }

// WithoutReplies names the cases of which the baseline has only the verdicts.
func (b *Baseline) WithoutReplies() (names []string) {
	for _, c := range b.recorded.Cases {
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

func requestKey(request []byte) string { return peer.Key(history.Essentials(request)) }

func distil(dir string) (*peer.Baseline, error) {
	b := &peer.Baseline{Answers: map[string]peer.Answer{}}
	b.Counts = map[string]int{}
	answers := map[string]map[string]peer.Answer{}
	outcome, err := Review(dir, func(c *history.Case, results []oracles.Result) {
		// An attempt that a resumed run set aside may have been another server's.
		if c.Forgotten == 0 {
			answers[c.Plan.Name] = map[string]peer.Answer{}
		}
		if c.Inspection != nil {
			b.Files = c.Inspection.Files
		}
		if c.End != nil {
			maps.Copy(b.Counts, c.End.Counts)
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
	run := outcome.Run
	if len(run.Targets) > 1 {
		return nil, fmt.Errorf("%s has %d targets, and a baseline is made of one", dir, len(run.Targets))
	}
	target := run.Targets[0]
	if reference := run.ReferenceOf(target); reference != nil && b.Files == nil {
		b.Files = reference.Files
	}
	b.Format, b.Version, b.Seed, b.MaxPromptTokens = peer.Format, run.Version, run.Seed, run.MaxPromptTokens
	b.ListsRefusals = true
	b.Server, b.Precision = strings.TrimSpace(target.Server+" "+target.Version), target.Precision
	b.Logprobs, b.TokensPerByte, b.NoSystem = target.Logprobs, target.TokensPerByte, target.NoSystem
	for _, plan := range run.Plan {
		c := peer.Case{Name: plan.Name, Digest: plan.Digest, Verdicts: map[string]string{}}
		for _, result := range outcome.Results {
			if result.Case == plan.Name && result.Verdict == oracles.Error {
				return nil, fmt.Errorf("%s is no baseline, since %s could not run there: %s", dir, plan.Name, result.Summary)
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

func keepAnswers(answers map[string]peer.Answer, samples []*history.Sample) {
	for _, s := range samples {
		if s.Abandoned || s.Response.Failure != nil || s.Reply.Error != nil || !s.Reply.Answered {
			continue
		}
		answer := peer.AnswerOf(s.Reply)
		if !s.Asked.Greedy() {
			answer.Steps = nil
		}
		if s.Again != nil {
			answer.NoteRepeat(peer.AnswerOf(*s.Again))
		}
		keepAnswer(answers, requestKey(s.Request), answer)
	}
}

// keepAnswer keeps one reply to each request: the first with logprobs, or else the first.
func keepAnswer(answers map[string]peer.Answer, key string, answer peer.Answer) {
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

// checkWeights refuses a target that is known to have other weights than the baseline's.
func (b *Baseline) checkWeights(t *target) error {
	if b.recorded.Precision.Differs(t.Precision) {
		return fmt.Errorf("the baseline %s is of other weights (%s) than %s has (%s)", b.name, b.recorded.Precision, t.Name, t.Precision)
	}
	var files []history.File
	if t.files != nil {
		files = t.files.Files
	} else if t.referee != nil {
		files = t.referee.Description.Files
	}
	for _, file := range files {
		if len(b.recorded.Files) > 0 && !slices.ContainsFunc(b.recorded.Files, func(old history.File) bool { return old.SHA256 == file.SHA256 }) {
			return fmt.Errorf("the baseline %s is of other weights: %s has the SHA-256 %.12s…, which none of its files has (its %s has %.12s…)",
				b.name, file.Name, file.SHA256, b.recorded.Files[0].Name, b.recorded.Files[0].SHA256)
		}
	}
	return nil
}

func (b *Baseline) caseNamed(name string) (peer.Case, bool) {
	i := slices.IndexFunc(b.recorded.Cases, func(c peer.Case) bool { return c.Name == name })
	if i < 0 {
		return peer.Case{}, false
	}
	return b.recorded.Cases[i], true
}

// comparison is what a run's folder keeps of the baseline, so that it can be judged again without it.
// It leaves out the cases whose verdicts there are about other requests.
func (b *Baseline) comparison(cases []scenarios.Case) *history.Baseline {
	kept := &history.Baseline{Name: b.name, MaxPromptTokens: b.recorded.MaxPromptTokens, Verdicts: map[string]map[string]string{}}
	for _, c := range cases {
		then, found := b.caseNamed(c.Name)
		if !found || then.Digest != c.Digest() {
			continue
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
