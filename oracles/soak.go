package oracles

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/runner/history"
)

// Soak sums up a case whose rounds are judged one by one and then forgotten. Its zero value has seen no round.
type Soak struct {
	rounds, requests, decoded int
	checks                    []*soakCheck
}

// soakCheck is what one check has made of the rounds so far.
type soakCheck struct {
	name string
	// first has the first result with each verdict, and rounds counts them.
	first  map[Verdict]Result
	rounds map[Verdict]int
	// affected counts the replies that failed, and streak the latest rounds that did.
	affected, streak int
	// sound counts the replies in the rounds that passed, and decoded their tokens.
	sound, decoded int
	// onset says when the first failure came.
	onset string
	// agreement is set for a check that judges the sum of the rounds.
	agreement *agreement
}

// Add judges the round that the case now holds, and returns its results.
func (s *Soak) Add(c *history.Case) []Result {
	round := *c
	round.End = nil
	results, _ := Judge(&round, nil)
	s.rounds++
	decoded := 0
	for _, sample := range c.Samples {
		if sample.Reply.Usage != nil {
			decoded += sample.Reply.Usage.CompletionTokens
		}
	}
	for _, result := range results {
		// With nothing to show, a check is inconclusive only because the round had no request for it.
		if result.Verdict == Inconclusive && len(result.Evidence) == 0 && result.Lacks == "" {
			result.Verdict, result.Lacks = Skipped, history.FeatureRequest
		}
		check := s.check(result.Oracle)
		if result.agreement != nil {
			check.agreement = cmp.Or(check.agreement, new(agreement))
			check.agreement.merge(result.agreement)
		}
		if check.rounds[result.Verdict]++; check.rounds[result.Verdict] == 1 {
			check.first[result.Verdict] = result
		}
		if result.Verdict == Pass {
			check.sound, check.decoded = check.sound+len(those(c.Samples, hasReply)), check.decoded+decoded
		}
		if result.Verdict == Fail {
			if check.affected += max(1, result.affected); check.onset == "" {
				check.onset = s.progress()
			}
		}
	}
	for _, check := range s.checks {
		if check.streak++; !slices.ContainsFunc(results, func(r Result) bool { return r.Oracle == check.name && r.Verdict == Fail }) {
			check.streak = 0
		}
	}
	s.requests, s.decoded = s.requests+len(c.Samples), s.decoded+decoded
	return results
}

// Settled reports whether a check that sums the rounds has seen enough of them.
func (s *Soak) Settled() bool {
	return slices.ContainsFunc(s.checks, func(c *soakCheck) bool { return c.agreement != nil && c.agreement.settled() })
}

func (s *Soak) check(name string) *soakCheck {
	i := slices.IndexFunc(s.checks, func(c *soakCheck) bool { return c.name == name })
	if i < 0 {
		i, s.checks = len(s.checks), append(s.checks, &soakCheck{name: name, first: map[Verdict]Result{}, rounds: map[Verdict]int{}})
	}
	return s.checks[i]
}

func (s *Soak) progress() string { return describeLoad(s.requests, s.decoded) }

func describeLoad(requests, decoded int) string {
	text := humanize.Comma(int64(requests)) + " requests"
	if decoded > 0 {
		text += " and " + humanize.Comma(int64(decoded)) + " decoded tokens"
	}
	return text
}

// Results returns each check's verdict on all the rounds. The case gives the names, and why it ended.
func (s *Soak) Results(c *history.Case, required []history.Feature) []Result {
	if s.rounds == 0 {
		results, _ := Judge(c, required)
		return results
	}
	var results []Result
	if c.End != nil && c.End.Reason != "" {
		stopped := verdictf(Error, "%s, after %s", c.End.Reason, s.progress())
		stopped.Oracle = wellFormedName
		results = append(results, stopped)
	}
	// The check that sums the rounds leads, whichever was heard of first.
	slices.SortStableFunc(s.checks, func(a, b *soakCheck) int {
		return map[bool]int{true: 1}[b.agreement != nil] - map[bool]int{true: 1}[a.agreement != nil]
	})
	for _, check := range s.checks {
		result := s.result(check, c.Plan.Traffic > 0)
		result.Oracle = check.name
		results = append(results, result)
	}
	if len(results) > 0 {
		results = addLeftOut(results, c, required)
	}
	label(results, c, required)
	return results
}

func (s *Soak) result(check *soakCheck, isTraffic bool) Result {
	// On thousands of a user's own prompts, a sound model loops now and then.
	const modelsOwn, tooMany = 0.02, 0.05
	// A few rounds in which a weak model slips do not outweigh the rest. No model accounts for a request that gets no reply.
	outweighs := func(rounds int) bool { return rounds > 0 && (check.name == wellFormedName || 10*rounds > s.rounds) }
	low, high := stats.Tally{Bad: min(check.affected, s.requests), Total: s.requests}.Interval()
	var result Result
	switch rounds := check.rounds; {
	case check.agreement != nil:
		return check.agreement.result()
	case isTraffic && check.name == "no-degeneration" && rounds[Fail] > 0 && low <= modelsOwn:
		result = verdictf(Inconclusive, "%d of %s degenerate, which the model alone may explain: %s", check.affected, replies(s.requests), check.first[Fail].Summary).
			showing(check.first[Fail].Evidence...)
		if result.Basis = check.first[Fail].Basis; high < tooMany {
			result.Verdict = Pass
		}
	case rounds[Fail] > 0:
		result = check.first[Fail]
		result.Summary = fmt.Sprintf("%s of requests fail (%s to %s), first after %s: %s",
			percent(float64(check.affected)/float64(s.requests)), percent(low), percent(high), check.onset, result.Summary)
		result = result.noting(check.streak > 2 && check.streak == rounds[Fail], "it has failed in each of the %d rounds since", check.streak)
	case rounds[Error] > 0:
		result = check.first[Error]
		result.Summary = fmt.Sprintf("in %d of %d rounds: %s", rounds[Error], s.rounds, result.Summary)
		return result
	case outweighs(rounds[Inconclusive]) || rounds[Inconclusive] > rounds[Pass]:
		result = check.first[Inconclusive]
		result.Summary = fmt.Sprintf("in %d of %d rounds: %s", rounds[Inconclusive], s.rounds, result.Summary)
		return result
	case rounds[Pass] == 0:
		result = check.first[Skipped]
		result.Summary = fmt.Sprintf("%d of %d rounds could not be judged: %s", rounds[Skipped], s.rounds, result.Summary)
		return result
	default:
		_, high = stats.Tally{Total: check.sound}.Interval()
		result = verdictf(Pass, "no failure in %s, which rules out a rate above %s", describeLoad(check.sound, check.decoded), percent(high)).
			noting(rounds[Inconclusive] > 0, "%d of %d rounds were inconclusive", rounds[Inconclusive], s.rounds)
		result.Basis = check.first[Pass].Basis
	}
	result.Figures = map[string]float64{
		"requests": float64(s.requests), "decoded_tokens": float64(s.decoded), "failed": float64(check.affected), "rate_low": low, "rate_high": high,
	}
	return result
}

func percent(share float64) string {
	if share >= 0.1 {
		return fmt.Sprintf("%.0f%%", 100*share)
	}
	return fmt.Sprintf("%.2g%%", 100*share)
}
