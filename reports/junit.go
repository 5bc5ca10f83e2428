package reports

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     seconds `xml:"time,attr"`
}

// seconds are whole milliseconds, so that the parts add up to the totals as they are written.
type seconds time.Duration

func (s seconds) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.3f", time.Duration(s).Seconds()), nil
}

// timestamp has no zone, which JUnit's schema forbids.
type timestamp struct{ time.Time }

func (t timestamp) MarshalText() ([]byte, error) {
	return t.UTC().AppendFormat(nil, "2006-01-02T15:04:05"), nil
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name      string    `xml:"name,attr"`
	Timestamp timestamp `xml:"timestamp,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    seconds       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
	// started is zero if the case sent no request.
	started time.Time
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
			i, report.Suites = len(report.Suites), append(report.Suites, &junitSuite{Name: suiteName})
		}
		if first := &report.Suites[i].Timestamp; !c.started.IsZero() && (first.IsZero() || c.started.Before(first.Time)) {
			first.Time = c.started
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
	for _, suite := range report.Suites {
		suite.Timestamp.Time = cmp.Or(suite.Timestamp.Time, r.run.Started)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func (n *junitCounts) count(c junitCase) {
	n.Time += c.Time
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
	test := junitCase{Name: printable.Line(leader.Case), Time: seconds(leader.Elapsed.Round(time.Millisecond)), started: leader.Started}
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
