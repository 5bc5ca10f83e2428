package main

import (
	"context"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("serve", func() {
	DescribeTable("refuses in one line",
		func(ctx context.Context, flags string, code int, message string) {
			weights := filepath.Join(GinkgoT().TempDir(), "absent")
			var stdout, stderr strings.Builder
			args := append([]string{"serve", "--port", "0", "--weights", weights}, strings.Fields(flags)...)
			Expect(execute(ctx, args, &stdout, &stderr)).To(Equal(code))
			Expect(stderr.String()).To(MatchRegexp(`^inferdiff: .*%s.*\n$`, regexp.QuoteMeta(message)))
			Expect(stdout.String()).To(BeEmpty())
		},
		Entry("no weights", "--weights=", exitBadInput, "needs --weights"),
		Entry("missing weights", "", exitBadInput, "absent"),
		Entry("a port out of range", "--port 65536", exitBadInput, "--port must be from 0 to 65535"),
		Entry("negative threads", "--threads -1", exitBadInput, "--threads must be"),
		Entry("a negative cache", "--cache-mib -1", exitBadInput, "--cache-mib must be"),
		Entry("too long a draft", "--draft-tokens 65", exitBadInput, "--draft-tokens must be from 1 to 64"),
		Entry("an empty batch", "--parallel 0", exitBadInput, "--parallel must be from 1 to 1024"),
		Entry("a tree with no drafter", "--draft-tree 8", exitBadInput, "--draft-tree needs a drafter"),
		Entry("an unknown cache type", "--kv q5", exitBadInput, `--kv must be f16, fp8, q8_0 or q4_0, not "q5"`),
		Entry("an unknown fault", "--fault gremlin", exitBadInput, `no fault named "gremlin": --fault takes one of spec-skips-parser, `),
		Entry("a rate of 0", "--fault stale-kv --fault-rate 0", exitBadInput, "--fault-rate must be above 0 and at most 1"),
		Entry("a rate with no fault", "--fault-rate 0.5", exitBadInput, "need --fault"),
		Entry("a missing draft model", "--weights canary --draft absent.gguf", exitBadInput, `the draft model: "absent.gguf"`),
		Entry("an unknown device", "--device tpu", exitBadInput, `not "tpu"`),
	)

	It("prints its URL, and serves the canary until it is interrupted", func(spec context.Context) {
		args := []string{"serve", "--port", "0", "--device", "cpu", "--ngram", "--draft", "canary"}
		ctx, interrupt := context.WithCancel(spec)
		defer interrupt()
		stdout, stderr, code := gbytes.NewBuffer(), gbytes.NewBuffer(), make(chan int, 1)
		go func() { code <- execute(ctx, args, stdout, stderr) }()

		Eventually(stderr, "1m").Should(gbytes.Say(`computing on cpu \(.*\)\nlistening on http://127\.0\.0\.1:\d+\n`))
		url := regexp.MustCompile(`http://\S+`).Find(stderr.Contents())
		request, err := http.NewRequestWithContext(spec, http.MethodGet, string(url)+"/health", nil)
		Expect(err).NotTo(HaveOccurred())
		response, err := http.DefaultClient.Do(request)
		Expect(err).NotTo(HaveOccurred())
		Expect(response.Body.Close()).To(Succeed())
		Expect(response).To(HaveHTTPStatus(http.StatusOK))

		interrupt()
		Eventually(code, "10s").Should(Receive(Equal(exitPass)))
		Expect(stdout.Contents()).To(BeEmpty())
	})
})
