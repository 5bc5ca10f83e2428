package e2e_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
)

// ci/test runs a spec on each core. Slow ones start first, so that no core is left to finish alone.
const (
	slowest = SpecPriority(2)
	slow    = SpecPriority(1)
)

var (
	// weekly is for a campaign, of which the nightly run has a sample.
	weekly = Label("nightly", "weekly")
	// notAtNight is for a spec whose work a nightly one repeats.
	notAtNight = Label("not-at-night")
)

// tonightsSeed is Ginkgo's, which ci/test takes from the date.
func tonightsSeed() string {
	seed := strconv.FormatInt(GinkgoRandomSeed(), 10)
	AddReportEntry("repeat with -ginkgo.seed=" + seed)
	return seed
}

var _ = ReportAfterSuite("The slowest specs", func(report Report) {
	specs := report.SpecReports.WithLeafNodeType(types.NodeTypeIt).WithState(types.SpecStatePassed | types.SpecStateFailureStates)
	slices.SortFunc(specs, func(a, b SpecReport) int { return cmp.Compare(b.RunTime, a.RunTime) })
	var table strings.Builder
	for _, spec := range specs[:min(len(specs), 30)] {
		fmt.Fprintf(&table, "\n%5.0f s  %-6s  %s", spec.RunTime.Seconds(), spec.State, spec.FullText())
	}
	AddReportEntry("durations", table.String())
})
