package specs

import (
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
)

// Ginkgo passes a suite whose specs all skip. This node sees the specs of every process.
var _ = ginkgo.ReportAfterSuite("inferdiff tested something", func(report ginkgo.Report) {
	if reasons := allSkipped(report.SpecReports); reasons != nil {
		ginkgo.Fail("inferdiff: nothing was tested, as every case that ran was skipped:\n  " + strings.Join(reasons, "\n  "))
	}
})

// allSkipped returns the reasons of each container whose cases ran and were all skipped. One that a filter left out has no entries.
func allSkipped(specs types.SpecReports) (reasons []string) {
	for _, spec := range specs {
		if spec.State != types.SpecStateSkipped || len(spec.ReportEntries) == 0 || !slices.Contains(spec.Labels(), label) {
			continue
		}
		tested := slices.ContainsFunc(specs, func(other types.SpecReport) bool {
			return slices.Equal(other.ContainerHierarchyTexts, spec.ContainerHierarchyTexts) && other.State.Is(types.SpecStatePassed|types.SpecStateFailureStates)
		})
		if reason := strings.Join(spec.ContainerHierarchyTexts, " ") + ": " + spec.Failure.Message; !tested && !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
