package reduce

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	quotation = regexp.MustCompile(quoted)
	// particulars are the quotations, counts and plurals, which change as a case shrinks.
	particulars = regexp.MustCompile(quoted + `|\d+(?: of \d+)?|(?:ies|y|s)\b|\b(?:is|are|has|have)\b`)
	afterClause = regexp.MustCompile(`[,;:(].*`)
)

// ways says how each piece of a failure's evidence fails, in words that do not depend on the prompt.
// One check has many: a lost call is another bug than a garbled one, and an HTTP 500 than a dropped connection.
func ways(result oracles.Result, sent script) (all []string) {
	clause := func(text string) string {
		return afterClause.ReplaceAllString(particulars.ReplaceAllString(text, ""), "")
	}
	if len(result.Evidence) == 0 {
		return []string{clause(result.Summary)}
	}
	for _, evidence := range result.Evidence {
		way := clause(result.Summary)
		for _, fact := range evidence.Facts {
			switch fact.Label {
			case "what is wrong", "symptom":
				way = clause(fact.Text)
			case "expected":
				if result.Oracle == scenarios.Expect { // Its summary opens with a step's name, which a script does not keep.
					way = fact.Text
				}
			case "leak":
				way = quotation.FindString(fact.Text)
			}
		}
		for _, e := range sent {
			if e.Number == evidence.Exchange {
				way += fmt.Sprint(" HTTP ", e.Response.Status)
			}
		}
		all = append(all, strings.Join(strings.Fields(way), " "))
	}
	return all
}
