package selftest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

func TestSelftest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Selftest")
}

var _ = Describe("Run", func() {
	var temporary string
	try := func(ctx context.Context, fault engine.Fault) []Trial {
		temporary = GinkgoT().TempDir()
		GinkgoT().Setenv("TMPDIR", temporary)
		reporter := progress.New(io.Discard)
		defer reporter.Close()
		trials, err := Run(ctx, Options{Faults: []engine.Fault{fault}, Levels: []Level{WithReference, TextOnly}, Seed: 1, Seeds: 1, Workers: 1, Progress: reporter})
		Expect(err).NotTo(HaveOccurred())
		Expect(trials).To(HaveLen(2))
		return trials
	}

	It("stops at the first failure, counts what it took, and leaves nothing behind", func(ctx context.Context) {
		for _, trial := range try(ctx, engine.Fault{Name: "eos-in-draft", Scenario: "eos-overrun"}) {
			Expect(trial).To(And(HaveField("Verdict", oracles.Fail), HaveField("Requests", 24), HaveField("Tokens", BeNumerically(">", 24*100))))
		}
		Expect(os.ReadDir(temporary)).To(BeEmpty())
	})

	It("reports a miss, and keeps its run folder", func(ctx context.Context) {
		trials := try(ctx, engine.Fault{Name: "tree-mask", Scenario: "corrupted-weights"})
		Expect(trials[0].AsExpected()).To(BeFalse())
		Expect(trials[0].Dir + "/history.jsonl").To(BeARegularFile())
		var out strings.Builder
		Expect(Write(&out, 100, trials, true)).To(Succeed())
		Expect(out.String()).To(And(ContainSubstring("MISSED"), ContainSubstring(trials[1].Dir), ContainSubstring("\nfail: 0 of 2 trials")))
	})
})

var _ = DescribeTable("A fault that looks like a weak model", func(verdict oracles.Verdict, oracle string, expected bool) {
	fault := engine.Fault{Name: "middle-dropped", Scenario: "input-loss"}
	Expect(Trial{Fault: fault, Scenario: fault.Scenario, Level: TextOnly, Verdict: verdict, Decisive: oracles.Result{Oracle: oracle}}.AsExpected()).To(Equal(expected))
},
	Entry("may be inconclusive", oracles.Inconclusive, "known-answer", true),
	Entry("may be caught when it makes a marker leak", oracles.Fail, "no-leak", true),
	Entry("must not fail for wrong answers alone", oracles.Fail, "known-answer", false),
	Entry("must not pass", oracles.Pass, "no-leak", false),
)

var _ = It("Write sums up seeds, scenarios and false alarms", func() {
	fault := engine.Fault{Name: "f", Scenario: "own"}
	var out strings.Builder
	Expect(Write(&out, 100, []Trial{
		{Fault: fault, Scenario: "own", Level: TextOnly, Verdict: oracles.Fail, Decisive: oracles.Result{Oracle: "no-leak"}, Requests: 3, Tokens: 4000},
		{Fault: fault, Scenario: "own", Level: TextOnly, Verdict: oracles.Inconclusive},
		{Fault: fault, Scenario: "other", Level: WithReference, Verdict: oracles.Fail},
		{Fault: fault, Scenario: "other", Level: TextOnly, Verdict: oracles.Pass},
		{SetUp: SetUp{Name: "batching"}, Level: TextOnly, Verdict: oracles.Fail},
	}, true)).To(Succeed())
	Expect(out.String()).To(And(
		ContainSubstring("1/2 no-leak (3; 4,000), 1/2 inconclusive"), MatchRegexp(`│ f +│ - +│ R- +│`), MatchRegexp(`batching │ FALSE ALARM`),
		HaveSuffix("fail: 1 of 2 trials of a fault ended as they should, and 0 of 1 healthy runs passed\n")))
})

var _ = It("Write does not call an unfinished run a pass", func() {
	var out strings.Builder
	Expect(Write(&out, 100, []Trial{{SetUp: SetUp{Name: "batching"}, Level: TextOnly, Verdict: oracles.Pass}}, false)).To(Succeed())
	Expect(out.String()).To(ContainSubstring("\nunfinished: 0 of 0 trials"))
})

var _ = DescribeTable("The screen withholds evidence", func(ctx context.Context, level Level, logprobs, ids, usage bool) {
	Expect(withEngine(ctx, engine.Options{}, func(target string) error {
		address, err := url.Parse(target)
		Expect(err).NotTo(HaveOccurred())
		screen := newScreen(address, level)
		server := httptest.NewServer(screen)
		defer server.Close()
		for _, stream := range []string{"false", "true"} {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+chatPath, strings.NewReader(
				`{"messages":[{"role":"user","content":"Hi"}],"max_tokens":4,"logprobs":true,"return_token_ids":true,"stream":`+stream+`}`))
			Expect(err).NotTo(HaveOccurred())
			response, err := http.DefaultClient.Do(request)
			Expect(err).NotTo(HaveOccurred())
			body, err := io.ReadAll(response.Body)
			Expect(err).NotTo(HaveOccurred())
			Expect(response.Body.Close()).To(Succeed())
			reply := wire.Parse(response.StatusCode, "", body)
			Expect(reply.Defects).To(BeEmpty())
			Expect([]bool{reply.Logprobs != nil, reply.TokenIDs != nil, reply.Usage != nil}).To(Equal([]bool{logprobs, ids, usage}))
			Expect(screen.tokens.Load()).To(BeNumerically(">", 4))
		}
		return nil
	})).To(Succeed())
},
	Entry(nil, WithReference, true, true, true), Entry(nil, WithLogprobs, true, false, true), Entry(nil, TextOnly, false, false, false),
)
