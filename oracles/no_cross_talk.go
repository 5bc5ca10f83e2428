package oracles

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// noCrossTalk searches each reply for the random values of every other request that the run has sent to the target.
type noCrossTalk struct{}

func (*noCrossTalk) judge(q *inquiry) Result {
	var found findings
	secrets := slices.Sorted(maps.Keys(q.Secrets))
	for _, s := range q.answered {
		var said strings.Builder
		for _, choice := range choicesOf(s) {
			for _, c := range channels(choice) {
				said.WriteString(c.text + "\n")
			}
		}
		for _, secret := range secrets {
			if strings.Contains(said.String(), secret) && !couldKnow(s, secret) {
				found.add(s, "the reply holds a random value from another request", factf("the value", "%s, sent in %s", quote(secret), q.Secrets[secret]))
			}
		}
	}
	switch {
	case found.any():
		return found.failure(q.answered)
	case !slices.ContainsFunc(q.answered, saysSomething):
		return verdictf(Inconclusive, "no reply had text to search")
	case !slices.ContainsFunc(those(q.answered, saysSomething), func(s *history.Sample) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return !couldKnow(s, secret) })
	}):
		return verdictf(Inconclusive, "too few requests had random values to look for; use echo, or a task with tools")
	}
	return verdictf(Pass, "%s free of other requests' random values", replies(len(q.answered)))
}

func couldKnow(s *history.Sample, secret string) bool {
	return slices.Contains(s.Secrets, secret) || strings.Contains(s.Asked.Text(), secret) || strings.Contains(s.Answer, secret)
}
