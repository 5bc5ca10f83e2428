package tasks

import (
	"encoding/json"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
)

// Message is one turn of a chat.
type Message struct {
	Role       string        `json:"role"`
	Content    string        `json:"content"`
	Reasoning  string        `json:"reasoning_content,omitempty"`
	ToolCalls  []EarlierCall `json:"tool_calls,omitempty"`
	ToolCallID string        `json:"tool_call_id,omitempty"`
}

// EarlierCall is a tool call in a conversation's history.
type EarlierCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function Call   `json:"function"`
}

// Call is a tool's name and a JSON object of arguments.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Conversation is a prompt and what is known of its right reply.
type Conversation struct {
	Messages []Message
	Tools    []json.RawMessage
	// Answer is what a right reply holds, or "". If Exact, it holds nothing else.
	Answer string
	Exact  bool
	// Calls are the calls of a right reply. With Tools and no Calls, a right reply makes none.
	Calls []Call
	// Secrets are the random values that are too unlikely for a model to come up with by chance.
	Secrets []string

	// Thought and Reply are how the canary is taught to put it. No other model is held to them.
	Thought, Reply string

	// buried is a sentence that goes into the padding, at depth from 0 (its start) to 1.
	buried string
	depth  float64
}

func user(text string) Message      { return Message{Role: "user", Content: text} }
func assistant(text string) Message { return Message{Role: "assistant", Content: text} }

func ask(question string) []Message { return []Message{user(question)} }

var (
	personas = []string{
		"You are a helpful assistant.", "You are a friendly assistant.", "You are a careful assistant.",
		"You are a helpful and honest assistant.", "You are an assistant who likes to help.", "You are a patient assistant.",
	}
	manners = []string{
		"", " Follow the user's instructions.", " Be clear and direct.", " Do what the user asks.",
		" Keep to the point.", " Use plain words.",
	}
)

// AddSystem opens the conversation with a system message.
func (c *Conversation) AddSystem(random *rand.Rand) {
	c.Messages = slices.Insert(c.Messages, 0, Message{Role: "system", Content: pick(random, personas) + pick(random, manners)})
}

// Pad adds filler to the first message of a role until the prompt has nearly the given number of
// tokens. The same random state gives the same sentences in the same order, so a shorter padding
// is a prefix of a longer one.
func (c *Conversation) Pad(random *rand.Rand, tokens int, role string, countTokens func(string) int) {
	room := 0
	if tokens > 0 {
		room = tokens - c.size(countTokens)
	}
	var sentences []string
	// The number is a power of two, so that the search counts the same texts for prompts of about one size.
	for room > 0 && len(sentences) < 1<<bits.Len(uint(room/fewestWordsInSentence)) {
		sentences = append(sentences, FillerSentence(random))
	}
	fitting := sort.Search(len(sentences), func(last int) bool {
		return countTokens(strings.Join(sentences[:last+1], " ")) > room
	})
	c.Fill(role, sentences[:fitting])
}

// size is the prompt's length before padding, near enough for any chat template.
func (c *Conversation) size(countTokens func(string) int) int {
	// What templates add to each message and to open the reply, at most.
	const markupTokens = 6
	total := markupTokens + countTokens(c.buried)
	for _, message := range c.Messages {
		total += markupTokens + countTokens(message.Content)
		for _, call := range message.ToolCalls {
			total += 2*markupTokens + countTokens(call.Function.Name+" "+call.Function.Arguments)
		}
	}
	for _, tool := range c.Tools {
		total += markupTokens + countTokens(string(tool))
	}
	return total
}

// Fill puts sentences into the first message of a role. In a system message they follow its text,
// which is before the tool definitions. In a user's they precede it, between the tools and the question.
func (c *Conversation) Fill(role string, sentences []string) {
	if c.buried != "" {
		sentences = slices.Insert(slices.Clone(sentences), int(c.depth*float64(len(sentences))+0.5), c.buried)
	}
	if len(sentences) == 0 {
		return
	}
	filler := strings.Join(sentences, " ")
	message := &c.Messages[slices.IndexFunc(c.Messages, func(m Message) bool { return m.Role == role })]
	if role == "system" {
		message.Content += "\n\n" + filler
	} else {
		message.Content = filler + "\n\n" + message.Content
	}
}
