//go:build linux && !nogpu

package opencl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/internal/device"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/opencl"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu/probe"
)

// Oclgrind needs libraries and settings that are fixed when a process starts, so the specs run this program again.
func TestMain(m *testing.M) {
	if len(os.Args) != 5 || os.Args[1] != "simulate" {
		os.Exit(m.Run())
	}
	if err := simulate(os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// The specs on PoCL are in package device.
func TestOpenCL(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "opencl")
}

const quickProbes, allProbes = "quick", ""

// simulate runs the quick probes, or all that have the filter in their name, with one piece of the source replaced.
func simulate(filter, old, replacement string) error {
	devices, err := opencl.Devices("liboclgrind-rt.so", strings.Replace(gpu.Source(), old, replacement, 1))
	if err != nil {
		return err
	}
	var probes []probe.Probe
	for _, p := range probe.All() {
		if strings.Contains(p.Name, filter) {
			probes = append(probes, p)
		}
	}
	if filter == quickProbes {
		probes = probe.Quick()
	}
	if len(probes) == 0 || devices[0].Name != "Oclgrind Simulator" {
		return errors.New("nothing was simulated")
	}
	return device.Compare(devices[0], probes)
}

// oclgrind returns all that a simulation prints. Oclgrind's findings do not change the exit status.
func oclgrind(ctx context.Context, filter, old, replacement string) (string, error) {
	libraries, _ := filepath.Glob(filepath.Join(testassets.Need("oclgrind"), "usr", "lib", "*"))
	headers, _ := filepath.Glob(filepath.Join(testassets.Need("oclgrind"), "usr", "lib", "*", "oclgrind", "*"))
	command := exec.CommandContext(ctx, os.Args[0], "simulate", filter, old, replacement)
	command.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraries, ":"), "OCLGRIND_PCH_DIR="+strings.Join(headers, ""),
		"OCLGRIND_DATA_RACES=1", "OCLGRIND_CHECK_API=1", "OCLGRIND_MAX_ERRORS=3")
	output, err := command.CombinedOutput()
	// Its compiler prints a count of warnings, which is no finding.
	return regexp.MustCompile(`^\d+ warnings? generated\.\n`).ReplaceAllString(string(output), ""), err
}

var _ = Describe("Under Oclgrind", func() {
	It("every kernel gives the CPU's bits, with no race or stray access", func(ctx context.Context) {
		Expect(oclgrind(ctx, quickProbes, "", "")).To(BeEmpty())
	})

	It("so do the other probes", Label("nightly", "weekly"), func(ctx context.Context) {
		Expect(oclgrind(ctx, allProbes, "", "")).To(BeEmpty())
	})

	DescribeTable("a planted mistake is found:", func(ctx context.Context, filter, old, replacement, finding string) {
		output, _ := oclgrind(ctx, filter, old, replacement)
		Expect(output).To(ContainSubstring(finding))
	},
		Entry("a missing barrier", "RMSNorm of 3", "= sum;\n\tBARRIER;", "= sum;", "data race"),
		Entry("a write past the end", "subnormal numbers of 3", "if (COLUMN < width) ROW(to, GROUP_Y)[COLUMN] +=", "ROW(to, GROUP_Y)[COLUMN] +=", "Invalid write"),
	)
})
