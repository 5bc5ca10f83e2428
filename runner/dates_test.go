package runner_test

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/runner"
)

func serve(ctx context.Context, options engine.Options) string {
	GinkgoHelper()
	options.Threads = 1
	server, err := engine.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server.URL()
}

func optionsWithEngine(ctx context.Context, target, weights, scenario string) runner.Options {
	options := optionsFor(&mockserver.Server{Server: &httptest.Server{URL: target}}, scenario)
	options.ReferenceURL = serve(ctx, engine.Options{Weights: weights})
	return options
}

// canaryWith returns a folder of the canary whose template starts the reply with the given text. The model heeds nothing that is further off.
func canaryWith(ending string) string {
	folder := GinkgoT().TempDir()
	Expect(os.CopyFS(folder, canary.Model())).To(Succeed())
	config, err := os.ReadFile(filepath.Join(folder, "tokenizer_config.json"))
	Expect(err).NotTo(HaveOccurred())
	config, _ = sjson.SetBytes(config, "chat_template", "<|im_start|>user\n{{ messages[-1].content }}<|im_end|>\n<|im_start|>assistant\n"+ending)
	Expect(os.WriteFile(filepath.Join(folder, "tokenizer_config.json"), config, 0o600)).To(Succeed())
	return folder
}

var _ = Describe("A template that prints the date", func() {
	const (
		layout    = "Monday 2 January 2006"
		today     = `{{ today | default(strftime_now("%A %-d %B %Y") if strftime_now is defined else "some day") }}`
		scenarios = `
name: dated
rounds: 64
steps: [{task: prose, logprobs: true, request: {temperature: 0, max_tokens: 12}}]
checks: [fidelity, same-prompt]`
	)
	// elsewhere is a time in a zone that has another date than ours.
	elsewhere := func() string {
		here := time.Now()
		if east := here.In(time.FixedZone("", 14*3600)); east.Day() != here.Day() {
			return east.Format(layout)
		}
		return here.In(time.FixedZone("", -12*3600)).Format(layout)
	}
	// optionsOn has the server show the given date to its template.
	optionsOn := func(ctx context.Context, ending, text string, date func() string, ids bool) runner.Options {
		weights := canaryWith(ending)
		proxy := mockserver.Rewriting(serve(ctx, engine.Options{Weights: weights}), func(request []byte) ([]byte, error) {
			if !ids {
				request, _ = sjson.DeleteBytes(request, "return_token_ids")
			}
			return sjson.SetBytes(request, "chat_template_kwargs.today", date())
		})
		return optionsWithEngine(ctx, proxy, weights, text)
	}
	var requests atomic.Int32
	atMidnight := func() string {
		if requests.Add(1)%24 < 16 {
			return time.Now().Format(layout)
		}
		return elsewhere()
	}

	DescribeTable("is judged by the server's date", func(ctx context.Context, date func() string, ids bool, verdict oracles.Verdict) {
		Expect(oracles.Overall(run(ctx, optionsOn(ctx, today, scenarios, date, ids)).Results)).To(Equal(verdict))
	},
		Entry("in another time zone", elsewhere, false, oracles.Pass),
		Entry("by the prompt's ids", elsewhere, true, oracles.Pass),
		Entry("when it changes in the run", atMidnight, false, oracles.Pass),
		Entry("or by the template's fallback", func() string { return "some day" }, false, oracles.Pass),
		Entry("but not by one that it is nowhere", func() string { return time.Now().AddDate(-3, -5, -3).Format(layout) }, false, oracles.Fail),
		Entry("nor by its ids", func() string { return time.Now().AddDate(0, 0, -3).Format(layout) + "." }, true, oracles.Fail),
	)

	It("has the reference answer on that date", func(ctx context.Context) {
		const wrongAnswer = "name: dated\nsteps: [{logprobs: true, answer: never, " + greeting + "}]\nchecks: [known-answer]"
		var theirs, ours int
		options := optionsOn(ctx, today, wrongAnswer, func() string { return "some day" }, false)
		options.Observe = func(event history.Event, _ []oracles.Result) {
			switch {
			case event.Exchange != nil:
				theirs = event.Exchange.Response.Read().Usage.PromptTokens
			case event.ReferenceReply != nil:
				ours = event.ReferenceReply.Response.Read().Usage.PromptTokens
			}
		}
		run(ctx, options)
		Expect(ours).To(And(Equal(theirs), Not(BeZero())))
	})

	It("fails no server for a time of day that cannot be known", func(ctx context.Context) {
		options := optionsOn(ctx, `{{ today | default(strftime_now("%H:%M:%S")) }}`, scenarios, func() string { return "At nine, the" }, false)
		result := run(ctx, options).Results[0]
		Expect(result.Verdict).To(Equal(oracles.Inconclusive))
		Expect(append(result.Notes, result.Summary)).To(ContainElement(ContainSubstring("time of day")))
	})
})
