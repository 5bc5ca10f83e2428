// Package reduce shrinks a failure to the few requests that still show it. docs/debugging.md has the method.
package reduce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
)

// Failure is a failing check of a stored run.
type Failure struct {
	Case   *history.Case
	Result oracles.Result
	// Repeat is the command that runs the whole case again.
	Repeat string
}

// Options describes a reduction.
type Options struct {
	Failure Failure
	// Run has the one target, its reference and the progress. The cases and the folder are not used.
	Run runner.Options
	// Patience is the number of trials in which the whole case must fail once. Trials limits them all.
	Patience, Trials int
}

// Reduction is the smallest script that was found.
type Reduction struct {
	Before, After Size
	// Failed of Checked runs of it failed in the end, each on a new server if it is ours to start.
	Failed, Checked int
	Trials          int
	// Unfinished says why a smaller script may exist, or is "".
	Unfinished string
	// Fixed is the scenario's verdict on the reference, which stands for a fixed server. It is empty if there is none to ask.
	Fixed oracles.Result

	failure Failure
	check   history.Check
	script  script
	last    seen
}

// Unreproduced is the error of a failure that does not show again as it was.
type Unreproduced struct{ error }

var errSpent = errors.New("--max-trials is spent")

type reducer struct {
	Options
	*scriptTester
	trials int
	// runs and failures are those of the scripts that are known to fail.
	runs, failures int
	last           seen
	trouble        error
	// ways are those in which the whole case fails. A candidate that fails in another shows another bug.
	ways []string
	// best is the smallest script so far, and bestOnReference is nil until the reference has run it.
	best            script
	bestOnReference *seen
}

