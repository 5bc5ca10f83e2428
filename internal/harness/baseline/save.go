package baseline

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Kind tells a baseline from any other file.
var Kind = output.Kind{Name: "a baseline", Start: regexp.MustCompile(`^\s*\{\s*"baseline":\s*\d`)}

const toReplace = "to replace it all the same, remove it first"

// CheckReplaces refuses a run of cases that is bound to be worth less than the baseline at path, if one is there.
func CheckReplaces(path string, cases []scenarios.Case) error {
	if !output.Replaces(path) {
		return nil
	}
	old, err := Read(path)
	if err != nil {
		return fmt.Errorf("%w; %s", err, toReplace)
	}
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
	}
	if lacking := casesBesides(old, names); lacking != nil {
		return fmt.Errorf("the baseline %s has cases that this run lacks: %s; %s", path, someOf(lacking), toReplace)
	}
	return nil
}

func casesBesides(b *Baseline, names []string) (others []string) {
	for _, c := range b.Cases {
		if !slices.Contains(names, c.Name) {
			others = append(others, c.Name)
		}
	}
	return others
}

// Save writes the baseline of a run with this verdict. A first one may have defects. One that is there gives way
// only to a run that passed and is no worse in any check, or the next run would pass on what this one got wrong.
func (b *Baseline) Save(path string, verdict oracles.Verdict) error {
	if b.isEmpty() {
		return errors.New("the run exercised nothing")
	}
	if output.Replaces(path) {
		old, err := Read(path)
		if err == nil {
			err = b.checkNoWorse(old, verdict)
		}
		if err != nil {
			return fmt.Errorf("%s is kept, as %w; %s", path, err, toReplace)
		}
	}
	b.GGUF = modelfiles.Portable(b.GGUF)
	var text bytes.Buffer
	if err := b.Write(&text); err != nil {
		return err
	}
	return output.File{Path: path, Kind: Kind}.Write(text.Bytes())
}

// isEmpty is false for replies with logprobs alone, which is all that fidelity leaves without a reference.
func (b *Baseline) isEmpty() bool {
	for _, answer := range b.Answers {
		if len(answer.Steps) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(b.Cases, func(c Case) bool {
		verdicts := slices.Collect(maps.Values(c.Verdicts))
		return slices.Contains(verdicts, string(oracles.Pass)) || slices.Contains(verdicts, string(oracles.Fail))
	})
}

func (b *Baseline) checkNoWorse(old *Baseline, verdict oracles.Verdict) error {
	if verdict != oracles.Pass {
		return fmt.Errorf("the run's verdict is %s", verdict)
	}
	if old.Logprobs && !b.Logprobs {
		return errors.New("it has logprobs, and the server no longer gives them")
	}
	var worse []string
	places := b.places()
	for _, then := range old.Cases {
		if place, found := places[then.Name]; !found || isWorse(then, b.Cases[place]) {
			worse = append(worse, then.Name)
		}
	}
	if worse != nil {
		return fmt.Errorf("this run does worse, or tests less, in %s", someOf(worse))
	}
	return nil
}

// isWorse also counts a known failure and a skip, neither of which keeps a run from passing.
func isWorse(then, now Case) bool {
	const pass, skipped = string(oracles.Pass), string(oracles.Skipped)
	exercised := slices.ContainsFunc(slices.Collect(maps.Values(then.Verdicts)), func(verdict string) bool { return verdict != skipped })
	for oracle, verdict := range now.Verdicts {
		// A check that is not listed shows only when something is wrong, or when the case is cut short.
		was, listed := then.Verdicts[oracle]
		if !listed && verdict == skipped && slices.ContainsFunc(now.checks, func(check history.Check) bool { return check.Name == oracle }) {
			continue // The case has gained this check, so nothing is lost.
		}
		if verdict != pass && verdict != was && (was != skipped && exercised || !listed && verdict == string(oracles.Fail)) {
			return true
		}
	}
	return false
}
