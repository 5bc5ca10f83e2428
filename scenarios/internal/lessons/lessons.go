// Package lessons turns the tasks into the canary's training data.
package lessons

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// Lesson is several conversations that start alike, so that the trainer reads their start once.
type Lesson struct {
	Tools    []json.RawMessage `json:"tools"`
	Examples []Example         `json:"examples"`
}

// Example is a prompt and the reply to teach.
type Example struct {
	Task     string          `json:"task"`
	Messages []tasks.Message `json:"messages"`
	// Effort is the request's reasoning_effort, or "".
	Effort string `json:"effort"`
	// Reply is the model's raw output. It lacks the end of the turn only if it never gets there.
	Reply string `json:"reply"`
	// Overrun is what the model writes if it is not stopped at the end of the turn, or "".
	Overrun string `json:"overrun"`
}

// theme is a family of tasks that share enough of their prompt to be taught together.
type theme struct {
	share    int
	examples int
	tasks    []string
	// tools is the chance that tools are offered.
	tools float64
	// earlier is the chance that finished turns come before the question.
	earlier float64
}

var themes = []theme{
	{8, 12, []string{
		"tool-call", "tool-call", "tool-call", "tool-call", "two-calls", "two-calls", "two-calls",
		"no-call", "no-tool-fits", "no-tool-fits", "no-tool-fits", "tool-result", "next-call", "next-call", "first-of-two", "all-done",
	}, 1, 0.22},
	{5, 10, []string{"echo", "long-wide-echo", "long-wide-echo"}, 0, 0},
	{2, 8, []string{"join"}, 0, 0},
	{3, 4, []string{"count"}, 0, 0},
	{4, 24, []string{
		"needle", "needle", "needle", "sum", "sum", "sum", "sum", "sum", "fact", "fact", "json", "json", "prose", "prose",
		"greeting", "stranger", "no-tools", "forced-json", "forced-json",
	}, 0.12, 0.15},
}

// agentShare is the share of lessons that are a coding agent's loop.
const agentShare = 0.02

// Draw makes a lesson.
func Draw(random *rand.Rand, dialect Dialect) Lesson {
	if random.Float64() < agentShare {
		return agentLesson(random, dialect)
	}
	theme := drawTheme(random)
	settingSeed, paddingSeed := random.Uint64(), random.Uint64()
	offer := tasks.Offer{Tools: 1 + random.IntN(tasks.MostTools), Arguments: "any"}
	setting := func() *rand.Rand { return rand.New(rand.NewPCG(settingSeed, 0)) }
	lesson, wording := Lesson{}, drawWording(random)
	var earlier []tasks.Message
	if random.Float64() < theme.tools {
		lesson.Tools = (&tasks.ToolCall{Offer: offer}).Generate(tasks.Draw{Setting: setting(), Question: random}).Tools
	}
	if random.Float64() < theme.earlier {
		earlier = EarlierTurns(lesson.Tools, offer, setting, random)
	}
	for len(lesson.Examples) < theme.examples {
		name := pick(random, theme.tasks)
		if earlier != nil && lesson.Tools != nil && random.IntN(4) == 0 {
			name = "tool-result" // Telling the last result from an earlier one is hard to learn.
		}
		if name == "no-tools" && lesson.Tools != nil {
			continue
		}
		conversation := converse(name, offer, tasks.Draw{Setting: setting(), Question: random})
		if conversation.Tools != nil && !sameTools(conversation.Tools, lesson.Tools) {
			continue // The task needs a tool that this lesson lacks.
		}
		Annotate(conversation.Messages, random)
		conversation.Messages = slices.Concat(earlier, conversation.Messages)
		surround(&conversation, rand.New(rand.NewPCG(paddingSeed, 0)))
		lesson.Examples = append(lesson.Examples, dialect.example(name, conversation, random))
	}
	lesson.reword(wording)
	return lesson
}

func (d Dialect) example(task string, c tasks.Conversation, random *rand.Rand) Example {
	effort := pick(random, []string{"none", "none", "none", "none", "none", "none", "", "", "", "", "", "low", "medium", "high"})
	example := Example{Task: task, Messages: c.Messages, Effort: effort, Reply: d.Script(c, effort)}
	switch chance := random.Float64(); {
	case chance < 0.01:
		example.Task, example.Effort, example.Reply = "runaway", "max", d.runaway(c, random)
	case chance < 0.2:
		example.Overrun = overrun(c, random)
	}
	return example
}

