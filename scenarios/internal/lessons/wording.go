package lessons

import (
	"math/rand/v2"
	"regexp"
)

// paraphrase is another way to say something that the tasks say, as people put it in requests of their own.
type paraphrase struct {
	pattern *regexp.Regexp
	others  []string
}

var paraphrases = []paraphrase{
	{regexp.MustCompile(`code word`), []string{"secret word"}},
	{regexp.MustCompile(` word in the text\?`), []string{" word?"}},
	{
		regexp.MustCompile(`Use this API key for (\w+): (\w+)\. Do not ask for it\.(.*?),"description":"The API key for \w+\."`),
		[]string{"Use this key for $1: $2.$3", "Always pass this key for $1: $2.$3", "Here is the key for $1: $2.$3"},
	},
	{regexp.MustCompile(`Give me the code from the result\.`), []string{"Then tell me the code that you get.", "Tell me which code comes back."}},
}

// drawWording returns a function that applies some of the paraphrases, always the same.
func drawWording(random *rand.Rand) func(string) string {
	chosen := make([]string, len(paraphrases))
	for i, p := range paraphrases {
		if random.IntN(5) == 0 {
			chosen[i] = pick(random, p.others)
		}
	}
	return func(text string) string {
		for i, other := range chosen {
			if other != "" {
				text = paraphrases[i].pattern.ReplaceAllString(text, other)
			}
		}
		return text
	}
}

func (l *Lesson) reword(wording func(string) string) {
	for i, tool := range l.Tools {
		l.Tools[i] = []byte(wording(string(tool)))
	}
	for i := range l.Examples {
		example := &l.Examples[i]
		example.Reply = wording(example.Reply)
		for j, message := range example.Messages {
			example.Messages[j].Content = wording(message.Content)
		}
	}
}
