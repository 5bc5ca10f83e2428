// Package e2e_test runs the built program against real servers, healthy and broken.
package e2e_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

func TestEndToEnd(t *testing.T) {
	if port := os.Getenv(fragilePort); port != "" {
		t.Fatal(serveFragile(port))
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "End to end")
}

var program string

var _ = SynchronizedBeforeSuite(func() []byte {
	path, err := gexec.BuildWithEnvironment("github.com/inferdiff/inferdiff/cmd/inferdiff", []string{"CGO_ENABLED=0"})
	Expect(err).NotTo(HaveOccurred())
	return []byte(path)
}, func(path []byte) { program = string(path) })

var _ = SynchronizedAfterSuite(func() {}, gexec.CleanupBuildArtifacts)

// Each core has a spec of its own, and the threads of a server spin while they wait for a core.
const threads = 1

func smolLM2(quantization string) string {
	return testassets.Need("models/SmolLM2-135M-Instruct-" + quantization + ".gguf")
}

func exportedCanary(ctx context.Context) (folder string) {
	GinkgoHelper()
	folder = GinkgoT().TempDir()
	execute(ctx, program, "canary", "export", folder).expectPass()
	return folder
}

func started(server *servers.Server, err error) *servers.Server {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(server.LogTail())
		}
		Expect(server.Stop()).To(Succeed())
	})
	return server
}

func llama(ctx context.Context, weights string, flags ...string) string {
	GinkgoHelper()
	server := servers.Llama{Program: testassets.Need("llama/bin/llama-server"), Weights: weights, ContextLength: 8192, Threads: threads, Flags: flags}
	return started(server.Start(ctx)).URL()
}

func ollama(ctx context.Context, weights string, window int, parameters map[string]string) string {
	GinkgoHelper()
	server := servers.Ollama{Program: testassets.Need("ollama/bin/ollama"), Weights: weights, ContextLength: window, Threads: threads, Parameters: parameters}
	return started(server.Start(ctx)).URL()
}

// outcome is a finished command, and its results.json as any other program would read it.
type outcome struct {
	Code           int
	Stdout, Stderr string
	Results        []result
	dir            string
}

type result struct {
	Scenario, Case, Oracle, Verdict, Summary, Basis, Lacks, Repeat, Resend string
	UnexpectedPass                                                         bool `json:"unexpected_pass"`
	Figures                                                                map[string]float64
}

func execute(ctx context.Context, name string, args ...string) outcome {
	GinkgoHelper()
	return executeIn(ctx, GinkgoT().TempDir(), name, args...)
}

func executeIn(ctx context.Context, dir, name string, args ...string) outcome {
	GinkgoHelper()
	command := exec.CommandContext(ctx, name, args...)
	var stdout, stderr strings.Builder
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	command.Env = append(os.Environ(), "INFERDIFF_API_KEY=", "OPENAI_API_KEY=")
	err := command.Run()
	Expect(command.ProcessState).NotTo(BeNil(), "%v", err)
	return outcome{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// checkout is the root of this repository.
var checkout, _ = filepath.Abs("../..")

// shell runs a script that must succeed, with its arguments from $1 on, and returns what it printed.
func shell(ctx context.Context, dir, script string, args ...string) string {
	GinkgoHelper()
	o := executeIn(ctx, dir, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	Expect(o.Code).To(Equal(0), o.Stdout+o.Stderr)
	return o.Stdout
}

func read(path ...string) string {
	GinkgoHelper()
	data, err := os.ReadFile(filepath.Join(path...))
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func canaryWith(ctx context.Context, fault string) string {
	GinkgoHelper()
	server, err := engine.Start(ctx, engine.Options{Weights: "canary", Fault: fault, Threads: threads})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server.URL()
}

// run runs inferdiff on a target, with prompts short enough for CI unless the flags say otherwise.
func run(ctx context.Context, target string, flags ...string) outcome {
	GinkgoHelper()
	dir := filepath.Join(GinkgoT().TempDir(), "run")
	o := execute(ctx, program, slices.Concat([]string{"run", target, "--out", dir, "--max-prompt-tokens", "512", "--threads", strconv.Itoa(threads)}, flags)...)
	GinkgoWriter.Print(o.Stdout)
	if o.dir = dir; o.Stdout == "" {
		return o
	}
	data, err := os.ReadFile(filepath.Join(dir, "results.json"))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(data, &o)).To(Succeed())
	return o
}

// only returns the flags that select these cases.
func only(cases []string) (flags []string) {
	for _, name := range cases {
		flags = append(flags, "--filter", name)
	}
	return flags
}

// cases returns the cases whose gravest result has the verdict.
func (o outcome) cases(verdict string) []string {
	gravity := []string{"skipped", "pass", "inconclusive", "error", "fail"}
	gravest := map[string]int{}
	for _, r := range o.Results {
		gravest[r.Case] = max(gravest[r.Case], slices.Index(gravity, r.Verdict))
	}
	maps.DeleteFunc(gravest, func(_ string, rank int) bool { return gravity[rank] != verdict })
	return slices.Sorted(maps.Keys(gravest))
}

func (o outcome) expectPass() {
	GinkgoHelper()
	Expect(o.Code).To(Equal(0), o.Stderr)
}

// expectFailure returns the first failure of an oracle, having checked its summary and the exit code.
func (o outcome) expectFailure(oracle, summary string) result {
	GinkgoHelper()
	Expect(o.Code).To(Equal(1), o.Stderr)
	var failures []result
	Expect(o.Results).To(ContainElement(And(HaveField("Oracle", oracle), HaveField("Verdict", "fail")), &failures))
	Expect(failures[0].Summary).To(ContainSubstring(summary))
	return failures[0]
}

func (o outcome) expectTokenEvidence() {
	GinkgoHelper()
	Expect(o.Stdout).To(MatchRegexp(`(?s)\n  prompt +system: ".*\n  first bad token +".*\n  expected +".*\n  run it again +\S+ run `))
}
