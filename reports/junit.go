package reports

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name      string `xml:"name,attr"`
	Timestamp string `xml:"timestamp,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each scenario on each target. A wrong answer is a failure. A case that could not
// run or was not settled is an error, and so is a run that tested nothing, since none of them may show green.
func (r *Report) WriteJUnit(w io.Writer) error {
	report := junitReport{Name: "inferdiff"}
	add := func(suiteName string, c junitCase) {
		i := slices.IndexFunc(report.Suites, func(s *junitSuite) bool { return s.Name == suiteName })
		if i < 0 {
			i, report.Suites = len(report.Suites), append(report.Suites, &junitSuite{Name: suiteName, Timestamp: r.run.Started.UTC().Format("2006-01-02T15:04:05")})
		}
		c.Class = suiteName
		report.Suites[i].Cases = append(report.Suites[i].Cases, c)
		report.Suites[i].count(c)
		report.count(c)
	}
	for _, c := range r.cells() {
		name := c.leader().Scenario
		if len(r.run.Targets) > 1 {
			name += " on " + c.leader().Target
		}
		add(printable.Line(name), c.junit())
	}
	if needsAttention(r.Verdict) && report.Failures+report.Errors == 0 {
		add("inferdiff", junitCase{Name: "something was tested", Error: &junitProblem{Message: "no check was exercised and held", Type: string(r.Verdict)}})
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func (n *junitCounts) count(c junitCase) {
	switch n.Tests++; {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

func (c cell) junit() junitCase {
	leader := c.leader()
	test := junitCase{Name: printable.Line(leader.Case)}
	problem := &junitProblem{Message: printable.Line(leader.Oracle + ": " + leader.Summary), Type: string(leader.Verdict)}
	var lines []string
	for _, result := range c.results {
		lines = append(lines, printable.Line(string(result.Verdict)+" "+result.Oracle+": "+result.Summary))
		for _, note := range result.Notes {
			lines = append(lines, printable.Line("  note: "+note))
		}
		if result.isNews() {
			problem.Text += result.Details()
		}
	}
	switch test.Output = strings.Join(lines, "\n"); {
	case leader.Known != "":
		test.Skipped = &junitProblem{Message: printable.Line("known to fail: " + leader.Known)}
	case leader.Verdict == oracles.Skipped:
		test.Skipped = &junitProblem{Message: problem.Message}
	case leader.Verdict == oracles.Fail:
		test.Failure = problem
	case leader.Verdict != oracles.Pass:
		test.Error = problem
	}
	return test
}
