package reports_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
)

func TestReports(t *testing.T) {
	RegisterFailHandler(Fail)
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		NewWithT(t).Expect(seed.Set("1")).To(Succeed())
	}
	RunSpecs(t, "Reports")
}

var _ = Describe("a report", func() {
	const url = "http://a:1"
	var run *history.Run
	var results []oracles.Result
	result := func(target, name, oracle string, verdict oracles.Verdict, summary string) oracles.Result {
		return oracles.Result{Target: target, Scenario: strings.Split(name, "/")[0], Case: name, Oracle: oracle, Verdict: verdict, Summary: summary}
	}
	printed := func(style reports.Style) string {
		var out strings.Builder
		Expect(reports.New(run, results, "out", []string{"inferdiff"}).WriteTerminal(&out, style)).To(Succeed())
		return out.String()
	}

	BeforeEach(func() {
		run = &history.Run{
			Seed: 7, Flags: []string{"--weights", "my model.gguf"},
			Targets:   []history.Target{{Name: url, ChatURL: url + "/v1/chat/completions", Server: "demo", Version: "1.0", Usage: true, Streaming: true}},
			Reference: &history.Reference{Path: "my model.gguf", Architecture: "llama", Precision: history.Precision{Quantization: "Q8_0"}, Control: "int8"},
		}
		results = []oracles.Result{
			result(url, "eos/a", "stops-at-eos", oracles.Pass, "24 of 24 replies ended their turn, and none of them ran past it"),
			result(url, "eos/a", "whole-prompt", oracles.Skipped, "no token counts"),
			result(url, "eos/b", "stops-at-eos", oracles.Pass, "all ended"),
			result(url, "eos/b", "no-leak", oracles.Fail, "1 reply leaks"),
			result(url, "long", "well-formed", oracles.Skipped, "too long"),
		}
		results[0].Notes, results[2].Notes = []string{"no drafts"}, []string{"no drafts"}
		results[3].Evidence = []oracles.Evidence{{Exchange: 2, Step: "copy", Request: []byte(`{"messages":[]}`), Facts: []oracles.Fact{
			{Label: "prompt", Text: `system: "Be brief."`}, {Label: "prompt", Text: `user: "Hi"`}, {Label: "reply", Text: `"Hi<|im_end|>"`},
		}}}
	})

	Describe("with a known-failing list", func() {
		verdict := func() oracles.Verdict { return reports.New(run, results, "out", nil).Verdict }

		It("does not count a listed failure, and gives its reason in place of the evidence", func() {
			run.KnownFailing = []history.KnownFailure{{Cases: []string{"eos/b"}, Oracle: "no-leak", Reason: "prints markers"}}
			Expect(verdict()).To(Equal(oracles.Pass))
			Expect(printed(reports.Style{Width: 99})).To(And(
				MatchRegexp(`eos/b +│ known +│ 1 reply leaks`), ContainSubstring("note: eos/b: known to fail: prints markers"),
				ContainSubstring("pass: 1 passed, 0 failed, 1 skipped, 1 known to fail"), Not(ContainSubstring("run it again"))))
		})

		DescribeTable("still counts what the entry does not cover", func(known history.KnownFailure, actual oracles.Verdict) {
			known.Reason, results[3].Verdict = "why", actual
			run.KnownFailing = []history.KnownFailure{known}
			Expect(verdict()).To(Equal(actual))
		},
			Entry("another oracle", history.KnownFailure{Cases: []string{"eos/b"}, Oracle: "stops-at-eos"}, oracles.Fail),
			Entry("another target", history.KnownFailure{Cases: []string{"eos/b"}, Target: "engine"}, oracles.Fail),
			Entry("another case", history.KnownFailure{Cases: []string{"eos/a"}}, oracles.Fail),
			Entry("an error", history.KnownFailure{Cases: []string{"eos/b"}}, oracles.Error),
		)

		It("shows a new doubt before a known failure", func() {
			results[2].Verdict = oracles.Inconclusive
			run.KnownFailing = []history.KnownFailure{{Cases: []string{"eos/b"}, Oracle: "no-leak", Reason: "why"}}
			Expect(printed(reports.Style{Width: 99})).To(MatchRegexp(`eos/b +│ inconclusive`))
		})

		It("reports a listed case that passes", func() {
			run.KnownFailing = []history.KnownFailure{{Cases: []string{"eos/a", "eos/b"}, Reason: "why"}}
			Expect(printed(reports.Style{Width: 99})).To(And(
				ContainSubstring("note: eos/a: passes, but is listed as known-failing (why)"), ContainSubstring("1 listed as failing in vain")))
		})
	})

	It("prints the table, the notes, the evidence with commands to paste, and the totals last", func() {
		Expect(printed(reports.Style{Width: 70})).To(Equal(`target     http://a:1 (demo 1.0; gives streams, usage)
reference  my model.gguf (llama, Q8_0; int8 control)

┌───────┬─────────┬────────────────────────────────────────────────┐
│ case  │ verdict │ evidence                                       │
├───────┼─────────┼────────────────────────────────────────────────┤
│ eos/a │ pass    │ 24 of 24 replies ended their turn, and none of │
│       │         │ them ran past it; whole-prompt skipped         │
│ eos/b │ fail    │ 1 reply leaks                                  │
│ long  │ skipped │ too long                                       │
└───────┴─────────┴────────────────────────────────────────────────┘

note: eos (2 cases): no drafts
note: eos/a: whole-prompt skipped: no token counts

fail eos/b: no-leak: 1 reply leaks
  prompt           system: "Be brief."
                   user: "Hi"
  reply            "Hi<|im_end|>"
  send it again    curl http://a:1/v1/chat/completions -H 'Content-Type: application/json' --data-binary @out/requests/4.json
  run it again     inferdiff run http://a:1 --weights 'my model.gguf' --seed 7 --filter eos/b

fail: 1 passed, 1 failed, 1 skipped (seed 7, run folder out)
`))
	})

	It("puts several targets side by side, with the reasons for skips below", func() {
		run.Targets = append(run.Targets, history.Target{Name: "engine"})
		results = []oracles.Result{results[4], result("engine", "long", "no-leak", oracles.Pass, "clean")}
		Expect(printed(reports.Style{Width: 70})).To(And(
			ContainSubstring("│ case │ http://a:1 │ engine │"),
			ContainSubstring("│ long │ skipped    │ pass   │"),
			ContainSubstring("note: long on http://a:1: well-formed skipped: too long"),
			ContainSubstring("\non engine: 1 passed, 0 failed\npass: 1 passed, 0 failed, 1 skipped (seed"),
		))
	})

	It("says what each target declares, and which reference it had", func() {
		own := &history.Reference{Path: "other.gguf", Architecture: "qwen3", Precision: history.Precision{Quantization: "F16"}, Control: "bf16"}
		run.Targets = append(run.Targets,
			history.Target{Name: "small", Reference: own, Declared: history.Declared{ContextLength: 4096, KVCache: "q8_0"}},
			history.Target{Name: "dead", Unprobed: true})
		results = []oracles.Result{results[4], result("small", "long", "no-leak", oracles.Fail, "leaks"), result("dead", "long", "well-formed", oracles.Error, "")}
		results[1].Log = "logs/small.1.log"
		Expect(printed(reports.Style{Width: 70})).To(And(HavePrefix(`target     http://a:1 (demo 1.0; gives streams, usage)
target     small (gives text only)
           declared: context of 4096 tokens, q8_0 KV cache
target     dead (never answered)
reference  for http://a:1, dead: my model.gguf (llama, Q8_0; int8 control)
reference  for small: other.gguf (qwen3, F16; bf16 control)
`), ContainSubstring("  server log       out/logs/small.1.log\n")))
	})

	It("lets nothing but a variable's name from a stored run into a command", func() {
		run.Targets[0].KeyVariable = "(echo no)"
		Expect(reports.New(run, results, "out", nil).Results[3].Resend).To(HaveSuffix("4.json"))
	})

	It("keeps text from a server from acting on the terminal", func() {
		const hostile = "\x1b[2J\r\u202e\npass"
		run.Targets[0].Version, results[3].Summary, results[3].Evidence[0].Facts[2].Text, results[0].Notes[0] = hostile, hostile, hostile, hostile
		text := printed(reports.Style{Width: 120})
		Expect(strings.ContainsAny(text, "\x1b\r\u202e")).To(BeFalse())
		Expect(strings.Count(text, `\x1b[2J\r\u202e\npass`)).To(Equal(5))
	})

	It("colours only the verdicts, and keeps the table straight", func() {
		coloured := printed(reports.Style{Width: 70, Colour: true})
		Expect(coloured).To(ContainSubstring("\x1b[31mfail\x1b[0m"))
		plain := strings.NewReplacer("\x1b[31m", "", "\x1b[32m", "", "\x1b[2m", "", "\x1b[0m", "").Replace(coloured)
		Expect(plain).To(Equal(printed(reports.Style{Width: 70})))
	})

	It("gives commands that a shell reads back word for word", func(ctx SpecContext) {
		run.Flags, run.Targets[0].KeyVariable = []string{"--model", `it's $(echo no) "x"`}, "INFERDIFF_API_KEY"
		failure := reports.New(run, results, "a b", []string{"printf", `%s\n`}).Results[3]
		Expect(exec.CommandContext(ctx, "sh", "-c", failure.Repeat).Output()).To(BeEquivalentTo(
			"run\nhttp://a:1\n--model\nit's $(echo no) \"x\"\n--seed\n7\n--filter\neos/b\n"))
		Expect(failure.Resend).To(HaveSuffix(`'@a b/requests/4.json' -H "Authorization: Bearer $INFERDIFF_API_KEY"`))
	})

	It("does not call a run that exercised nothing a pass", func() {
		results = results[4:]
		Expect(printed(reports.Style{Width: 70})).To(ContainSubstring("inconclusive: 0 passed, 0 failed, 1 skipped, so nothing was tested"))
	})

	It("saves results.json, and the request that the curl command sends", func() {
		dir := GinkgoT().TempDir()
		Expect(reports.New(run, results[2:4], dir, []string{"inferdiff"}).Save()).To(Succeed())
		Expect(os.ReadFile(filepath.Join(dir, "requests", "2.json"))).To(BeEquivalentTo(`{"messages":[]}`))
		saved, err := os.ReadFile(filepath.Join(dir, "results.json"))
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.ReplaceAll(string(saved), dir, "out")).To(MatchJSON(`{"format": 1, "verdict": "fail", "results": [
			{"target": "http://a:1", "scenario": "eos", "case": "eos/b", "oracle": "stops-at-eos", "verdict": "pass", "summary": "all ended", "notes": ["no drafts"]},
			{"target": "http://a:1", "scenario": "eos", "case": "eos/b", "oracle": "no-leak", "verdict": "fail", "summary": "1 reply leaks",
			 "evidence": [{"exchange": 2, "step": "copy", "facts": [
				{"label": "prompt", "text": "system: \"Be brief.\""}, {"label": "prompt", "text": "user: \"Hi\""}, {"label": "reply", "text": "\"Hi<|im_end|>\""}]}],
			 "repeat": "inferdiff run http://a:1 --weights 'my model.gguf' --seed 7 --filter eos/b",
			 "resend": "curl http://a:1/v1/chat/completions -H 'Content-Type: application/json' --data-binary @out/requests/2.json"}]}`))
	})
})