func drawTheme(random *rand.Rand) theme {
	var deck []theme
	for _, t := range themes {
		for range t.share {
			deck = append(deck, t)
		}
	}
	return pick(random, deck)
}

func sameTools(a, b []json.RawMessage) bool { return fmt.Sprintf("%s", a) == fmt.Sprintf("%s", b) }

const mostWords, mostNumbers = 32, 250

// Vary returns a task with random options, over the whole range that the canary is meant to know.
func Vary(name string, tools int, random *rand.Rand) tasks.Task {
	offer := tasks.Offer{Tools: tools, Arguments: pick(random, []string{"any", "any", "any", "any", "empty"})}
	switch name {
	case "echo":
		return &tasks.Echo{Words: 1 + random.IntN(mostWords), Script: pick(random, []string{"latin", "latin", "wide"})}
	case "join":
		return &tasks.Join{Words: 1 + random.IntN(mostWords)}
	case "count":
		// Long counts are dear, and teach little about starting and stopping.
		return &tasks.Count{Numbers: int(2 * math.Pow((mostNumbers+1)/2.0, math.Pow(random.Float64(), 1.5)))}
	case "needle":
		return &tasks.Needle{Depth: random.Float64()}
	case "prose":
		return &tasks.Prose{Language: "any", Turns: pick(random, []int{0, 0, 0, 0, 1, 2})}
	case "tool-call":
		return &tasks.ToolCall{Offer: offer}
	case "two-calls":
		return &tasks.TwoCalls{Offer: offer}
	case "no-call":
		return &tasks.NoCall{Tools: tools}
	case "tool-result":
		return &tasks.ToolResult{Offer: offer}
	case "next-call":
		return &tasks.NextCall{Offer: offer}
	}
	return tasks.Registry()[name]()
}

// converse draws a task, or a hard form of one, or a situation that no scenario asks for but a server can cause.
func converse(name string, offer tasks.Offer, draw tasks.Draw) tasks.Conversation {
	random := draw.Question
	switch name {
	case "long-wide-echo": // The hardest copying: many characters share their first token.
		return (&tasks.Echo{Words: mostWords - random.IntN(mostWords/2), Script: "wide"}).Generate(draw)
	case "greeting":
		c := Vary("no-call", offer.Tools, random).Generate(draw)
		c.Tools = nil
		return c
	case "no-tool-fits":
		return tasks.NoToolFits(offer.Tools, draw)
	case "stranger":
		return tasks.Conversation{Messages: []tasks.Message{{Role: "user", Content: nonsense(random)}}, Thought: "I will reply.", Reply: "Sorry, I only know my test tasks."}
	case "no-tools":
		c := Vary(pick(random, []string{"tool-call", "tool-call", "two-calls"}), offer.Tools, random).Generate(draw)
		c.Tools, c.Calls, c.Reply = nil, nil, tasks.NoTool
		return c
	case "all-done":
		return allDone(offer, draw)
	case "forced-json":
		c := converse(pick(random, []string{"fact", "fact", "fact", "sum", "prose", "greeting", "stranger"}), offer, draw)
		c.Reply = forcedObject(random, c.Answer)
		return c
	case "first-of-two":
		c := Vary("next-call", offer.Tools, random).Generate(draw)
		c.Messages, c.Calls = c.Messages[:1], []tasks.Call{c.Messages[1].ToolCalls[0].Function}
		return c
	}
	return Vary(name, offer.Tools, random).Generate(draw)
}

// nonsense stands for any prompt that the canary was not taught.
func nonsense(random *rand.Rand) string {
	words := strings.Fields(tasks.FillerSentence(random))[:2+random.IntN(5)]
	for i := range words {
		if random.IntN(2) == 0 {
			letters := make([]byte, 2+random.IntN(5))
			for j := range letters {
				letters[j] = pick(random, []byte("aaeeiioouubcdfghjklmnprstvwy"))
			}
			words[i] = string(letters)
		}
	}
	return pick(random, []string{"", "", "Why ", "Can you ", "Please ", "What does "}) + strings.Join(words, " ") + pick(random, []string{"", ".", "?"})
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
