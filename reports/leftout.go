package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// leftOut is what a table shows for a case that a time limit or --fail-fast kept from its verdict.
const leftOut = "left out"

// Fails reports whether these results fail the run, given its known failures and its baseline.
func Fails(run *history.Run, results []oracles.Result) bool {
	return New(run, results, "", nil).Verdict == oracles.Fail
}

// isLeftOut is false for a failure or an error that the case had shown by then.
func (r Result) isLeftOut() bool { return r.LeftOut && !r.Verdict.Outranks(oracles.Inconclusive) }

func (c cell) isLeftOut() bool { return c.results != nil && c.leader().isLeftOut() }

// withoutVerdict names the scenarios that were left out whole, as the end of a tally.
func withoutVerdict(cells []cell) string {
	judged := map[cellKey]bool{}
	for _, c := range cells {
		if leader := c.leader(); !c.isLeftOut() && leader.Verdict != oracles.Skipped {
			judged[cellKey{leader.Target, leader.Scenario}] = true
		}
	}
	var names []string
	for _, c := range cells {
		if leader := c.leader(); c.isLeftOut() && !judged[cellKey{leader.Target, leader.Scenario}] && !slices.Contains(names, leader.Scenario) {
			names = append(names, leader.Scenario)
		}
	}
	const mostNamed = 12
	if names == nil {
		return ""
	} else if more := len(names) - mostNamed; more > 0 {
		names = append(names[:mostNamed], fmt.Sprintf("and %d more scenarios", more))
	}
	return "; no verdict on: " + strings.Join(names, ", ")
}
