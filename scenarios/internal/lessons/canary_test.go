package lessons_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/scenarios/internal/lessons"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

func TestLessons(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lessons")
}

type object = map[string]any

// examiner has the engine run the canary.
type examiner struct {
	ctx    context.Context
	url    string
	counts map[string]int
}

func newExaminer(ctx context.Context) *examiner {
	server, err := engine.Start(ctx, engine.Options{Weights: canary.Name})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return &examiner{ctx, server.URL(), map[string]int{}}
}

func (e *examiner) post(route string, body object) gjson.Result {
	GinkgoHelper()
	data, err := json.Marshal(body)
	Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(e.ctx, http.MethodPost, e.url+route, bytes.NewReader(data))
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	data, err = io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	Expect(response.Body.Close()).To(Succeed())
	Expect(response.StatusCode).To(Equal(http.StatusOK), "%s", data)
	return gjson.ParseBytes(data)
}

func (e *examiner) tokenize(text string) gjson.Result {
	return e.post("/inferdiff/tokenize", object{"text": text}).Get("tokens")
}

func (e *examiner) count(text string) int {
	if _, known := e.counts[text]; !known {
		e.counts[text] = int(e.tokenize(text).Get("#").Int())
	}
	return e.counts[text]
}

func chat(c tasks.Conversation, effort string) object {
	request := object{"messages": c.Messages, "tools": c.Tools, "temperature": 0}
	if effort != "" {
		request["reasoning_effort"] = effort
	}
	return request
}

// lead is the least by which a token of the taught reply beats every other. Above 0, greedy decoding writes exactly that reply.
func (e *examiner) lead(c tasks.Conversation, effort string) float64 {
	scores := e.post("/inferdiff/score", object{
		"prompt": json.RawMessage(e.post("/inferdiff/render", chat(c, effort)).Get("tokens").Raw),
		"tokens": json.RawMessage(e.tokenize(lessons.Script(c, effort)).Raw), "top": 2,
	})
	least := math.Inf(1)
	for _, position := range scores.Get("positions").Array() {
		rival := position.Get("top.0")
		if rival.Get("id").Int() == position.Get("token.id").Int() {
			rival = position.Get("top.1")
		}
		least = min(least, position.Get("token.logprob").Float()-rival.Get("logprob").Float())
	}
	return least
}

// examine draws questions of every task with a right answer, in settings that each have their own
// padding and tools. It returns each task's leads, and the misses.
func (e *examiner) examine(tokens, settings, questions int) (leads map[string][]float64, misses []string) {
	// Training draws from other streams than this one.
	random := rand.New(rand.NewPCG(uint64(tokens), 1))
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(tasks.Registry())), func(name string) bool { return slices.Contains([]string{"prose", "agent-loop", "random-call"}, name) })
	leads = map[string][]float64{}
	for range settings {
		seed, tools, role := random.Uint64(), 1+random.IntN(tasks.MostTools), []string{"user", "system"}[random.IntN(2)]
		system := role == "system" || random.IntN(2) == 0
		clear(e.counts)
		for _, name := range names {
			for range questions {
				c := lessons.Vary(name, tools, random).Generate(tasks.Draw{Setting: rand.New(rand.NewPCG(seed, 2)), Question: random})
				question, padding := c.Messages[len(c.Messages)-1].Content, rand.New(rand.NewPCG(seed, 3))
				if system {
					c.AddSystem(padding)
				}
				c.Pad(padding, tokens, role, e.count)
				lead := e.lead(c, []string{"", "", "none", "none", "low", "medium", "high"}[random.IntN(7)])
				if leads[name] = append(leads[name], lead); lead <= 0 {
					misses = append(misses, fmt.Sprintf("%s: %q", name, question))
				}
			}
		}
	}
	return leads, misses
}

var _ = Describe("The canary", func() {
	DescribeTable("is exactly right on every task",
		func(ctx context.Context, tokens, settings, questions int) {
			leads, misses := newExaminer(ctx).examine(tokens, settings, questions)
			var table strings.Builder
			wrong := map[string]int{}
			for _, name := range slices.Sorted(maps.Keys(leads)) {
				sorted := slices.Sorted(slices.Values(leads[name]))
				wrong[name], _ = slices.BinarySearch(sorted, math.SmallestNonzeroFloat64)
				fmt.Fprintf(&table, "%-12s %d of %d right; lead %.1f at the median, %.1f at the first percentile\n",
					name, len(sorted)-wrong[name], len(sorted), sorted[len(sorted)/2], sorted[len(sorted)/100])
			}
			AddReportEntry("results", table.String()+strings.Join(misses, "\n"), ReportEntryVisibilityFailureOrVerbose)
			Expect(wrong).To(HaveEach(BeNumerically("<=", 0.005*float64(settings*questions))),
				"if the tasks have changed, run just train-canary")
		},
		func(tokens, settings, questions int) string {
			return fmt.Sprintf("at %d tokens, in 99.5%% of %d draws", tokens, settings*questions)
		},
		Entry(nil, 200, 50, 4), Entry(nil, 2000, 2, 3), Entry(nil, 8000, 1, 2),
		Entry(nil, Label("nightly", "weekly"), 200, 500, 4),
		Entry(nil, Label("nightly", "weekly"), 2000, 100, 6),
		Entry(nil, Label("nightly", "weekly"), 6500, 40, 10),
		Entry(nil, Label("nightly", "weekly"), 8000, 40, 10),
	)

	converse := func(task tasks.Task, seed uint64) tasks.Conversation {
		random := rand.New(rand.NewPCG(seed, 1))
		return task.Generate(tasks.Draw{Setting: random, Question: random})
	}

	It("writes prose that ends, with real choices in it", func(ctx context.Context) {
		e, replies := newExaminer(ctx), map[string]bool{}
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
			Expect(newExaminer(ctx).post("/v1/chat/completions", request).Get("choices.0." + path).Raw).To(MatchRegexp(pattern))
		},
		Entry("with a user's turn after its own", &tasks.Sum{}, object{"ignore_eos": true, "max_tokens": 40}, "message.content", `\d\\nuser\\nThanks`),
		Entry("with a result after a call", tasks.Registry()["tool-call"](), object{"ignore_eos": true, "max_tokens": 80}, "message.content", `user\\n.{1,6}tool_response`),
		Entry("reasoning without end at the highest effort", &tasks.Sum{}, object{"reasoning_effort": "max", "max_tokens": 1100}, "[finish_reason,message.content]", `^\["length",(""|null)\]$`),
	)
})
