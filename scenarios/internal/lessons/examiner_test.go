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
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/scenarios/internal/lessons"
	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

func TestLessons(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lessons")
}

type object = map[string]any

// examiner has the engine run a canary.
type examiner struct {
	lessons.Dialect
	ctx    context.Context
	url    string
	counts map[string]int
}

func newExaminer(ctx context.Context, options engine.Options, dialect lessons.Dialect) *examiner {
	server, err := engine.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return &examiner{dialect, ctx, server.URL(), map[string]int{}}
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
		"tokens": json.RawMessage(e.tokenize(e.Script(c, effort)).Raw), "top": 2,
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
// padding and tools, and if asked their own earlier turns of an agent. It returns each task's leads, and the misses.
func (e *examiner) examine(tokens, settings, questions int, asAgent bool) (leads map[string][]float64, misses []string) {
	// Training draws from other streams than this one.
	random := rand.New(rand.NewPCG(uint64(tokens), 1))
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(tasks.Registry())), func(name string) bool { return slices.Contains([]string{"prose", "agent-loop", "random-call"}, name) })
	if asAgent { // These are taught only as a conversation's start.
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains([]string{"echo", "join", "count"}, name) })
	}
	leads = map[string][]float64{}
	for range settings {
		seed, tools, role := random.Uint64(), 1+random.IntN(tasks.MostTools), []string{"user", "system"}[random.IntN(2)]
		system := role == "system" || random.IntN(2) == 0
		clear(e.counts)
		for _, name := range names {
			for range questions {
				setting := func() *rand.Rand { return rand.New(rand.NewPCG(seed, 2)) }
				c := lessons.Vary(name, tools, random).Generate(tasks.Draw{Setting: setting(), Question: random})
				question, padding := c.Messages[len(c.Messages)-1].Content, rand.New(rand.NewPCG(seed, 3))
				if asAgent {
					lessons.Annotate(c.Messages, random)
					earlier := lessons.EarlierTurns(c.Tools, tasks.Offer{Tools: tools, Arguments: "any"}, setting, random)
					c.Messages = slices.Concat(earlier, c.Messages)
				}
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
