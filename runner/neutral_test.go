package runner_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("the sampler fields that a request leaves out", func() {
	const (
		asking    = `{"messages":[{"role":"user","content":"Go"}]`
		standard  = `,"presence_penalty":0,"frequency_penalty":0`
		penalties = standard + `,"repetition_penalty":1,"repeat_penalty":1`
	)
	scenario := func(fields, keys string) string {
		return "{name: s, steps: [{request: " + asking + fields + "}" + keys + "}], checks: [no-leak]}"
	}
	var server *mockserver.Server
	BeforeEach(func() {
		server = mockserver.Start(mockserver.Script{Say: func(string) string { return "Yes<|im_end|>" }})
	})
	// The very last request only asks whether the server still lives.
	lastSent := func() string { return server.Bodies()[len(server.Bodies())-2] }

	DescribeTable("are turned off", func(ctx context.Context, fields, keys, added string, unsupported ...string) {
		options := optionsFor(server, scenario(fields, keys))
		options.Targets[0].Declared.Unsupported = unsupported
		outcome := run(ctx, options)
		Expect(lastSent()).To(Equal(asking + fields + added + "}"))
		Expect(outcome.Results[0].Evidence[0].Request).To(BeEquivalentTo(lastSent()))
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
		for _, field := range unsupported {
			Expect(server.Bodies()).NotTo(ContainElement(ContainSubstring(field)))
		}
	},
		Entry("all, if it samples", "", "", penalties+`,"temperature":1,"top_p":1,"min_p":0,"top_k":0`),
		Entry("the penalties, if it is greedy", `,"temperature":0`, "", penalties),
		Entry("but not under another name", `,"temperature":0,"repeat_penalty":1.3`, "", standard),
		Entry("but not if declared unsupported", `,"temperature":0.5`, "", standard+`,"repetition_penalty":1,"top_p":1,"min_p":0`, "top_k", "repeat_penalty"),
		Entry("but not in a verbatim step", "", ", verbatim: true", ""),
	)

	DescribeTable("are those that the server takes", func(ctx context.Context, refuses func(gjson.Result) bool, added string, mostProbes int) {
		options := optionsFor(server, scenario(`,"temperature":1`, ""))
		options.Targets[0].URL = mockserver.Refusing(server.URL, "no", refuses)
		probes := 0
		options.Observe = func(event history.Event, _ []oracles.Result) {
			if event.Probe != nil && (strings.Contains(string(event.Probe.Request), "penalty") || strings.Contains(string(event.Probe.Request), "top_k")) {
				probes++
			}
		}
		run(ctx, options)
		Expect(lastSent()).To(Equal(asking + `,"temperature":1` + added + "}"))
		Expect(probes).To(BeNumerically("<=", mostProbes))
	},
		Entry("in one request if that is all", func(gjson.Result) bool { return false }, penalties+`,"top_p":1,"min_p":0,"top_k":0`, 1),
		Entry("if it checks top_k only when it samples", func(r gjson.Result) bool {
			return r.Get("temperature").Float() > 0 && r.Get("top_k").Raw == "0"
		}, penalties+`,"top_p":1,"min_p":0,"top_k":-1`, 2),
		Entry("if it refuses unknown keys", func(r gjson.Result) bool {
			return slices.ContainsFunc([]string{"top_k", "min_p", "repeat_penalty", "repetition_penalty"}, func(key string) bool { return r.Get(key).Exists() })
		}, standard+`,"top_p":1`, 11),
	)

	It("lack the presence_penalty that TGI would turn into a repetition penalty of 2", func(ctx context.Context) {
		server.Config.Handler.(*http.ServeMux).HandleFunc("GET /info", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"router":"text-generation-router"}`)
		})
		run(ctx, optionsFor(server, scenario(`,"temperature":0`, "")))
		Expect(lastSent()).To(And(ContainSubstring("frequency_penalty"), Not(ContainSubstring("presence_penalty"))))
	})

	It("stay out of recorded traffic", func(ctx context.Context) {
		path := filepath.Join(GinkgoT().TempDir(), "traffic.jsonl")
		Expect(os.WriteFile(path, []byte(asking+"}\n"), 0o600)).To(Succeed())
		loaded, err := scenarios.Load("", []string{path}, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		options := optionsFor(server, "")
		options.Cases = loaded[0].Cases
		run(ctx, options)
		Expect(lastSent()).To(Equal(asking + "}"))
	})

	It("are hidden from the checks, and a reference server gets its own", func(ctx context.Context) {
		reference := mockserver.Start(mockserver.Script{Say: copying})
		options := optionsFor(server, "{name: s, steps: [{request: "+asking+`,"temperature":0}, answer: sea}], checks: [known-answer]}`)
		options.ReferenceServer = &runner.Target{URL: mockserver.Refusing(reference.URL, "no", func(r gjson.Result) bool { return r.Get("repeat_penalty").Exists() })}
		var judged history.Case
		options.Observe = func(event history.Event, _ []oracles.Result) {
			if event.Exchange != nil {
				Expect(judged.Add(event)).To(Succeed())
			}
		}
		run(ctx, options)
		Expect(judged.Samples[0].Request).To(BeEquivalentTo(asking + `,"temperature":0}`))
		Expect(reference.Bodies()).To(ContainElement(asking + `,"temperature":0` + standard + `,"repetition_penalty":1}`))
	})
})
