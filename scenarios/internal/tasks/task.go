// Package tasks makes conversations from a seed, with fresh random values and, where there is
// one, the right answer. Prompts are plain language that any capable chat model can answer.
//
// The canary model knows little beyond the wording that it was trained on. If a change to a prompt
// or a word list fails the specs in package lessons, it needs `just train-canary`.
package tasks

import "math/rand/v2"

// Task makes conversations of one kind. Its exported fields are the options that a scenario sets.
type Task interface {
	Generate(draw Draw) Conversation
}

// Draw holds two sources of random values. Conversations with the same Setting start alike, so that
// a server can cache their long prefix, whatever their Question.
type Draw struct{ Setting, Question *rand.Rand }

// Kind is a task under the name that scenarios know it by.
type Kind struct {
	Name        string
	Description string
	// New returns the task with its default options.
	New func() Task
}

// Kinds lists every task.
func Kinds() []Kind {
	return []Kind{
		{"echo", "repeat random words, or emoji and CJK; easy for a drafter that copies the prompt", func() Task { return &Echo{Words: 6, Script: "latin"} }},
		{"join", "repeat random words without the dashes between them; a drafter that copies the prompt is always wrong", func() Task { return &Join{Words: 6} }},
		{"count", "count up from a random number", func() Task { return &Count{Numbers: 10} }},
		{"sum", "add two small numbers", func() Task { return &Sum{} }},
		{"fact", "answer a question of common knowledge, from several fields and scripts", func() Task { return &Fact{} }},
		{"needle", "recall a random word that is stated inside the padding", func() Task { return &Needle{Depth: 0.5} }},
		{"json", "write a JSON object with a given string, number and boolean", func() Task { return &Object{} }},
		{"prose", "write freely, in English or other languages, after any number of earlier turns; no one right answer", func() Task { return &Prose{Language: "english"} }},
		{"tool-call", "call the tool that fits, with a random key that only its description holds", func() Task { return &ToolCall{defaultOffer} }},
		{"two-calls", "make two tool calls in one turn", func() Task { return &TwoCalls{defaultOffer} }},
		{"no-call", "answer a greeting, and call none of the tools on offer", func() Task { return &NoCall{Tools: defaultOffer.Tools} }},
		{"tool-result", "answer with a random code from a tool's result", func() Task { return &ToolResult{defaultOffer} }},
		{"next-call", "make a second tool call after the result of the first", func() Task { return &NextCall{defaultOffer} }},
		{"agent-loop", "for checks of the prompt: an agent's loop of many turns or tools, with one place made longer", func() Task { return &AgentLoop{Turns: 30, Tools: 2, Longer: "nothing"} }},
		{"random-call", "for a puppet: make a call of a random schema, with awkward values", func() Task { return &RandomCall{Depth: 2} }},
	}
}

// Registry maps each task's name to its constructor.
func Registry() map[string]func() Task {
	registry := map[string]func() Task{}
	for _, kind := range Kinds() {
		registry[kind.Name] = kind.New
	}
	return registry
}

func pick[T any](random *rand.Rand, choices []T) T {
	return choices[random.IntN(len(choices))]
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	result := make([]T, len(items))
	for i, j := range random.Perm(len(items)) {
		result[i] = items[j]
	}
	return result
}
