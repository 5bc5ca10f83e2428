package specs

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// run is one spec. Only a check that was exercised and held makes it green.
func (s *suite) run(ctx context.Context, c scenarios.Case) {
	report, dir, err := s.judge(ctx, c)
	var troubles, excuses string
	if err != nil {
		troubles = printable.Lines("error: "+err.Error()) + "\n"
	}
	passed, known := false, false
	for _, result := range report.Results {
		ginkgo.AddReportEntry(result.Oracle, entry{result}, ginkgo.ReportEntryVisibilityFailureOrVerbose)
		switch {
		case result.Known != "":
			known, excuses = true, "known to fail: "+result.Known
		case result.Verdict == oracles.Skipped:
			excuses = cmp.Or(excuses, result.Summary)
		case result.Verdict == oracles.Pass:
			passed = true
		default:
			troubles += result.Details()
		}
	}
	if troubles != "" && report.Results != nil {
		ginkgo.Fail(troubles + printable.Line(fmt.Sprintf("  %-16s %s", "run folder", dir)))
	}
	_ = os.RemoveAll(dir) // A folder that stays behind is no fault of the server's.
	switch {
	case troubles != "":
		ginkgo.Fail(troubles)
	case known || !passed:
		ginkgo.Skip(printable.Line(excuses))
	}
}

// entry is a result in Ginkgo's reports: a line for people, and all its fields in JSON.
type entry struct{ reports.Result }

func (e entry) String() string {
	text := string(e.Verdict) + ": " + e.Summary
	for _, note := range e.Notes {
		text += "; " + note
	}
	return printable.Line(text)
}

// judge runs a case in a new folder. The report has no results if it did not begin.
func (s *suite) judge(ctx context.Context, c scenarios.Case) (report *reports.Report, dir string, err error) {
	report = new(reports.Report)
	run, given := *s.base, s.setup()
	options := &run.Options
	if s.Reference != nil {
		options.ReferenceServer = &runner.Target{URL: s.Reference(), KeyVariable: s.ReferenceKeyVariable}
		given.Reference, _ = client.PublicURL(options.ReferenceServer.URL) // The run reports a bad one.
	}
	options.Cases, options.Flags = []scenarios.Case{c}, append(given.Flags(), s.Declared.Flags()...)
	if err = run.Add(runner.Target{URL: s.Target(), KeyVariable: s.KeyVariable, Declared: s.Declared}); err == nil {
		err = run.StartEngines(ctx, func(options engine.Options) (string, error) { return engineFor(ctx, options) })
	}
	if err == nil && s.Out != "" {
		err = os.MkdirAll(s.Out, 0o777)
	}
	if err == nil {
		options.Dir, err = os.MkdirTemp(s.Out, "inferdiff-"+c.Scenario+"-")
	}
	if err != nil {
		return report, "", err
	}
	outcome, err := runner.Run(ctx, *options)
	if outcome != nil {
		report = reports.New(outcome.Run, outcome.Results, outcome.Dir, []string{"inferdiff"})
		err = cmp.Or(err, report.Save())
	}
	return report, options.Dir, err
}
