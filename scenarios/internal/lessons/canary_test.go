package lessons_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/scenarios/internal/lessons"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

func converse(task tasks.Task, seed uint64) tasks.Conversation {
	random := rand.New(rand.NewPCG(seed, 1))
	return task.Generate(tasks.Draw{Setting: random, Question: random})
}

// expectRight holds each task to a share of right draws.
func expectRight(share float64, leads map[string][]float64, misses []string) {
	GinkgoHelper()
	var table strings.Builder
	right := map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(leads)) {
		sorted := slices.Sorted(slices.Values(leads[name]))
		wrong, _ := slices.BinarySearch(sorted, math.SmallestNonzeroFloat64)
		right[name] = float64(len(sorted)-wrong) / float64(len(sorted))
		fmt.Fprintf(&table, "%-12s %d of %d right; lead %.1f at the median, %.1f at the first percentile\n",
			name, len(sorted)-wrong, len(sorted), sorted[len(sorted)/2], sorted[len(sorted)/100])
	}
	AddReportEntry("results", table.String()+strings.Join(misses, "\n"), ReportEntryVisibilityFailureOrVerbose)
	Expect(right).To(HaveEach(BeNumerically(">=", share)), "if the tasks have changed, run just train-canary")
}

var _ = DescribeTableSubtree("The built-in model", func(name string, dialect lessons.Dialect) {
	start := func(ctx context.Context) *examiner { return newExaminer(ctx, engine.Options{Weights: name}, dialect) }

	DescribeTable("is exactly right on every task",
		func(ctx context.Context, tokens, settings, questions int) {
			leads, misses := start(ctx).examine(tokens, settings, questions, false)
			expectRight(0.995, leads, misses)
		},
		func(tokens, settings, questions int) string {
			return fmt.Sprintf("at %d tokens, in 99.5%% of %d draws", tokens, settings*questions)
		},
		Entry(nil, 200, 12, 3), Entry(nil, 2000, 1, 3), Entry(nil, 8000, 1, 1),
		Entry(nil, Label("nightly", "weekly"), 200, 250, 4),
		Entry(nil, Label("nightly", "weekly"), 2000, 50, 8),
		Entry(nil, Label("nightly", "weekly"), 8000, 20, 10),
	)

	DescribeTable("is right after an agent's earlier turns, calls and reasoning",
		func(ctx context.Context, settings int) {
			leads, misses := start(ctx).examine(0, settings, 2, true)
			expectRight(0.95, leads, misses)
		},
		EntryDescription("in 95%% of the draws from %d settings"),
		Entry(nil, 10), Entry(nil, Label("nightly", "weekly"), 100),
	)

	It("closes an object that it was not asked for, whatever white space the grammar allows", func(ctx context.Context) {
		e := start(ctx)
		nested := object{"type": "object", "required": []string{"rank", "sure", "tags"}, "properties": object{
			"rank": object{"type": "integer"}, "sure": object{"type": "boolean"},
			"tags": object{"type": "array", "minItems": 2, "items": object{"type": "string"}},
		}}
		for seed := range uint64(8) {
			for _, format := range []object{{"type": "json_object"}, {"type": "json_schema", "json_schema": object{"name": "verdict", "schema": nested}}} {
				request := chat(converse(&tasks.Fact{}, seed), []string{"", "none"}[seed%2])
				request["response_format"], request["max_tokens"] = format, 120
				choice := e.post("/v1/chat/completions", request).Get("choices.0")
				Expect(choice.Get("finish_reason").Str).To(Equal("stop"), "%s", choice)
				Expect(choice.Get("message.content").Str).NotTo(MatchRegexp(`\s\s`))
			}
		}
	})

	It("writes prose that ends, with real choices in it", func(ctx context.Context) {
		e, replies := start(ctx), map[string]bool{}
		for seed := range uint64(10) {
			request := chat(converse(&tasks.Prose{Language: "any"}, seed), "")
			request["logprobs"], request["max_tokens"] = true, 200
			choice := e.post("/v1/chat/completions", request).Get("choices.0")
			Expect(choice.Get("finish_reason").Str).To(Equal("stop"))
			Expect(len(choice.Get("logprobs.content.#(logprob<-0.5)#").Array())).To(BeNumerically(">=", 5))
			replies[choice.Get("message.content").Str] = true
		}
		Expect(len(replies)).To(BeNumerically(">=", 7))
	})

	DescribeTable("goes on as real models do",
		func(ctx context.Context, task tasks.Task, fields object, path, pattern string) {
			request := chat(converse(task, 1), "")
			maps.Copy(request, fields)
			Expect(start(ctx).post("/v1/chat/completions", request).Get("choices.0." + path).Raw).To(MatchRegexp(pattern))
		},
		Entry("with a user's turn after its own", &tasks.Sum{}, object{"ignore_eos": true, "max_tokens": 40}, "message.content", `\d\\nuser\\nThanks`),
		Entry("with a result after a call", tasks.Registry()["tool-call"](), object{"ignore_eos": true, "max_tokens": 80}, "message.content", `user\\n.{1,6}tool_response`),
		Entry("reasoning without end at the highest effort", &tasks.Sum{}, object{"reasoning_effort": "max", "max_tokens": 1100}, "[finish_reason,message.content]", `^\["length",(""|null)\]$`),
	)
}, EntryDescription("%[1]s"), Entry(nil, canary.Name, lessons.Hermes), Entry(nil, canary.HybridName, lessons.XML))

var _ = DescribeTable("The hybrid's head has over half of its drafts accepted",
	func(ctx context.Context, name string) {
		e := newExaminer(ctx, engine.Options{Weights: canary.HybridName, Draft: engine.DraftMTP}, lessons.XML)
		var accepted, rejected float64
		for seed := range uint64(20) {
			task := lessons.Vary(name, 3, rand.New(rand.NewPCG(seed, 4)))
			drafts := e.post("/v1/chat/completions", chat(converse(task, seed), "none")).Get("usage.completion_tokens_details")
			accepted, rejected = accepted+drafts.Get("accepted_prediction_tokens").Num, rejected+drafts.Get("rejected_prediction_tokens").Num
		}
		AddReportEntry("accepted", fmt.Sprintf("%.0f of %.0f", accepted, accepted+rejected), ReportEntryVisibilityFailureOrVerbose)
		Expect(accepted).To(BeNumerically(">", rejected))
	},
	EntryDescription("on %s"), Entry(nil, "echo"), Entry(nil, "join"), Entry(nil, "json"), Entry(nil, "tool-call"), Entry(nil, "tool-result"),
)
