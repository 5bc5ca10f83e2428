package oracles

import (
	"fmt"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// JudgeCrash is the well-formed result of a case that is to answer for a crash. It fails only if no other case can be to blame, or if load may be.
func JudgeCrash(c *history.Case, crash *history.Crash) Result {
	const mostNamed = 4
	var names []string
	var shown []Evidence
	for _, suspect := range crash.Suspects[:min(len(crash.Suspects), mostNamed)] {
		s, name := c.Read(suspect.Exchange), nameOf(suspect, c.Plan.Name)
		evidence := verdicts.EvidenceOf(s, Fact{Label: "suspect", Text: name})
		if s.Reply.Error != nil || s.Response.Failure != nil {
			evidence.Facts = append(evidence.Facts, verdicts.BodyFacts(s)...)
		}
		// The case's exchanges are not there to look up, or this is not one of them.
		if number := suspect.Exchange.Number; crash.Within(c.Plan.Name) && (number <= c.Forgotten || number > c.Forgotten+len(c.Samples)) {
			evidence.Exchange = 0
		}
		if crash.InFlight() > 0 && suspect.Case != c.Plan.Name {
			evidence.Exchange = 0
		}
		names, shown = append(names, name), append(shown, evidence)
	}
	blame := strings.Join(names, ", or ")
	if more := len(crash.Suspects) - len(names); more > 0 {
		blame += fmt.Sprintf(", or one of %d more", more)
	}
	verdict := Error
	underLoad := crash.InFlight() > 0 && !crash.Proven
	if crash.ByServer && (crash.Within(c.Plan.Name) || underLoad) {
		verdict = Fail
	}
	result := verdict.Because("%s; it came with %s", crash.How, blame)
	switch {
	case crash.Proven:
		result = verdict.Because("%s; the cause is %s, which also kills a restarted server", crash.How, blame)
	case !crash.ByServer:
		result = verdict.Because("%s; if it has died, suspect %s", crash.How, blame)
	}
	if underLoad {
		result.Summary = map[bool]string{true: "only under load: ", false: "under load: "}[crash.Cleared > 0] + result.Summary
	}
	result = result.Showing(shown...).
		Noting(underLoad, "up to %d requests were in flight; --parallel 1 sends one at a time", crash.InFlight()).
		Noting(!crash.Proven && crash.Cleared > 0, "a restarted server survived each of the last %s alone", words.Plural(crash.Cleared, "request", "requests")).
		Noting(!crash.Proven && crash.Cleared == 0 && len(crash.Suspects) > 1, "with a launch command, inferdiff would restart the server to tell which")
	result.Target, result.Scenario, result.Case, result.Oracle = c.Target.Name, c.Plan.Scenario, c.Plan.Name, WellFormed
	return result
}

func nameOf(suspect history.Candidate, ownCase string) string {
	if suspect.Case == "" {
		return "the probe " + string(suspect.Exchange.Request)
	}
	name := fmt.Sprintf("request %d (%s)", suspect.Exchange.Number, suspect.Exchange.Step)
	if suspect.Scoring {
		name = "the scoring of " + name
	}
	if suspect.Case != ownCase {
		name += " of " + suspect.Case
	}
	return name
}