// Run shrinks the failure. If it is interrupted or the server is lost once the failure has shown again, it returns what it has.
func Run(ctx context.Context, o Options) (_ *Reduction, err error) {
	tester := &scriptTester{options: o.Run, check: checkOf(o.Failure)}
	if tester.scratch, err = os.MkdirTemp("", "inferdiff-reduce-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, tester.release(), os.RemoveAll(tester.scratch)) }()
	whole := scriptOf(o.Failure.Case, tester.check)
	r := &reducer{Options: o, scriptTester: tester, best: whole, ways: ways(o.Failure.Result, sentIn(o.Failure.Case))}
	if len(whole) == 0 {
		return nil, Unreproduced{errors.New("the case sent no request, so there is nothing to shrink")}
	}
	if err := r.reproduce(ctx, whole); err != nil {
		return nil, err
	}
	var shown []int
	for _, evidence := range o.Failure.Result.Evidence {
		shown = append(shown, evidence.Exchange)
	}
	_, hasReference := r.referenceOptions()
	s := &shrinker{whole: whole, best: whole, needs: needsOf[r.check.Name], fails: func(candidate script, harmless bool) bool {
		return (harmless || hasReference) && r.stillFails(ctx, candidate, harmless)
	}}
	s.shrink(shown)
	reduction := &Reduction{Before: whole.size(), After: s.best.size(), failure: o.Failure, check: tester.check, script: s.best}
	if ctx.Err() != nil {
		reduction.Unfinished = "it was interrupted"
	} else if r.trouble != nil {
		reduction.Unfinished = r.trouble.Error()
	}
	if err = r.trouble; err == nil || errors.Is(err, errSpent) {
		err = r.verify(ctx, reduction, whole)
	}
	if err == nil && hasReference && ctx.Err() == nil {
		reduction.Fixed, err = r.onceFixed(ctx, s.best)
	}
	if _, unreproduced := errors.AsType[Unreproduced](err); unreproduced {
		return nil, err
	}
	if reduction.Trials, reduction.last = r.trials, r.last; ctx.Err() != nil {
		return reduction, nil
	}
	return reduction, err
}

func (r *reducer) try(ctx context.Context, s script) (seen, bool, error) {
	r.trials++
	size := s.size()
	r.Run.Progress.Status(fmt.Sprintf("trial %d: %s", r.trials, size))
	outcome, err := r.onTarget(ctx, s)
	// A request that has shrunk to nonsense is rightly refused, which is not the failure that we began with.
	return outcome, outcome.result.Verdict == oracles.Fail && (outcome.sent.refusals() == 0 || sentIn(r.Failure.Case).refusals() > 0), err
}

// tryAgain is try for a script that must fail in one of the ways that the whole case does.
func (r *reducer) tryAgain(ctx context.Context, s script) (seen, bool, error) {
	outcome, failed, err := r.try(ctx, s)
	return outcome, failed && slices.Contains(r.ways, ways(outcome.result, outcome.sent)[0]), err
}

// reproduce also takes a first measure of how often the failure shows.
func (r *reducer) reproduce(ctx context.Context, whole script) error {
	const fewestRuns = 3
	if err := r.checkUnpoisoned(ctx, whole); err != nil {
		return err
	}
	var outcome seen
	for r.runs < fewestRuns || r.failures == 0 && r.runs < r.Patience {
		var failed bool
		var err error
		if outcome, failed, err = r.try(ctx, whole); err != nil {
			return err
		}
		if r.runs++; failed {
			r.failures, r.last, r.ways = r.failures+1, outcome, append(r.ways, ways(outcome.result, outcome.sent)...)
		}
	}
	if r.failures == 0 {
		return Unreproduced{fmt.Errorf("%s did not fail again in %d runs of the case's %d requests; its last verdict was %s: %s",
			r.check.Name, r.runs, len(whole), outcome.result.Verdict, outcome.result.Summary)}
	}
	r.Run.Progress.Println(fmt.Sprintf("%s fails again, in %d of %d runs of %s", r.check.Name, r.failures, r.runs, whole.size()))
	return r.checkUnpoisoned(ctx, whole)
}

// checkUnpoisoned refuses a server that stays broken and that we cannot restart, on which any request would seem to be the cause.
func (r *reducer) checkUnpoisoned(ctx context.Context, whole script) error {
	first := whole[0]
	wasSound := !slices.ContainsFunc(r.Failure.Result.Evidence, func(e oracles.Evidence) bool { return e.Exchange == first.Number })
	if r.Run.Targets[0].Start != nil || !first.Sentinel || !wasSound {
		return nil
	}
	// An intermittent fault may strike once, but damage that lasts does every time.
	const runs = 3
	for range runs {
		if _, failed, err := r.try(ctx, whole[:1]); err != nil || !failed {
			return err
		}
	}
	return Unreproduced{errors.New("the server now fails even the easy request that it got right at first, so the damage lasts; " +
		"name it in inferdiff.yaml with a launch command, so that it can be restarted for each trial")}
}

// repeats is how often a candidate must pass to be given up, so that one which fails as often as the others is kept 19 times in 20.
func (r *reducer) repeats() int {
	const most = 20
	rate := r.Failure.shareOfCopies()
	if r.failures < r.runs {
		rate = min(rate, float64(r.failures)/float64(r.runs+1))
	}
	if rate >= 1 {
		return 1
	}
	return min(int(math.Ceil(math.Log(0.05)/math.Log(1-rate))), most)
}

// shareOfCopies is below 1 if only some of many copies of a request failed. The whole case may then fail every time, where one copy does not.
func (f Failure) shareOfCopies() float64 {
	const many = 4
	copies := 0
	for _, s := range f.Case.Samples {
		if len(f.Result.Evidence) > 0 && f.Result.Evidence[0].Exchange > 0 && bytes.Equal(s.Request, f.Case.Sample(f.Result.Evidence[0].Exchange).Request) {
			copies++
		}
	}
	// Only these checks count each reply that fails.
	if copies < many || !needsOf[f.Result.Oracle].anyReply || f.Result.Oracle == oracles.WellFormed {
		return 1
	}
	return float64(max(1, f.Result.Affected)) / float64(copies)
}

func (r *reducer) stillFails(ctx context.Context, candidate script, harmless bool) bool {
	for run, most := 1, r.repeats(); run <= most && r.trouble == nil; run++ {
		if r.trials >= r.Trials {
			r.trouble = errSpent
			break
		}
		used := r.kept != nil
		outcome, failed, err := r.tryAgain(ctx, candidate)
		if r.trouble = err; !failed {
			continue
		}
		if used && r.keeps {
			// An earlier trial may have damaged the server, so only new ones can tell.
			r.keeps = false
			defer func() { r.keeps = len(candidate) == 1 }()
			return r.stillFails(ctx, candidate, harmless)
		}
		var fair bool
		if fair, r.trouble = r.passesOnceFixed(ctx, candidate, harmless); !fair || r.trouble != nil {
			break
		}
		r.runs, r.failures, r.last, r.keeps = r.runs+run, r.failures+1, outcome, len(candidate) == 1
		r.Run.Progress.Println(fmt.Sprintf("trial %d: still fails with %s", r.trials, candidate.size()))
		return true
	}
	return false
}

// verify runs the result as a user will.
func (r *reducer) verify(ctx context.Context, reduction *Reduction, whole script) error {
	runs := max(3, 2*r.repeats())
	for r.keeps = false; reduction.Checked < runs && ctx.Err() == nil; reduction.Checked++ {
		outcome, failed, err := r.tryAgain(ctx, reduction.script)
		if err != nil {
			return err
		}
		if failed {
			reduction.Failed, r.last = reduction.Failed+1, outcome
		}
	}
	if reduction.Failed == 0 && ctx.Err() == nil {
		return Unreproduced{fmt.Errorf("%s failed on %s while shrinking, but in none of %d runs of that since", r.check.Name, reduction.After, runs)}
	}
	return r.checkUnpoisoned(ctx, whole)
}
