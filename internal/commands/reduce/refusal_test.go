package reduce_test

import (
	"context"
	"net/http"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/reduce"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/runner"
)

var _ = Describe("a crash", func() {
	// answering gives a request with the trigger one status, and another if it lacks its system message.
	answering := func(whole, shrunk int) string {
		return mockserver.Start(mockserver.Script{
			Say: func(string) string { return "Fine." },
			Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
				status := map[bool]int{true: whole, false: shrunk}[asked.Messages[0].Role == "system"]
				if !strings.Contains(asked.Text(), "trigger") || status == http.StatusOK {
					return false
				}
				http.Error(w, `{"error":{"message":"no"}}`, status)
				return true
			},
		}).URL
	}

	DescribeTable("is shrunk", func(ctx context.Context, target, reference [2]int, messages int) {
		options, failure := run(ctx, runner.Target{URL: answering(target[0], target[1])}, written(`name: crash
steps: [{request: {messages: [{role: system, content: Be brief.}, {role: user, content: One. The trigger. Two.}], temperature: 0}}]
checks: [no-leak]`))
		options.ReferenceServer = &runner.Target{URL: answering(reference[0], reference[1])}
		r, err := reduce.Run(ctx, reduce.Options{Failure: failure, Run: options, Patience: 3, Trials: 100})
		Expect(err).NotTo(HaveOccurred())
		Expect(r.After.Messages).To(Equal(messages))
		Expect(os.ReadFile(saved(r)[0])).NotTo(ContainSubstring("Two"))
	},
		Entry("as far as the reference serves it", [2]int{500, 500}, [2]int{200, 200}, 1),
		Entry("not into a request that the reference refuses", [2]int{500, 500}, [2]int{200, 400}, 2),
		Entry("not into a refusal by the target", [2]int{500, 400}, [2]int{200, 200}, 2),
		Entry("all the same if the reference refuses the whole case", [2]int{500, 500}, [2]int{400, 400}, 1),
	)
})
