package tasks

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Echo asks for words back.
type Echo struct {
	Words int `json:"words" range:"1,1000"`
	// Script "wide" makes every other word a character of several bytes.
	Script string `json:"script" oneof:"latin,wide"`
}

// Generate implements Task.
func (e *Echo) Generate(draw Draw) Conversation {
	words := wordsToCopy(draw.Question, e.Words)
	if e.Script == "wide" {
		characters := distinct(draw.Question, wideCharacters, (len(words)+1)/2)
		for i := (len(words) + 1) % 2; i < len(words); i += 2 {
			words[i] = characters[i/2]
		}
	}
	return copyWords(words, "Repeat this text exactly: ", " ")
}

// Join asks for words back without the dashes between them.
type Join struct {
	Words int `json:"words" range:"1,1000"`
}

// Generate implements Task.
func (j *Join) Generate(draw Draw) Conversation {
	return copyWords(wordsToCopy(draw.Question, j.Words), "Copy these words, without the dashes: ", " - ")
}

var copyExamples = []string{
	"red house dog",
	"one milk road king boat glass moon fish door rain",
	"old tree",
	"new cake ship lamp bird sand farm coat ring hill soup bell nest corn wind",
}

func wordsToCopy(random *rand.Rand, n int) []string {
	return append([]string{pick(random, openingWords)}, distinct(random, commonWords, n-1)...)
}

// copyWords asks for words back, after worked examples without which small models chat instead.
// The examples never change, so servers can cache them.
func copyWords(words []string, instruction, separator string) Conversation {
	var messages []Message
	for _, example := range copyExamples {
		messages = append(messages, user(instruction+strings.ReplaceAll(example, " ", separator)), assistant(example))
	}
	messages = append(messages, user(instruction+strings.Join(words, separator)))
	text := strings.Join(words, " ")
	c := Conversation{Messages: messages, Answer: text, Exact: true, Thought: "I will copy it.", Reply: text}
	if unguessable := 5; len(words) > unguessable {
		c.Secrets = []string{strings.Join(words[1:unguessable+1], " ")}
	}
	return c
}

// Needle asks for a word that is stated inside the padding.
type Needle struct {
	Depth float64 `json:"depth" range:"0,1"`
}

// Generate implements Task.
func (n *Needle) Generate(draw Draw) Conversation {
	word := strings.Join(distinct(draw.Question, commonWords, 2), "-")
	statement := `The code word is "` + word + `".`
	// Asked for a "secret" word, or with no word of where it is, models refuse.
	question := pick(draw.Question, []string{"What is the code word in the text?", "What was the code word in the text?"})
	return Conversation{Messages: ask(question), Answer: word, Thought: "I need the word.", Reply: statement, buried: statement, depth: n.Depth}
}

// Object asks for a JSON object.
type Object struct{}

// Generate implements Task.
func (*Object) Generate(draw Draw) Conversation {
	random := draw.Question
	values := []any{
		pick(random, []string{"name", "title", "label"}), pick(random, commonWords),
		pick(random, []string{"count", "size", "age"}), 2 + random.IntN(98),
		pick(random, []string{"ready", "active", "open"}), random.IntN(2) == 0,
	}
	question := pick(random, []string{
		"Reply with only a JSON object in which %q is %q, %q is %d and %q is %t.",
		"Write a JSON object where %q is %q, %q is %d and %q is %t. Write nothing else.",
		"I need JSON only: an object with %q set to %q, %q set to %d and %q set to %t.",
	})
	object := fmt.Sprintf("{%q: %q, %q: %d, %q: %t}", values...)
	return Conversation{Messages: ask(fmt.Sprintf(question, values...)), Answer: object, Exact: true, Thought: "I will write JSON.", Reply: object}
}
