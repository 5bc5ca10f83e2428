package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// whyNoHead ends a case that is about the MTP head before its first request, if the reference has none.
func (c *caseRun) whyNoHead() history.End {
	isAboutHead := slices.ContainsFunc(c.scenario.Checks, func(check scenarios.Check) bool { return check.Subject && check.Name == oracles.HeadDrafts })
	if why := oracles.WhyNoHead(c.target.reference.Describe()); isAboutHead && why != "" {
		return history.End{Lacks: history.FeatureMTP, Reason: why}
	}
	return history.End{}
}

// guess has the reference's MTP head guess the tokens of some of the case's replies.
func (c *caseRun) guess(ctx context.Context, numbers []int) error {
	for _, number := range numbers {
		c.progress.Status(fmt.Sprintf("%s: the reference's MTP head guesses reply %d", c.label, number))
		guesses, err := reference.Guess(ctx, c.target.reference, c.history().Sample(number))
		if err == nil {
			err = c.record(history.Event{Guesses: guesses})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
