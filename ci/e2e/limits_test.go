package e2e_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

var _ = Describe("Under a cap on memory and time,", func() {
	const rest = "name: big\nsteps: [{task: sum}]\nchecks: [no-leak]\n"
	deep := strings.Repeat("[", 1_000_000) + strings.Repeat("]", 1_000_000)

	DescribeTable("a file is refused with the limit", func(ctx context.Context, flag, name, text, message string) {
		dir := GinkgoT().TempDir()
		Expect(capped(ctx, dir, "run", flag, write(dir, name, text))).To(And(HaveField("Code", 2), HaveField("Stderr", MatchRegexp(name+`(:\d+)*: .*`+message))))
	},
		Entry("for an alias bomb in a scenario", "--scenarios", "a.yaml", aliasBomb(), "alias expansion limit"),
		Entry("for one in a known-failing list", "--known-failing", "a.yaml", aliasBomb(), "alias expansion limit"),
		Entry("for one in the configuration", "--config", "a.yaml", aliasBomb(), "alias expansion limit"),
		Entry("for deep YAML", "--scenarios", "a.yaml", "a: "+deep, "nesting limit"),
		Entry("for deep JSON", "--scenarios", "a.jsonl", `{"messages":`+deep+"}", "max depth"),
		Entry("for a huge matrix", "--scenarios", "a.yaml", rest+"matrix: {a: 1..9999, b: 1..9999, c: 1..9999, d: 1..9999, e: 1..9999}", "limit of 10000 cases"),
		Entry("for a huge span", "--scenarios", "a.yaml", rest+"matrix: {a: 1..999999999}", "limit"),
		Entry("for its size", "--scenarios", "a.yaml", rest+strings.Repeat("# filler\n", 1_000_000), "limit of 4 MiB"),
	)

	DescribeTable("a chat template is stopped", func(ctx context.Context, template, message string) {
		dir := GinkgoT().TempDir()
		capped(ctx, dir, "canary", "export", "model").expectPass()
		settings, err := sjson.Set(read(dir, "model/tokenizer_config.json"), "chat_template", template)
		Expect(err).NotTo(HaveOccurred())
		write(dir, "model/tokenizer_config.json", settings)
		o := capped(ctx, dir, "run", "--weights", "model", "--filter", "greedy-determinism/repeat")
		Expect(o.Code).To(BeElementOf(2, 4))
		Expect(o.Stdout + o.Stderr).To(MatchRegexp(message))
	},
		Entry("that loops", Label("nightly"), "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit"),
		Entry("that recurses", "{% macro f() %}{{ f() }}{{ f() }}{% endmacro %}{{ f() }}", "limit|deep"),
		Entry("that doubles a text", "{% set n = namespace(s='x') %}{% for i in range(64) %}{% set n.s = n.s + n.s %}{% endfor %}{{ n.s }}", "limit"),
	)
})

var _ = It("Ten times the cases take about ten times the processor time, and no more than ten times the memory", Label("nightly"), func(ctx context.Context) {
	url := mockserver.Start(mockserver.Script{Say: func(question string) string {
		return map[bool]string{true: "<|im_end|>", false: "Fine."}[strings.HasPrefix(question, "leak")]
	}}).URL
	measure := func(size int) (seconds, megabytes float64) {
		dir := GinkgoT().TempDir()
		write(dir, "many.yaml", fmt.Sprintf("name: many\nmatrix: {n: 1..%d, word: [leak, other]}\nsteps: [{request: {messages: [{role: user, content: $word}]}}]\nchecks: [no-leak]", size/2))
		write(dir, "known.yaml", `known_failing: [{case: "many/n=1*", reason: old}]`)
		for _, line := range []string{
			"run " + url + " --scenarios many.yaml --known-failing known.yaml --out run --save-baseline base --junit a --html b --markdown c",
			"run " + url + " --scenarios many.yaml --reference base", "report run inferdiff-runs --html d", "explain run",
		} {
			command := exec.CommandContext(ctx, program, strings.Fields(line)...)
			command.Dir = dir
			peak := peakMemory(command)
			Expect(command.ProcessState.ExitCode()).To(BeElementOf(0, 1, 3), line)
			GinkgoWriter.Println(size, line, command.ProcessState.UserTime(), peak)
			seconds, megabytes = seconds+command.ProcessState.UserTime().Seconds(), max(megabytes, float64(peak)/1000)
		}
		return seconds, megabytes
	}
	seconds, megabytes := measure(1_000)
	moreSeconds, moreMegabytes := measure(10_000)
	AddReportEntry("figures", fmt.Sprintf("%.1f and %.1f s; %.0f and %.0f MB", seconds, moreSeconds, megabytes, moreMegabytes))
	Expect(moreSeconds / seconds).To(BeNumerically("<", 15))
	Expect(moreMegabytes / megabytes).To(BeNumerically("<", 10))
})
