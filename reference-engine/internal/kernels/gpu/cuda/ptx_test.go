package cuda

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// The host code's specs are in package device, and ci/test checks that the PTX is up to date.
func TestCUDA(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "cuda")
}

var _ = Describe("The PTX", func() {
	find := func(pattern string) []string { return regexp.MustCompile(pattern).FindAllString(ptx, 3) }

	It("is for the oldest driver and GPU that are accepted", func() {
		Expect(find(`(?m)^\.(version|target) .*`)).To(Equal([]string{".version 8.0", ".target sm_75"}))
	})

	It("leaves the driver no freedom in rounding", func() {
		Expect(find(`\bfma\.rn\.f32`)).NotTo(BeEmpty())
		Expect(find(`\S+\.(approx|full|ftz)\b\S*`)).To(BeEmpty())
		// Without a rounding mode, a product and a sum may be fused.
		Expect(find(`\b(add|sub|mul|mad)\.f32`)).To(BeEmpty())
	})

	DescribeTable("assembles, with the tiles in registers,", func(ctx context.Context, target string) {
		output, err := exec.CommandContext(ctx, testassets.Need("ptxas/bin/ptxas"), "--gpu-name", target, "--verbose",
			"--output-file", filepath.Join(GinkgoT().TempDir(), "kernels.cubin"), "kernels.ptx").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
		frames := regexp.MustCompile(`(\d+) bytes stack frame`).FindAllSubmatch(output, -1)
		Expect(frames).To(HaveLen(strings.Count(ptx, ".entry ")))
		for _, frame := range frames { // A few addresses may spill, but a thread's tile takes 256 bytes.
			Expect(strconv.Atoi(string(frame[1]))).To(BeNumerically("<", 256), "%s", output)
		}
	},
		EntryDescription("for %s"),
		Entry(nil, "sm_75"), Entry(nil, Label("nightly"), "sm_80"), Entry(nil, Label("nightly"), "sm_86"), Entry(nil, Label("nightly"), "sm_89"),
		Entry(nil, "sm_90"), Entry(nil, Label("nightly"), "sm_100"), Entry(nil, "sm_120"),
	)
})
