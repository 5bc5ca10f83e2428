package judge

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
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
	first  map[verdicts.Verdict]verdicts.Result
	rounds map[verdicts.Verdict]int
	// affected counts the replies that failed, and streak the latest rounds that did.
	affected, streak int
	// sound counts the replies in the rounds that passed, and decoded their tokens.
	sound, decoded int
	// onset says when the first failure came.
	onset string
	// sum is set for a check that judges the sum of the rounds.
	sum verdicts.Sum
}

// Add judges the round that the case now holds, and returns its results.
func (s *Soak) Add(set Set, c *history.Case) []verdicts.Result {
	round := *c
	round.End = nil
	results, _ := set.Judge(&round, nil)
	s.rounds++
	decoded := 0
	for _, sample := range c.Samples {
		if sample.Reply.Usage != nil {
			decoded += sample.Reply.Usage.CompletionTokens
		}
	}
	for _, result := range results {
		// With nothing to show, a check is inconclusive only because the round had no request for it.
		if result.Verdict == verdicts.Inconclusive && len(result.Evidence) == 0 && result.Lacks == "" {
			result.Verdict, result.Lacks = verdicts.Skipped, history.FeatureRequest
		}
		check := s.check(result.Oracle)
		if check.sum == nil {
			check.sum = result.Sum
		} else if result.Sum != nil {
			check.sum.Merge(result.Sum)
		}
		if check.rounds[result.Verdict]++; check.rounds[result.Verdict] == 1 {
			check.first[result.Verdict] = result
		}
		if result.Verdict == verdicts.Pass {
			check.sound, check.decoded = check.sound+len(samples.Filter(c.Samples, replies.Answered)), check.decoded+decoded
		}
		if result.Verdict == verdicts.Fail {
			if check.affected += max(1, result.Affected); check.onset == "" {
				check.onset = s.progress()
			}
		}
	}
	for _, check := range s.checks {
		if check.streak++; !slices.ContainsFunc(results, func(r verdicts.Result) bool { return r.Oracle == check.name && r.Verdict == verdicts.Fail }) {
			check.streak = 0
		}
	}
	s.requests, s.decoded = s.requests+len(c.Samples), s.decoded+decoded
	return results
}

// Settled reports whether a check that sums the rounds has seen enough of them.
func (s *Soak) Settled() bool {
	return slices.ContainsFunc(s.checks, func(c *soakCheck) bool { return c.sum != nil && c.sum.Settled() })
}

func (s *Soak) check(name string) *soakCheck {
	i := slices.IndexFunc(s.checks, func(c *soakCheck) bool { return c.name == name })
	if i < 0 {
		i, s.checks = len(s.checks), append(s.checks, &soakCheck{name: name, first: map[verdicts.Verdict]verdicts.Result{}, rounds: map[verdicts.Verdict]int{}})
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
func (s *Soak) Results(set Set, c *history.Case, required []history.Feature) []verdicts.Result {
	if s.rounds == 0 {
		results, _ := set.Judge(c, required)
		return results
	}
	var results []verdicts.Result
	if c.End != nil && c.End.Reason != "" {
		stopped := verdicts.Error.Because("%s, after %s", c.End.Reason, s.progress())
		stopped.Oracle = WellFormed
		results = append(results, stopped)
	}
	// The check that sums the rounds leads, whichever was heard of first.
	slices.SortStableFunc(s.checks, func(a, b *soakCheck) int {
		return map[bool]int{true: 1}[b.sum != nil] - map[bool]int{true: 1}[a.sum != nil]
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

func (s *Soak) result(check *soakCheck, isTraffic bool) verdicts.Result {
	// On thousands of a user's own prompts, a sound model loops now and then.
	const modelsOwn, tooMany = 0.02, 0.05
	// A few rounds in which a weak model slips do not outweigh the rest. No model accounts for a request that gets no reply.
	outweighs := func(rounds int) bool { return rounds > 0 && (check.name == WellFormed || 10*rounds > s.rounds) }
	low, high := stats.Tally{Bad: min(check.affected, s.requests), Total: s.requests}.Interval()
	firstOf := func(verdict verdicts.Verdict, format string) verdicts.Result {
		result := check.first[verdict]
		result.Summary = fmt.Sprintf(format, check.rounds[verdict], s.rounds, result.Summary)
		return result
	}
	var result verdicts.Result
	switch rounds := check.rounds; {
	case check.sum != nil:
		return check.sum.Result()
	case isTraffic && check.name == "no-degeneration" && rounds[verdicts.Fail] > 0 && low <= modelsOwn:
		result = verdicts.Inconclusive.Because("%d of %s degenerate, which the model alone may explain: %s", check.affected, words.Replies(s.requests), check.first[verdicts.Fail].Summary).
			Showing(check.first[verdicts.Fail].Evidence...)
		if result.Basis = check.first[verdicts.Fail].Basis; high < tooMany {
			result.Verdict = verdicts.Pass
		}
	case rounds[verdicts.Fail] > 0:
		result = check.first[verdicts.Fail]
		result.Summary = fmt.Sprintf("%s of requests fail (%s to %s), first after %s: %s",
			words.Percent(float64(check.affected)/float64(s.requests)), words.Percent(low), words.Percent(high), check.onset, result.Summary)
		result = result.Noting(check.streak > 2 && check.streak == rounds[verdicts.Fail], "it has failed in each of the %d rounds since", check.streak)
	case rounds[verdicts.Error] > 0:
		return firstOf(verdicts.Error, "in %d of %d rounds: %s")
	case outweighs(rounds[verdicts.Inconclusive]) || rounds[verdicts.Inconclusive] > rounds[verdicts.Pass]:
		return firstOf(verdicts.Inconclusive, "in %d of %d rounds: %s")
	case rounds[verdicts.Pass] == 0:
		return firstOf(verdicts.Skipped, "%d of %d rounds could not be judged: %s")
	default:
		_, high = stats.Tally{Total: check.sound}.Interval()
		result = verdicts.Pass.Because("no failure in %s, which rules out a rate above %s", describeLoad(check.sound, check.decoded), words.Percent(high)).
			Noting(rounds[verdicts.Inconclusive] > 0, "%d of %d rounds were inconclusive", rounds[verdicts.Inconclusive], s.rounds)
		result.Basis = check.first[verdicts.Pass].Basis
	}
	result.Figures = map[string]float64{
		"requests": float64(s.requests), "decoded_tokens": float64(s.decoded), "failed": float64(check.affected), "rate_low": low, "rate_high": high,
	}
	return result
}
