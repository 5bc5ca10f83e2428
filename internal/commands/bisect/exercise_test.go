package bisect

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// With these variables, this test binary is a server whose version says how it behaves.
const addressVariable, versionVariable = "BISECT_TEST_ADDRESS", "BISECT_TEST_VERSION"

func init() {
	if address := os.Getenv(addressVariable); address != "" {
		panic(http.ListenAndServe(address, behaving(os.Getenv(versionVariable))))
	}
}

func behaving(version string) http.HandlerFunc {
	is := func(word string) bool { return strings.Contains(version, word) }
	damaged := false
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hard := strings.Contains(string(body), "hard question")
		text, usage := "Fine.", `,"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":11}`
		switch {
		case hard && is("refuses"):
			http.Error(w, `{"error":{"message":"unsupported"}}`, http.StatusBadRequest)
			return
		case hard && is("leaks"), damaged:
			text = "Fine.<|im_end|>"
		case is("miscounts"):
			usage = strings.Replace(usage, "11", "99", 1)
		case is("uncounted"):
			usage = ""
		}
		damaged = damaged || hard && is("poisons")
		fmt.Fprintf(w, `{"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}]%s}`, text, usage)
	}
}

var _ = DescribeTable("a version is not called good", func(ctx context.Context, check string, versions, want []string) {
	dir := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(`name: s
steps:
  - {name: before, sentinel: true, request: {messages: [{role: user, content: easy question}], temperature: 0}}
  - {name: hard, optional: true, request: {messages: [{role: user, content: hard question}], temperature: 0, top_k: 3}}
  - {name: other, request: {messages: [{role: user, content: other question}], temperature: 0}, sentinel: `+fmt.Sprint(strings.Contains(versions[len(versions)-1], "poisons"))+`}
  - {name: last, request: {messages: [{role: user, content: last question}], temperature: 0}}
checks: [`+check+`]`), 0o600)).To(Succeed())
	loaded, err := scenarios.Load("", []string{filepath.Join(dir, "s.yaml")}, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	timeline, err := Versions(versions, "", "")
	Expect(err).NotTo(HaveOccurred())
	self, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	c, err := Run(ctx, Options{
		Timeline: timeline, Limits: Limits{Confidence: 0.9, Patience: 2, Trials: 40}, ReadyTimeout: time.Minute,
		Serve: fmt.Sprintf("%s=127.0.0.1:{port} %s={version} exec %q", addressVariable, versionVariable, self),
		Run:   runner.Options{Targets: []runner.Target{{}}, Cases: loaded[0].Cases, Seed: 1, Dir: filepath.Join(dir, "search"), Progress: progress.New(GinkgoWriter)},
	})
	Expect(suspects(c, 0, err)).To(Equal(want))
},
	Entry("if it refuses the failing step, and passes on the others", "no-leak", []string{"sound", "leaks-refuses", "leaks"}, []string{"leaks-refuses", "leaks"}),
	Entry("if the failure is of a rule that is silent when it holds", "no-degeneration", []string{"sound", "leaks-refuses", "leaks"}, []string{"leaks-refuses", "leaks"}),
	Entry("if it refuses the step that does the damage", "no-leak", []string{"sound", "poisons-refuses", "poisons"}, []string{"poisons-refuses", "poisons"}),
	Entry("if the rule has nothing to look at", "no-leak", []string{"sound", "uncounted", "miscounts"}, []string{"uncounted", "miscounts"}),
	Entry("but is if it refuses only what the failure does not need", "no-leak", []string{"sound", "refuses", "miscounts"}, []string{"miscounts"}),
)

var _ = It("counts a raw request as exercised if its route served it", func() {
	takenOn := func(status int) bool {
		return wasTakenOn(new(history.Case).Read(history.Exchange{Route: &history.Route{Method: "GET", Path: "/a"}, Response: history.Response{Status: status}}))
	}
	Expect([]bool{takenOn(http.StatusOK), takenOn(http.StatusNotFound)}).To(Equal([]bool{true, false}))
})
