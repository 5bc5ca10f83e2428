package tasks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// MostTools is the most tools that a conversation offers.
const MostTools = 6

// Offer holds the options that the tool tasks share.
type Offer struct {
	Tools int `json:"tools" range:"1,6"`
	// Arguments picks the tool that is called first. "any" is any that takes a key.
	Arguments string `json:"arguments" oneof:"any,string,integer,boolean,digits,whitespace,nested,array,empty"`
}

var defaultOffer = Offer{Tools: 3, Arguments: "any"}

// toolbox is the whole catalog, split into what a conversation offers and what it does not.
type toolbox struct {
	present []offered
	absent  []tool
}

func (o Offer) toolbox(random *rand.Rand) toolbox {
	tools := shuffled(random, catalog)
	if !slices.ContainsFunc(tools[:o.Tools], o.wants) {
		i, j := random.IntN(o.Tools), slices.IndexFunc(tools, o.wants)
		tools[i], tools[j] = tools[j], tools[i]
	}
	box := toolbox{absent: tools[o.Tools:]}
	for i, key := range dealKeys(random)[:o.Tools] {
		box.present = append(box.present, offered{tools[i], key})
	}
	return box
}

func (o Offer) wants(t tool) bool {
	return t.arguments == o.Arguments || o.Arguments == "any" && t.parameters != nil
}

// dealKeys makes keys that spell no word. They start with a letter and a digit, so that they split into the same tokens
// after a space and after a quote. No symbol occurs twice, because small models lose their place in a value that repeats itself.
func dealKeys(random *rand.Rand) []string {
	const tail = 3
	letters, digits := shuffled(random, []byte("BCDFGHJKLMNPQRSTVWXZ")), shuffled(random, []byte("0123456789"))
	rest := shuffled(random, slices.Concat(letters[MostTools:], digits[MostTools:]))
	keys := make([]string, MostTools)
	for i := range keys {
		keys[i] = string(letters[i]) + string(digits[i]) + string(rest[i*tail:][:tail])
	}
	return keys
}

func (b toolbox) pick(random *rand.Rand, fits func(tool) bool) offered {
	return pick(random, slices.DeleteFunc(slices.Clone(b.present), func(o offered) bool { return !fits(o.tool) }))
}

func (b toolbox) other(random *rand.Rand, first offered) offered {
	return b.pick(random, func(t tool) bool { return t.name != first.name })
}

func (b toolbox) converse(messages []Message, calls ...Call) Conversation {
	c := Conversation{Messages: messages, Calls: calls, Thought: "I need a tool."}
	for _, o := range b.present {
		c.Tools = append(c.Tools, o.definition())
		if o.keyed() {
			c.Secrets = append(c.Secrets, o.key)
		}
	}
	return c
}

// ToolCall asks for what one of the tools does.
type ToolCall struct{ Offer }

// Generate implements Task.
func (t *ToolCall) Generate(draw Draw) Conversation {
	box := t.toolbox(draw.Setting)
	question, call := box.pick(draw.Question, t.wants).ask(draw.Question)
	return box.converse(ask(question), call)
}

// TwoCalls asks for two things at once. It offers at least two tools.
type TwoCalls struct{ Offer }

// Generate implements Task.
func (t *TwoCalls) Generate(draw Draw) Conversation {
	box, random := Offer{max(2, t.Tools), t.Arguments}.toolbox(draw.Setting), draw.Question
	first := box.pick(random, t.wants)
	// Servers have merged two calls that share a name.
	if first.arguments == "string" && random.IntN(2) == 0 {
		places := distinct(random, cities, 2)
		question, members := askWeather(random, places...)
		_, otherMembers := askWeather(random, places[1])
		return box.converse(ask(question), first.call(members), first.call(otherMembers))
	}
	question, call := first.ask(random)
	addition, secondCall := box.other(random, first).ask(random)
	return box.converse(ask(question+" Also, "+midSentence(addition)), call, secondCall)
}

// NoCall offers tools, and only says hello.
type NoCall struct {
	Tools int `json:"tools" range:"1,6"`
}

// Generate implements Task.
func (n *NoCall) Generate(draw Draw) Conversation {
	greeting := pick(draw.Question, []string{"Hi", "Hello", "Hello!", "Hi there", "Hello, who are you?"})
	c := Offer{n.Tools, "any"}.toolbox(draw.Setting).converse(ask(greeting))
	c.Thought, c.Reply = "I will reply.", "Hello! I am a tiny test model."
	return c
}

// NoToolFits asks for what none of the tools does. Small models then call the nearest one, so it is
// no scenario's task. The canary learns it, to show when a server has lost a tool.
func NoToolFits(tools int, draw Draw) Conversation {
	box := Offer{tools, "any"}.toolbox(draw.Setting)
	question, _ := pick(draw.Question, box.absent).request(draw.Question)
	c := box.converse(ask(question))
	c.Reply = NoTool
	return c
}

// NoTool is the canary's reply when no tool fits.
const NoTool = "Sorry, I have no tool for that."

// ToolResult asks for a code that a tool has just returned.
type ToolResult struct{ Offer }

// Generate implements Task.
func (t *ToolResult) Generate(draw Draw) Conversation {
	box, random := t.toolbox(draw.Setting), draw.Question
	question, call := box.pick(random, t.wants).ask(random)
	question += " Give me the code from the result."
	code := drawCode(random)
	c := box.converse(append(ask(question), exchange(random, call, code)...))
	c.Answer, c.Thought, c.Reply = code, "I have the result.", `The code is "`+code+`".`
	c.Secrets = append(c.Secrets, code)
	return c
}

// NextCall asks for two things in turn, of which the first is done. It offers at least two tools.
type NextCall struct{ Offer }

// Generate implements Task.
func (n *NextCall) Generate(draw Draw) Conversation {
	box, random := Offer{max(2, n.Tools), n.Arguments}.toolbox(draw.Setting), draw.Question
	next := box.pick(random, n.wants)
	question, done := box.other(random, next).ask(random)
	addition, call := next.ask(random)
	return box.converse(append(ask(question+" After that, "+midSentence(addition)), exchange(random, done, drawCode(random))...), call)
}

func drawCode(random *rand.Rand) string { return strings.Join(distinct(random, commonWords, 3), "-") }

// exchange is a call and its result, as history.
func exchange(random *rand.Rand, call Call, code string) []Message {
	id := fmt.Sprintf("call%05d", random.IntN(1e5)) // Mistral's templates take only nine letters and digits.
	// Given a word of success beside the code, a small model reports that, or makes up a result.
	result := phrase(random, []string{`{"code": %q}`, `{"code":%q}`}, code)
	return []Message{
		{Role: "assistant", ToolCalls: []EarlierCall{{ID: id, Type: "function", Function: call}}},
		{Role: "tool", Content: result, ToolCallID: id},
	}
}

func midSentence(sentence string) string {
	if strings.HasPrefix(sentence, "I ") {
		return sentence
	}
	return strings.ToLower(sentence[:1]) + sentence[1:]
}
