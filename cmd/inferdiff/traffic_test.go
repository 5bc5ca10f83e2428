package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("a file of requests", func() {
	const size = 600
	// calling starts a server that calls the tool for each order, but for those whose number ends in one of the digits.
	calling := func(lost string) *mockserver.Server {
		return mockserver.Start(mockserver.Script{
			Say: func(string) string { return "I cannot." },
			Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
				order, isOrder := strings.CutPrefix(asked.Messages[len(asked.Messages)-1].Text, "Track ")
				if !isOrder || asked.Tools == "" || strings.Contains(lost, order[len(order)-1:]) {
					return false
				}
				fmt.Fprintf(w, `{"choices":[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","tool_calls":[
					{"id":"1","type":"function","function":{"name":"track","arguments":"{\"order\":%s}"}}]}}]}`, order)
				return true
			},
		})
	}
	sent := func(server *mockserver.Server) int { return strings.Count(strings.Join(server.Bodies(), ""), "Track ") }
	run := func(ctx context.Context, target *mockserver.Server, flags ...string) transcript {
		return inferdiff(ctx, append([]string{"run", target.URL, "--scenarios", "my orders.jsonl"}, flags...)...)
	}
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		var lines strings.Builder
		for i := range size {
			fmt.Fprintf(&lines, `{"custom_id":"r%d","body":{"model":"theirs","temperature":0,"messages":[{"role":"user","content":"Track %[1]d"}],`+
				`"tools":[{"type":"function","function":{"name":"track","parameters":{"type":"object","required":["order"]}}}]}}`+"\n", i)
		}
		writeFile("my orders.jsonl", lines.String())
	})

	It("passes a server that agrees with the reference, and stops once that is settled", func(ctx context.Context) {
		target := calling("0")
		Expect(run(ctx, target, "--reference", calling("0").URL, "--out", "run")).To(exits(exitPass, `F1 1\.00`))
		Expect(sent(target)).To(BeNumerically("<", size/2))
		Expect(target.Bodies()).NotTo(ContainElement(ContainSubstring("theirs")))
		Expect(gjson.Get(read("run/results.json"), "results.0.figures.validity").Num).To(Equal(1.0))

		target = calling("0")
		Expect(run(ctx, target, "--reference", calling("0").URL, "--every-request")).To(exits(exitPass))
		Expect(sent(target)).To(Equal(size))
	})

	It("fails one that loses calls, and names a line to look at", func(ctx context.Context) {
		target := calling("0123")
		ran := run(ctx, target, "--reference", calling("").URL, "--out", "run", "--html", "report.html")
		Expect(ran).To(exits(exitFail, "the target loses calls", `line \d+ \(r\d*[0-3]\)`))
		Expect(sent(target)).To(BeNumerically("<", 100))
		Expect(inferdiff(ctx, "judge", "run").Stdout).To(Equal(ran.Stdout))
		Expect(read("report.html")).To(MatchRegexp(`(?s)calls.*track\w*\(`))
		Expect(inferdiff(ctx, "explain", "run")).To(exits(exitInconclusive, "the target loses calls", "unknown"))
	})

	It("does not pass if either side leaves much of the file unanswered", func(ctx context.Context) {
		refusing := mockserver.Start(mockserver.Script{
			Say: func(string) string { return "I cannot." },
			Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
				text := asked.Messages[len(asked.Messages)-1].Text
				refuses := strings.HasPrefix(text, "Track ") && !strings.HasSuffix(text, "0")
				if refuses {
					http.Error(w, `{"error":{"message":"unknown schema"}}`, http.StatusBadRequest)
				}
				return refuses
			},
		})
		Expect(run(ctx, refusing, "--reference", calling("0").URL)).To(exits(exitFail, "refuses requests that the reference serves", "unknown schema"))
		Expect(run(ctx, refusing, "--requests", "50")).To(exits(exitInconclusive, `4\d of 50 requests got no answer`))
		Expect(run(ctx, calling("0"), "--reference", refusing.URL, "--requests", "50")).To(exits(exitInconclusive, `4\d of 50 requests got no answer`))
	})

	It("takes a baseline as the reference", func(ctx context.Context) {
		Expect(run(ctx, calling(""), "--save-baseline", "base.jsonl")).To(exits(exitPass))
		Expect(run(ctx, calling(""), "--reference", "base.jsonl")).To(exits(exitPass, `F1 1\.00`))
		Expect(run(ctx, calling("0123"), "--reference", "base.jsonl")).To(exits(exitFail, "the target loses calls"))
	})

	It("sends nothing if a line is wrong", func(ctx context.Context) {
		writeFile("my orders.jsonl", read("my orders.jsonl")+"{}\n")
		target := calling("")
		Expect(run(ctx, target)).To(exits(exitBadInput, `my orders.jsonl:601: found an empty object`))
		Expect(target.Bodies()).To(BeEmpty())
	})
})
