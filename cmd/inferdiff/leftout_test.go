package main

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("a run that leaves cases out", func() {
	var hangs atomic.Bool
	var run func(ctx context.Context, flags ...string) transcript
	contents := func(path string) string {
		text, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}

	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		hangs.Store(false)
		server := mockserver.Start(mockserver.Script{
			Say: func(question string) string { return strings.ReplaceAll(question, "leak", "<|im_end|>") },
			Intercept: func(_ http.ResponseWriter, r *http.Request, asked history.Request) bool {
				if hangs.Load() && strings.Contains(asked.Text(), "Say ") {
					<-r.Context().Done()
					return true
				}
				return false
			},
		})
		const rest = "checks: [no-leak], steps: [{request: {messages: [{role: system, content: Say it.}, {role: user, content: $word}]}}]}\n---\n"
		writeFile("s.yaml", "{name: a, order: first, matrix: {word: [leak]}, "+rest+"{name: z, order: last, matrix: {word: [one, two]}, "+rest)
		writeFile("known.yaml", "known_failing: [{case: '*', reason: It leaks.}]")
		run = func(ctx context.Context, flags ...string) transcript {
			return inferdiff(ctx, append([]string{"run", server.URL, "--scenarios", "s.yaml"}, flags...)...)
		}
	})

	It("stops with --fail-fast, and goes on when resumed", func(ctx context.Context) {
		Expect(run(ctx, "--fail-fast", "--out", "run")).To(exits(exitFail,
			`z/word=two +│ left out +│ --fail-fast stopped the run at a/word=leak`, "0 passed, 1 failed, 2 left out, so the run is incomplete; no verdict on: z"))
		Expect(run(ctx, "--out", "run", "--resume")).To(exits(exitFail, "2 passed, 1 failed[; ]"))
	})

	It("does not stop at a failure that is known, or that the baseline has", func(ctx context.Context) {
		Expect(run(ctx, "--fail-fast", "--known-failing", "known.yaml", "--out", "first")).To(exits(exitPass, "2 passed, 0 failed, 1 known to fail"))
		Expect(run(ctx, "--fail-fast", "--reference", "first")).To(exits(exitPass, "2 passed, 0 failed, 1 known to fail"))
	})

	It("is no pass in any report, whatever is listed as known, and makes no baseline", func(ctx context.Context) {
		hangs.Store(true)
		const tally = "0 passed, 0 failed, 3 left out, so the run is incomplete; no verdict on: a, z"
		Expect(run(ctx, "--time-limit", "1ms", "--known-failing", "known.yaml", "--save-baseline", "base.json", "--out", "run")).To(
			exits(exitInconclusive, tally, "no baseline is saved: run is no baseline, since it left out a/word=leak"))
		Expect("base.json").NotTo(BeAnExistingFile())
		Expect(inferdiff(ctx, "judge", "run")).To(exits(exitInconclusive, tally))
		Expect(inferdiff(ctx, "report", "run", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html", "--json", "r.json")).To(exits(exitInconclusive))
		Expect(contents("r.xml")).To(ContainSubstring(`tests="3" failures="0" errors="3" skipped="0"`))
		Expect(contents("r.md")).To(ContainSubstring("Cases that were left out (3)"))
		Expect(contents("r.html")).To(ContainSubstring(tally))
		Expect(contents("r.json")).To(And(ContainSubstring(`"incomplete": true`), ContainSubstring(`"left_out": true`)))
	})

	It("neither hides an earlier night's failure nor stands on its passes", func(ctx context.Context) {
		Expect(run(ctx, "--out", "nights/1")).To(exits(exitFail))
		hangs.Store(true)
		Expect(run(ctx, "--time-limit", "1ms", "--out", "nights/2", "--reference", "nights/1")).To(exits(exitInconclusive, "0 newly failing, 0 fixed, 0 unchanged\n"))
		Expect(inferdiff(ctx, "report", "nights")).To(exits(exitFail, "0 passed, 1 failed, 2 left out"))
	})

	It("keeps its shards from passing together", func(ctx context.Context) {
		hangs.Store(true)
		for _, index := range []string{"1", "2"} {
			run(ctx, "--skip", "a", "--shard", index+"/2", "--time-limit", "1ms", "--out", "shards/"+index)
		}
		Expect(inferdiff(ctx, "report", "shards")).To(exits(exitInconclusive, "2 left out"))
	})

	It("refuses a limit of no time", func(ctx context.Context) {
		Expect(run(ctx, "--time-limit", "0")).To(exits(exitBadInput, "--time-limit must be above 0"))
	})
})
