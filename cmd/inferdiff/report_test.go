package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

const manyWords = `name: say
matrix: {word: [one, two, three, four, five, six, seven, eight, nine]}
steps: [{request: {messages: [{role: user, content: $word}], temperature: 0}}]
checks: [no-leak]`

const hostile = "<script>alert(1)</script>]]>\x1b[2J\x00```\n| @all <|im_end|>"

// leaking starts a server that answers these words with a marker, among other markup.
func leaking(words ...string) string {
	return mockserver.Start(mockserver.Script{Say: func(question string) string {
		return map[bool]string{true: hostile, false: "Fine."}[strings.Contains(strings.Join(words, " "), question)]
	}}).URL
}

func read(path string) string {
	GinkgoHelper()
	data, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

type junit struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

func junitOf(text string) (counts junit) {
	GinkgoHelper()
	Expect(xml.Unmarshal([]byte(text), &counts)).To(Succeed())
	return counts
}

var _ = Describe("reports", func() {
	say := func(ctx context.Context, target, flags string) transcript {
		return inferdiff(ctx, append([]string{"run", target, "--scenarios", "say.yaml"}, strings.Fields(flags)...)...)
	}
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		writeFile("say.yaml", manyWords)
	})

	It("are the same from run and from report, and keep the server's text as text", func(ctx context.Context) {
		ran := say(ctx, leaking("two"), "--out run --json out/json --junit out/junit --markdown out/markdown --html out/html")
		Expect(ran).To(exits(exitFail))
		Expect(inferdiff(ctx, "report", "run")).To(Equal(transcript{Code: exitFail, Stdout: ran.Stdout}))
		for _, format := range fileFormats {
			Expect(inferdiff(ctx, "report", "run", "--format", format)).To(Equal(transcript{Code: exitFail, Stdout: read("out/" + format)}))
			Expect(read("out/"+format)).NotTo(Or(ContainSubstring("\x1b"), ContainSubstring("\x00")), format)
		}
		Expect(read("out/json")).To(And(Equal(read("run/results.json")), fitSchema("results")))
		Expect(junitOf(read("out/junit"))).To(Equal(junit{Tests: 9, Failures: 1}))
		Expect(read("out/html")).To(And(ContainSubstring("&lt;script&gt;alert(1)"), Not(ContainSubstring("<script>alert"))))
		Expect(read("out/markdown")).To(And(HavePrefix("## ❌ inferdiff: fail"), MatchRegexp("(?s)\n````text\nfail say/word=two.*alert.*\n````\n"), Not(ContainSubstring("\n| @all"))))
	})

	It("have a broken run as errors in JUnit, a known failure as a skip, and never green for nothing", func(ctx context.Context) {
		writeFile("known.yaml", "known_failing: [{case: say/word=two, reason: old}]")
		Expect(say(ctx, leaking("two"), "--out run --known-failing known.yaml --junit known.xml")).To(exits(exitPass))
		Expect(junitOf(read("known.xml"))).To(Equal(junit{Tests: 9, Skipped: 1}))
		writeFile("run/history.jsonl", "")
		Expect(junitOf(inferdiff(ctx, "report", "run", "--format", "junit").Stdout)).To(Equal(junit{Tests: 9, Errors: 9}))
		Expect(inferdiff(ctx, "run", leaking(), "--filter", "fidelity/short", "--junit", "none.xml")).To(exits(exitInconclusive))
		Expect(junitOf(read("none.xml"))).To(Equal(junit{Tests: 2, Errors: 1, Skipped: 1}))
	})

	It("fit a comment on a pull request, however much fails", func(ctx context.Context) {
		writeFile("say.yaml", strings.Replace(manyWords, "matrix: {", "matrix: {n: 1..40, ", 1))
		Expect(say(ctx, leaking("one two three four five six seven eight nine"), "--markdown report.md")).To(exits(exitFail))
		Expect(read("report.md")).To(And(ContainSubstring("360 failed"), ContainSubstring("no room here")))
		Expect(len(read("report.md"))).To(BeNumerically("<", 65_536))
	})

	It("show in HTML the tokens of both sides, the first divergence and the plots", func(ctx context.Context) {
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{Fault: "hidden-penalty"}), "--weights", "canary", "--filter", "fidelity/short", "--html", "r.html")).To(exits(exitFail))
		Expect(read("r.html")).To(And(
			MatchRegexp(`class="m[1-4] first"`), ContainSubstring("position in the reply"), Not(ContainSubstring("by prompt length")), ContainSubstring("The raw request"),
			Not(MatchRegexp(`(src|href)="[^#]`)),
		))
	})

	It("chart the replies by length where the failure depends on it", func(ctx context.Context) {
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{Fault: "nan-long-prompt"}), "--filter", "degeneration/tools/tokens=2000", "--html", "r.html")).To(exits(exitFail))
		Expect(read("r.html")).To(MatchRegexp(`(?s)<h4>Prompt.*more characters.*<h4>Reply.*by prompt length`))
	})

	It("find the first bad run of several, in whatever order they are given", func(ctx context.Context) {
		words := ""
		url := mockserver.Start(mockserver.Script{Say: func(question string) string { return map[bool]string{true: hostile, false: "Fine."}[question == words] }}).URL
		for i, failing := range []string{"two", "", "two", "two"} {
			words = failing
			say(ctx, url, fmt.Sprintf("--out nights/%d", 4-i))
		}
		merged := inferdiff(ctx, "report", "nights", "--format", "json", "--html", "trend.html")
		Expect(merged).To(And(exits(exitFail), HaveField("Stdout", fitSchema("results"))))
		Expect(gjson.Get(merged.Stdout, `[runs.#.verdict,results.#(verdict=="fail").first_bad.folder,results.#(verdict=="fail").last_good.folder]`).Raw).
			To(MatchJSON(`[["fail","pass","fail","fail"],"nights/2","nights/3"]`))
		Expect(strings.Count(read("trend.html"), "<b>first bad</b>")).To(Equal(1))
	})

	It("keep a failure that a later run skipped, and date it", func(ctx context.Context) {
		url := leaking("two")
		say(ctx, url, "--out nights/1")
		writeFile("say.yaml", manyWords+"\nneeds: reference")
		say(ctx, url, "--out nights/2")
		Expect(inferdiff(ctx, "report", "nights")).To(exits(exitFail, `say/word=two: no-leak.*in the earlier run of 2`, "8 skipped"))
	})

	Describe("of shards", func() {
		verdicts := func(report string) string {
			return gjson.Get(report, "[verdict,results.#.[case,oracle,verdict,summary]]").Raw
		}
		var url string
		BeforeEach(func(ctx context.Context) {
			url = leaking("two", "six")
			for i := 1; i <= 4; i++ {
				say(ctx, url, fmt.Sprintf("--shard %d/4 --out shards/%[1]d", i))
			}
		})

		It("hold the cases and verdicts of one run", func(ctx context.Context) {
			say(ctx, url, "--out whole")
			Expect(verdicts(inferdiff(ctx, "report", "shards", "--format", "json").Stdout)).To(Equal(verdicts(read("whole/results.json"))))
		})

		It("refuse a shard that is missing, given twice or of another run", func(ctx context.Context) {
			Expect(inferdiff(ctx, "report", "shards/1", "shards/4")).To(exits(exitBadInput, "only 2 of its 4 shards; missing: 2, 3"))
			say(ctx, url, "--shard 2/4 --out again")
			Expect(inferdiff(ctx, "report", "again", "shards/1", "shards/2")).To(exits(exitBadInput, "are both shard 2"))
			say(ctx, url, "--shard 2/4 --seed 2 --out other")
			Expect(inferdiff(ctx, "report", "shards/1", "other")).To(exits(exitBadInput, "different seeds"))
			say(ctx, url, "--shard 2/4 --model other --out model")
			Expect(inferdiff(ctx, "report", "shards/1", "model")).To(exits(exitBadInput, "different models"))
		})

		It("leave out an incomplete run only if a later one is whole", func(ctx context.Context) {
			Expect(os.RemoveAll("shards/3")).To(Succeed())
			say(ctx, url, "--out later")
			Expect(inferdiff(ctx, "report", "shards", "later")).To(exits(exitFail, "an earlier run is left out.*missing: 3"))
			say(ctx, url, "--shard 1/2 --out latest/1")
			Expect(inferdiff(ctx, "report", "latest", "later")).To(exits(exitBadInput, "missing: 2"))
		})

		It("join shards that have no case", func(ctx context.Context) {
			for i := 1; i <= 3; i++ {
				Expect(say(ctx, url, fmt.Sprintf("--filter say/word=one --shard %d/3 --out few/%[1]d", i)).Code).To(BeElementOf(exitPass, exitInconclusive))
			}
			Expect(inferdiff(ctx, "report", "few")).To(exits(exitPass, "1 passed"))
		})
	})

	DescribeTable("take the shard from a scheduler", func(ctx context.Context, flag, variables string) {
		for pair := range strings.FieldsSeq("JOB_COMPLETION_INDEX= " + variables) {
			name, value, _ := strings.Cut(pair, "=")
			GinkgoT().Setenv(name, value)
		}
		Expect(inferdiff(ctx, "list", "cases", "--shard", flag)).To(And(exits(exitPass, "/"), Equal(inferdiff(ctx, "list", "cases", "--shard", "3/4"))))
	},
		Entry(nil, "auto/4", "JOB_COMPLETION_INDEX=2"),
		Entry(nil, "auto", "SLURM_ARRAY_TASK_ID=2 SLURM_ARRAY_TASK_MIN=0 SLURM_ARRAY_TASK_COUNT=4"),
		Entry(nil, "auto", "SLURM_ARRAY_TASK_ID=5 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=4"),
	)

	DescribeTable("refuse", func(ctx context.Context, line, message string) {
		Expect(inferdiff(ctx, strings.Fields(line)...)).To(exits(exitBadInput, message))
	},
		Entry(nil, "run --shard 0/4", "from 1 to 4"),
		Entry(nil, "run --shard 2", "expected I/N"),
		Entry(nil, "run --html . ", "must name a file"),
		Entry(nil, "run --html a --junit a", "both name a"),
		Entry(nil, "report missing", "missing is not a run folder"),
		Entry(nil, "report . --format htm", `"html"`),
	)
})
