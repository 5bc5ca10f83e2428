//go:build linux && !nogpu

package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// A process looks for drivers once, so specs that choose them run this program again as inferdiff.
func TestMain(m *testing.M) {
	if os.Getenv("INFERDIFF_TEST_AS_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

// withPoCL runs a command line where OpenCL has only a processor, and CUDA nothing.
func withPoCL(ctx context.Context, line string) transcript {
	var stdout, stderr strings.Builder
	program, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	command := exec.CommandContext(ctx, program, strings.Fields(line)...)
	command.Env = append(os.Environ(), "INFERDIFF_TEST_AS_MAIN=1", "LD_LIBRARY_PATH="+testassets.Need("pocl/lib"), "CUDA_VISIBLE_DEVICES=")
	command.Dir, command.Stdout, command.Stderr = GinkgoT().TempDir(), &stdout, &stderr
	_ = command.Run() // The exit code tells.
	return transcript{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

var _ = DescribeTable("With PoCL and no GPU",
	func(ctx context.Context, line string, code int, pattern string) {
		result := withPoCL(ctx, line)
		Expect(result.Stdout + result.Stderr).To(MatchRegexp(pattern))
		Expect(result.Code).To(Equal(code), result.Stdout+result.Stderr)
	},
	EntryDescription("inferdiff %[1]s"),
	Entry(nil, "list devices", exitPass, `(?s)cuda +│ not available: .*opencl +│ cpu-.*not a GPU`),
	Entry(nil, "run --filter fidelity/short", exitPass, `the engine is computing on cpu \(`),
	Entry(nil, "run --filter fidelity/short --device opencl", exitPass, `the engine is computing on opencl \(`),
	Entry(nil, "run --device cuda", exitCouldNotRun, `no cuda device was found: .+`),
	Entry(nil, "serve --port 0 --device cuda", exitCouldNotRun, `^inferdiff: .*no cuda device was found: .+\n$`),
	Entry(nil, "selftest --device cuda", exitCouldNotRun, `no cuda device was found: .+`),
	Entry(nil, "run --device tpu", exitBadInput, `--device must be auto, cpu, cuda or opencl, not "tpu"`),
	Entry(nil, "selftest --device=", exitBadInput, `--device must be`),
	Entry(nil, "gpu-check", exitCouldNotRun, `no GPU was found`),
	Entry(nil, "gpu-check --device cpu", exitBadInput, `--device must be auto, cuda or opencl`),
	Entry(nil, "gpu-check --steps kernel", exitBadInput, `unknown step "kernel"`),
	Entry(nil, "gpu-check --tokens 8193", exitBadInput, `--tokens from 1 to 8192`),
	Entry(nil, "gpu-check --device opencl --steps kernels", exitPass, `(?s)\d+ probes gave the CPU's bits.*== opencl .*\nok +\d+ s  kernels\n$`),
	Entry(nil, Label("nightly"), "gpu-check --device opencl --steps logits --weights absent.gguf", exitFail, `(?s)canary: 8400 positions.*absent.gguf.*FAILED`),
	Entry(nil, Label("nightly"), "gpu-check --device opencl --steps speed --layers 1 --tokens 40", exitPass, `ok +\d+ s  speed\n`),
	Entry(nil, Label("nightly", "weekly"), "gpu-check --device opencl --steps speed,suite --layers 1 --tokens 40", exitPass, `ok +\d+ s  speed\nok +\d+ s  suite\nthe engine is computing on opencl`),
)
