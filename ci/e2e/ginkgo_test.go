package e2e_test

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = It("The Ginkgo example passes in parallel, with one server and the evidence in its report", func(ctx context.Context) {
	out := GinkgoT().TempDir()
	shell(ctx, filepath.Join(checkout, "examples/ginkgo"),
		`go tool ginkgo --procs 2 --label-filter 'matchers || core && greedy-determinism' --json-report report.json --output-dir "$1"`, out)
	passed := gjson.Get(read(out, "report.json"), `0.SpecReports.#(LeafNodeType=="It")#|#(State=="passed")#`)
	Expect(gjson.Get(read(out, "report.json"), `0.SpecReports.#(LeafNodeType=="SynchronizedBeforeSuite")#.ParallelProcess`).Value()).To(ConsistOf(1.0, 2.0))
	Expect(passed.Get("#.LeafNodeText").Value()).To(And(ContainElement("greedy-determinism/fork"), HaveEach(MatchRegexp(`^(greedy-determinism/|A reply)`))))
	Expect(passed.Get("#.ReportEntries.0.Value.Representation").Value()).To(ContainElement(HavePrefix("pass: ")))
})

var _ = Describe("A new module that follows the docs", Ordered, func() {
	var dir string
	BeforeAll(func(ctx context.Context) {
		dir = GinkgoT().TempDir()
		write(dir, "server_test.go", blocksOf("docs/ginkgo.md", "go")[0])
		shell(ctx, dir, strings.ReplaceAll(blocksOf("docs/ginkgo.md", "sh")[0], "$HOME/inferdiff", "$1"), checkout)
		shell(ctx, dir, "go test -c -o suite")
	})
	test := func(ctx context.Context, url, focus string) outcome {
		GinkgoT().Setenv("SERVER_URL", url)
		GinkgoT().Setenv("TMPDIR", GinkgoT().TempDir())
		return executeIn(ctx, dir, "./suite", "-ginkgo.no-color", "-ginkgo.v", "-ginkgo.silence-skips", "-ginkgo.focus", focus)
	}

	It("is green on a healthy server, and leaves no folder behind", func(ctx context.Context) {
		Expect(test(ctx, canaryWith(ctx, ""), "eos-overrun/easy")).To(And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring("2 Passed | 0 Failed"))))
		Expect(os.ReadDir(os.Getenv("TMPDIR"))).To(BeEmpty())
	})

	It("is red on a faulty one, with the evidence and a run folder", func(ctx context.Context) {
		o := test(ctx, canaryWith(ctx, "eos-in-bonus"), "eos-overrun/easy/plain")
		Expect(o).To(And(HaveField("Code", 1), HaveField("Stdout", MatchRegexp(`(?s)ran past the end.*run it again +inferdiff run .*0 Passed \| 1 Failed`))))
		Expect(execute(ctx, program, "judge", regexp.MustCompile(`run folder +(\S+)`).FindStringSubmatch(o.Stdout)[1]).Code).To(Equal(1))
	})

	It("is red if no server answers", func(ctx context.Context) {
		gone := httptest.NewServer(nil)
		gone.Close()
		Expect(test(ctx, gone.URL, "eos-overrun/easy/plain").Stdout).To(ContainSubstring("0 Passed | 1 Failed"))
	})

	It("is red if the server has stopped streaming", func(ctx context.Context) {
		plain := mockserver.Start(mockserver.Script{Say: func(string) string { return "Fine." }})
		Expect(test(ctx, plain.URL, "eos-overrun/easy/stream").Stdout).To(MatchRegexp(`(?s)does not stream.*0 Passed \| 1 Failed`))
	})

	It("skips what does not apply, and is red if that is everything", func(ctx context.Context) {
		small := mockserver.Refusing(canaryWith(ctx, ""), "This model's maximum context length is 1000 tokens", func(request gjson.Result) bool { return len(request.Raw) > 4000 })
		Expect(test(ctx, small, "tool-leakage/(short|6500)")).To(And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring("1 Passed | 0 Failed"))))
		Expect(test(ctx, small, "tool-leakage/6500")).To(And(HaveField("Code", 1), HaveField("Stdout", MatchRegexp(`(?s)nothing was tested.*a prompt this long`))))
	})
})
