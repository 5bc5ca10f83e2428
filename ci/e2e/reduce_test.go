package e2e_test

import (
	"context"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("Each known defect of llama.cpp is reduced to a scenario that it fails, and that a sound server passes,", Label("nightly"),
	func(ctx context.Context, flags []string) {
		folder := exportedCanary(ctx)
		broken, sound := llama(ctx, filepath.Join(folder, "canary.gguf"), "--jinja"), canaryWith(ctx, "")
		for _, name := range []string{"schema/object", "stop/near-miss", "tool-choice/single", "tool-choice-forced/named"} {
			By(name)
			scenario := filepath.Join(GinkgoT().TempDir(), "bug.yaml")
			failed := run(ctx, broken, append([]string{"--suite", "all", "--filter", name}, flags...)...)
			reduced := execute(ctx, program, "reduce", failed.dir, "--out", scenario)
			Expect(reduced.Stdout).To(MatchRegexp(`\nto +2 requests`), reduced.Stderr)
			Expect(run(ctx, broken, append([]string{"--scenarios", scenario}, flags...)...).Code).To(Equal(1))
			run(ctx, sound, append([]string{"--scenarios", scenario}, flags...)...).expectPass()
		}
	},
	Entry("with weights", []string{"--weights", "canary"}), Entry("without", nil),
)
