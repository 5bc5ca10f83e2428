package lessons

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// longestPadding is a little above what scenarios may ask of the canary.
const longestPadding = 9200

// surround adds a system message and padding, or not. Real padding would take nearly all the
// training time, so a few sentences stand for the rest: the trainer reads
// "\uE000N\uE001text\uE002" as text that fills N positions and draws the attention of N tokens.
func surround(c *tasks.Conversation, random *rand.Rand) {
	role := pick(random, []string{"user", "system"})
	if role == "system" || random.IntN(3) > 0 {
		c.AddSystem(random)
		defer instructAsAgents(c, random)
	}
	var sentences []string
	switch chance := random.Float64(); {
	case chance < 0.25:
	case chance < 0.35:
		for range 1 + random.IntN(4) {
			sentences = append(sentences, tasks.FillerSentence(random))
		}
	case chance < 0.5:
		sentences = standIns(random, 100*math.Pow(20, random.Float64()))
	default:
		sentences = standIns(random, 1500+(longestPadding-1500)*math.Sqrt(random.Float64()))
	}
	c.Fill(role, sentences)
}

// standIns end with a real sentence, because the tokens just before the question get the most attention.
func standIns(random *rand.Rand, tokens float64) []string {
	weights, total := make([]float64, 2+random.IntN(2)), 0.0
	for i := range weights {
		weights[i] = random.ExpFloat64()
		total += weights[i]
	}
	var sentences []string
	if random.IntN(3) == 0 {
		sentences = append(sentences, tasks.FillerSentence(random))
	}
	for _, weight := range weights {
		sentences = append(sentences, fmt.Sprintf("\uE000%d\uE001%s\uE002", int(tokens*weight/total), tasks.FillerSentence(random)))
	}
	return append(sentences, tasks.FillerSentence(random))
}
