package bisect

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/oracles"
)

// Finding is one check's verdict on one case.
type Finding struct {
	Case    string          `json:"case"`
	Oracle  string          `json:"oracle"`
	Verdict oracles.Verdict `json:"verdict"`
	Summary string          `json:"summary"`
}

func (f Finding) String() string { return f.Case + ": " + f.Oracle }

// trial is one run of some cases on a freshly started server.
type trial struct {
	Revision string `json:"revision"`
	// Problem says why the revision could not be built or started.
	Problem  string    `json:"problem,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	// Exercised is by case. Needs has, for each failure, the steps that a pass must have gone through to speak against it.
	Exercised map[string]exercise `json:"exercised,omitempty"`
	Needs     map[string][]string `json:"needs,omitempty"`
}

func (t trial) failures() []Finding {
	return slices.DeleteFunc(slices.Clone(t.Findings), func(f Finding) bool { return f.Verdict != oracles.Fail })
}

// on returns what a trial says of one failure of the bad end: Fail, Pass, or anything else if it says nothing.
func (s *search) on(t trial, failure Finding) Finding {
	found := t.reportedOn(failure)
	if why := t.whyUntested(failure, s.firstFailing.Needs[failure.String()]); found.Verdict == oracles.Pass && why != "" {
		return Finding{Verdict: oracles.Skipped, Summary: why}
	}
	return found
}

func (t trial) reportedOn(failure Finding) Finding {
	ofCase := slices.DeleteFunc(slices.Clone(t.Findings), func(f Finding) bool { return f.Case != failure.Case })
	if i := slices.IndexFunc(ofCase, func(f Finding) bool { return f.Oracle == failure.Oracle }); i >= 0 {
		return ofCase[i]
	}
	if i := slices.IndexFunc(ofCase, func(f Finding) bool { return f.Oracle == oracles.WellFormed && f.Verdict != oracles.Pass }); i >= 0 {
		return Finding{Verdict: oracles.Inconclusive, Summary: ofCase[i].Summary}
	}
	if len(ofCase) == 0 {
		return Finding{Verdict: oracles.Error, Summary: t.Problem}
	}
	// The rules for every reply are reported only when they fail, and the case was not cut short.
	return Finding{Verdict: oracles.Pass}
}

// Limits say when a search ends.
type Limits struct {
	// Confidence is the chance of being right at which it stops.
	Confidence float64
	// Patience is the number of trials in which the bad end must fail once.
	Patience int
	Trials   int
}

// Unsettled is the error of a search whose ends are not what they were said to be.
type Unsettled struct{ error }

func unsettledf(format string, args ...any) error { return Unsettled{fmt.Errorf(format, args...)} }

// search decides what to try. Given the same trials it makes the same choices, which is how a journal resumes it.
type search struct {
	Timeline
	Limits
	// try runs the named cases, or all if there are none.
	try    func(revision int, cases []string) (trial, error)
	report func(text string)

	belief *belief
	// firstFailing is the trial in which the bad end first failed.
	firstFailing trial
	followed     Finding
	cases        []string
	tallies      map[int]*tally
	trials       int
	latest       int
}

type tally struct{ failed, passed, undecided int }

func (s *search) run() (*Conclusion, error) {
	s.belief, s.tallies = newBelief(s.Timeline), map[int]*tally{}
	others, err := s.confirmEnds()
	if err != nil {
		return nil, err
	}
	for s.trials < s.Trials {
		if _, chance := s.belief.suspects(); chance >= s.Confidence {
			break
		}
		revision, found := s.belief.next(s.latest)
		if !found {
			break
		}
		t, err := s.make(revision, s.cases)
		if err != nil {
			return nil, err
		}
		s.weigh(revision, t)
	}
	return s.conclude(others)
}

// rules names the checks that the search follows, or may yet.
func (s *search) rules() (names []string) {
	for _, failure := range s.firstFailing.failures() {
		names = append(names, failure.Oracle)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s *search) make(revision int, cases []string) (trial, error) {
	s.trials, s.latest = s.trials+1, revision
	return s.try(revision, cases)
}

func (s *search) weigh(revision int, t trial) {
	if s.tallies[revision] == nil {
		s.tallies[revision] = &tally{}
	}
	count, finding, word := s.tallies[revision], s.on(t, s.followed), ""
	switch finding.Verdict {
	case oracles.Fail:
		count.failed, word = count.failed+1, "fails"
		s.belief.observe(revision, true)
	case oracles.Pass:
		count.passed, word = count.passed+1, "passes"
		s.belief.observe(revision, false)
	default:
		count.undecided, word = count.undecided+1, "settles nothing: "+finding.Summary
		// A revision that has given verdicts earns more tries.
		if decided := count.failed + count.passed; t.Problem != "" && decided == 0 || count.undecided > 1+2*decided {
			s.belief.untestable, word = append(s.belief.untestable, revision), "is skipped: "+finding.Summary
		}
	}
	s.report(s.label(revision) + " " + word)
}

// confirmEnds picks the failure to follow and the cases that show it, and returns the bad end's other failures.
func (s *search) confirmEnds() (others []Finding, err error) {
	good, bad := s.ends()
	atBad, err := s.repeatAtEnd("bad", bad, nil, s.Patience, func(t trial) bool { return len(t.failures()) > 0 })
	if err != nil {
		return nil, err
	}
	s.firstFailing = atBad[len(atBad)-1]
	failures := s.firstFailing.failures()
	if len(failures) == 0 {
		return nil, unsettledf("the bad end, %s, did not fail in %d trials; check the selection of cases and --seed, or raise --patience", s.label(bad), len(atBad))
	}
	var cases []string
	for _, failure := range failures {
		cases = slices.Compact(append(cases, failure.Case))
	}
	atGood, err := s.repeatAtEnd("good", good, cases, len(atBad), func(trial) bool { return false })
	if err != nil {
		return nil, err
	}
	gravest := func(failure Finding) Finding {
		var seen []Finding
		for _, t := range atGood {
			seen = append(seen, s.on(t, failure))
		}
		for _, verdict := range []oracles.Verdict{oracles.Fail, oracles.Pass} {
			if i := slices.IndexFunc(seen, func(f Finding) bool { return f.Verdict == verdict }); i >= 0 {
				return seen[i]
			}
		}
		return seen[0]
	}
	fresh := slices.DeleteFunc(slices.Clone(failures), func(f Finding) bool { return gravest(f).Verdict != oracles.Pass })
	if len(fresh) == 0 {
		there := gravest(failures[0])
		return nil, unsettledf("the good end, %s, passes nothing that the bad end fails; its verdict on %s is %s: %s", s.label(good), failures[0], there.Verdict, there.Summary)
	}
	s.followed = fresh[0]
	s.report(fmt.Sprintf("following %s: %s", s.followed, s.followed.Summary))
	if atBad, err = s.narrow(bad, atBad); err != nil {
		return nil, err
	}
	if s.cases == nil && slices.ContainsFunc(s.firstFailing.Findings, func(f Finding) bool { return !slices.Contains(cases, f.Case) }) {
		// The good end has passed only without the cases that bring the failure on.
		if atGood, err = s.repeatAtEnd("good", good, nil, len(atGood), func(trial) bool { return false }); err != nil {
			return nil, err
		}
	}
	for _, t := range atBad {
		s.weigh(bad, t)
	}
	for _, t := range atGood {
		s.weigh(good, t)
	}
	return fresh[1:], nil
}

// narrow finds out whether the failing case fails without the others, and returns the trials that bear on the choice.
func (s *search) narrow(bad int, withAll []trial) ([]trial, error) {
	fails := func(t trial) bool { return s.on(t, s.followed).Verdict == oracles.Fail }
	if !slices.ContainsFunc(withAll[0].Findings, func(f Finding) bool { return f.Case != s.followed.Case }) {
		return withAll, nil
	}
	alone, err := s.repeatAtEnd("bad", bad, []string{s.followed.Case}, s.Patience, fails)
	if err != nil {
		return nil, err
	}
	if !fails(alone[len(alone)-1]) {
		s.report("it does not fail alone, so every trial runs all the cases")
		return withAll, nil
	}
	s.cases = []string{s.followed.Case}
	return append(withAll, alone...), nil
}

func (s *search) repeatAtEnd(end string, revision int, cases []string, most int, enough func(trial) bool) (made []trial, _ error) {
	for len(made) < most {
		t, err := s.make(revision, cases)
		if err != nil {
			return nil, err
		}
		if t.Problem != "" {
			return nil, fmt.Errorf("the %s end, %s, cannot be tested: %s", end, s.label(revision), t.Problem)
		}
		s.report(fmt.Sprintf("the %s end, %s, fails %d of %d checks", end, s.label(revision), len(t.failures()), len(t.Findings)))
		if made = append(made, t); enough(t) {
			break
		}
	}
	return made, nil
}
