package oracles

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// noCrossTalk searches each reply for the random values of every other request that the run has sent to the target.
type noCrossTalk struct{}

func (*noCrossTalk) Judge(v *view.Case) Result {
	var found verdicts.Findings
	secrets := slices.Sorted(maps.Keys(v.Secrets))
	for _, s := range v.Answered {
		var said strings.Builder
		for _, choice := range replies.Choices(s) {
			for _, c := range replies.Channels(choice) {
				said.WriteString(c.Text + "\n")
			}
		}
		for _, secret := range secrets {
			if strings.Contains(said.String(), secret) && !couldKnow(s, secret) {
				found.Add(s, "the reply holds a random value from another request", verdicts.Factf("the value", "%s, sent in %s", words.Quote(secret), v.Secrets[secret]))
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(v.Answered)
	case !slices.ContainsFunc(v.Answered, replies.HasOutput):
		return Inconclusive.Because("no reply had text to search")
	case !slices.ContainsFunc(samples.Filter(v.Answered, replies.HasOutput), func(s *history.Sample) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return !couldKnow(s, secret) })
	}):
		return Inconclusive.Because("too few requests had random values to look for; use echo, or a task with tools")
	}
	return Pass.Because("%s free of other requests' random values", words.Replies(len(v.Answered)))
}

func couldKnow(s *history.Sample, secret string) bool {
	return slices.Contains(s.Secrets, secret) || strings.Contains(s.Asked.Text(), secret) || strings.Contains(s.Answer, secret)
}
