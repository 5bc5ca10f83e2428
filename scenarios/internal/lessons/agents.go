package lessons

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

const finished = "That is done."

// allDone is a conversation in which one or two calls have their results, and nothing more was asked.
func allDone(offer tasks.Offer, draw tasks.Draw) tasks.Conversation {
	random := draw.Question
	c := Vary(pick(random, []string{"tool-call", "two-calls"}), offer.Tools, random).Generate(draw)
	turn := []tasks.Message{{Role: "assistant"}}
	for _, call := range c.Calls {
		id := fmt.Sprintf("call%05d", random.IntN(1e5))
		result := pick(random, []string{"Done.", `{"status": "ok"}`, `{"code": "river-stone-cloud"}`, "", tasks.FillerSentence(random)})
		turn[0].ToolCalls = append(turn[0].ToolCalls, tasks.EarlierCall{ID: id, Type: "function", Function: call})
		turn = append(turn, tasks.Message{Role: "tool", Content: result, ToolCallID: id})
	}
	c.Messages, c.Calls, c.Thought, c.Reply = append(c.Messages, turn...), nil, "I have the result.", finished
	return c
}

// Annotate gives some earlier calls the reasoning and the text that agents send back with them.
func Annotate(messages []tasks.Message, random *rand.Rand) {
	for i := range messages {
		if m := &messages[i]; m.ToolCalls != nil {
			m.Reasoning = pick(random, []string{"", "", "", "I need a tool.", "I need a tool. Let me check."})
			m.Content = pick(random, []string{"", "", "", "", "", "", "I will check.", tasks.FillerSentence(random)})
		}
	}
}

// EarlierTurns are one or two finished exchanges, which may use the tools on offer.
func EarlierTurns(tools []json.RawMessage, offer tasks.Offer, setting func() *rand.Rand, random *rand.Rand) []tasks.Message {
	names := []string{"greeting", "sum", "fact", "stranger"}
	if tools != nil {
		names = append(names, "tool-result", "tool-result", "tool-result", "tool-result", "tool-result", "all-done", "all-done")
	}
	var turns []tasks.Message
	for left := 1 + random.IntN(2); left > 0; {
		c := converse(pick(random, names), offer, tasks.Draw{Setting: setting(), Question: random})
		if c.Tools == nil || sameTools(c.Tools, tools) {
			turns = append(append(turns, c.Messages...), tasks.Message{Role: "assistant", Content: c.Reply, Reasoning: pick(random, []string{"", "", c.Thought})})
			left--
		}
	}
	Annotate(turns, random)
	return turns
}

// instructAsAgents sometimes makes the system message a developer's, or adds a second one.
func instructAsAgents(c *tasks.Conversation, random *rand.Rand) {
	switch random.IntN(25) {
	case 0:
		c.Messages[0].Role = "developer"
	case 1:
		c.Messages = slices.Insert(c.Messages, 1, tasks.Message{Role: "system", Content: pick(random, []string{"Be brief.", tasks.FillerSentence(random)})})
	}
}

// agentLesson is a coding agent's loop, which the canary ends after any result.
func agentLesson(random *rand.Rand, dialect Dialect) Lesson {
	const mostTurns = 6
	c := (&tasks.AgentLoop{Turns: mostTurns, Tools: 1 + random.IntN(3), Longer: pick(random, []string{"nothing", "question", "first-result", "middle-call"})}).Generate(tasks.Draw{})
	c.Thought, c.Reply = "I have the result.", finished
	Annotate(c.Messages, random)
	surround(&c, random)
	lesson, loop := Lesson{Tools: c.Tools}, c.Messages
	for i, message := range loop {
		if message.Role == "tool" {
			c.Messages = loop[:i+1]
			lesson.Examples = append(lesson.Examples, dialect.example("agent-loop", c, random))
		}
	}
	return lesson
}
