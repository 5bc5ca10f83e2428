package e2e_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// The dense canary covers the servers' APIs. These cases reach the hybrid's state, experts, head and format.
const (
	fewHybridCases = "fidelity/short,greedy-determinism/fork,tool-leakage/two-calls"
	hybridCases    = fewHybridCases + ",eos-overrun/{easy,calls}/stream,tool-leakage/arguments,batch/4,cache/short,logprobs/drafted,spec/*,spec-head,spec-rollback,state-forks,state-slots,stop/inside"
)

var _ = Describe("The hybrid canary", func() {
	It("tests llama.cpp's MTP as its guide says", func(ctx context.Context) {
		GinkgoT().Setenv("PATH", filepath.Dir(testassets.Need("llama/bin/llama-server"))+":"+os.Getenv("PATH"))
		GinkgoT().Setenv("OMP_NUM_THREADS", "1")
		Expect(follow(ctx, "docs/hybrid.md")).To(ContainSubstring("\npass: 3 passed, 0 failed"))
	})

	// Which requests meet in a batch depends on timing, so no list can say which of the two cases fails.
	It("finds that llama.cpp rolls state back wrongly where slots draft together", Label("nightly"), slow, func(ctx context.Context) {
		export := exportedCanary(ctx)
		variables := settings{"GGUF": filepath.Join(export, "hybrid", "hybrid.gguf"), "CONTEXT": "2048", "FLAGS": "--spec-type draft-mtp --parallel 4"}
		o := launched(ctx, "llama.cpp", variables, "--weights", "canary-hybrid", "--filter", "spec-rollback")
		Expect(o.Code).To(Equal(1), o.Stderr)
	})

	DescribeTable("has no failure but the known ones, and has all those, on", Label("nightly"), slow,
		func(ctx context.Context, column, cases string, changes settings) {
			export := exportedCanary(ctx)
			folder, server := filepath.Join(export, "hybrid"), strings.TrimSuffix(column, "-mtp")
			variables := settings{
				"MODEL": folder, "GGUF": filepath.Join(folder, "hybrid.gguf"), "CONTEXT": "2048",
				"MODELFILE": modelfile(strings.Replace(read(folder, "Modelfile"), "FROM ./", "FROM "+folder+"/", 1)),
			}
			maps.Copy(variables, changes)
			if server == "mlx-lm" {
				// It knows the family only by its multimodal type, and on a CPU runs experts only in float32.
				write(folder, "config.json", strings.Replace(read(folder, "config.json"), "qwen3_5_moe_text", "qwen3_5_moe", 1))
				variables["MODEL"] = filepath.Join(export, "mlx")
				execute(ctx, testassets.Need("mlx/bin/mlx_lm.convert"), "--hf-path", folder, "--mlx-path", variables["MODEL"], "--dtype", "float32").expectPass()
			}
			flags := []string{"--weights", "canary-hybrid", "--filter", "{" + cases + "}"}
			if list := serverFile("hybrid/" + column + ".yaml"); strings.HasPrefix(column, "llama.cpp") {
				flags = append(flags, "--known-failing", list)
			}
			o := launched(ctx, server, variables, flags...)
			if kept := os.Getenv("INFERDIFF_KEEP_RUNS"); kept != "" {
				Expect(os.CopyFS(filepath.Join(kept, "hybrid", column), os.DirFS(o.dir))).To(Succeed())
			}
			o.expectPass()
			Expect(o.Results).NotTo(ContainElement(HaveField("UnexpectedPass", true)))
		},
		EntryDescription("%[1]s"),
		Entry(nil, "llama.cpp", hybridCases, nil),
		Entry(nil, "llama.cpp-mtp", hybridCases, settings{"FLAGS": "--spec-type draft-mtp --parallel 1"}),
		Entry(nil, "ollama", hybridCases, nil),
		Entry(nil, "transformers", fewHybridCases, nil),
		Entry(nil, "mlx-lm", fewHybridCases, nil),
		Entry(nil, "vllm", fewHybridCases, settings{
			"FLAGS":   "--dtype bfloat16 --no-enable-prefix-caching",
			"PARSERS": "--enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3",
		}),
	)
})
