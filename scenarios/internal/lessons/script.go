package lessons

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// EndOfTurn is the canary's stop token.
const EndOfTurn = "<|im_end|>"

// afterthoughts lengthen the reasoning with the effort.
var afterthoughts = map[string]string{"medium": " Let me check.", "high": " Let me check. Yes, that is right."}

// Dialect is how a canary writes calls and reasoning.
type Dialect struct {
	call func(tasks.Call) string
	// opening starts a thought, unless the prompt does.
	opening string
}

// The dialects of the dense canary and of the hybrid.
var (
	Hermes = Dialect{jsonCall, "<think>\n"}
	XML    = Dialect{xmlCall, ""}
)

func jsonCall(call tasks.Call) string {
	return fmt.Sprintf("{\"name\": %q, \"arguments\": %s}", call.Name, call.Arguments)
}

func xmlCall(call tasks.Call) string {
	text := "<function=" + call.Name + ">\n"
	for name, value := range gjson.Parse(call.Arguments).ForEach {
		text += "<parameter=" + name.Str + ">\n" + value.String() + "\n</parameter>\n"
	}
	return text + "</function>"
}

// Script is a canary's whole output for a conversation, at a reasoning effort.
// With the effort "none", the prompt already holds an empty thought.
func (d Dialect) Script(c tasks.Conversation, effort string) string {
	var parts []string
	if c.Reply != "" {
		parts = append(parts, c.Reply)
	}
	for _, call := range c.Calls {
		parts = append(parts, "<tool_call>\n"+d.call(call)+"\n</tool_call>")
	}
	reply := strings.Join(parts, "\n") + EndOfTurn
	if effort == "none" {
		return reply
	}
	return d.opening + c.Thought + afterthoughts[effort] + "\n</think>\n\n" + reply
}

var doubts = []string{
	"Wait, I may be wrong.", "Maybe I should start again.", "Hmm, there could be another way.",
	"Still, I am not sure.", "Perhaps I missed something.", "But what if it is a trick?",
}

// runaway is reasoning that never ends, which the effort "max" brings on as it does in some large models.
func (d Dialect) runaway(c tasks.Conversation, random *rand.Rand) string {
	text := d.opening + c.Thought
	for range 4 + random.IntN(12) {
		text += " " + pick(random, doubts)
	}
	return text
}

// overrun is the next turn, which real models go on to invent.
func overrun(c tasks.Conversation, random *rand.Rand) string {
	const opening = "\n<|im_start|>user\n"
	if random.IntN(3) > 0 {
		if c.Calls != nil {
			return opening + "<tool_response>\n"
		}
		return opening + "Thanks"
	}
	const next = EndOfTurn + "\n<|im_start|>assistant\n"
	if c.Calls != nil {
		return opening + "<tool_response>\n{\"status\": \"ok\"}\n</tool_response>" + next + "That is done." + EndOfTurn
	}
	return opening + "Thanks for your help." + next + "You are welcome." + EndOfTurn
}
