package lessons

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// forcedObject is a reply that a server's grammar has made an object, though the prompt asked for none. The canary cannot
// see the schema, so it learns that at each place anything that JSON allows is likelier than more white space.
func forcedObject(random *rand.Rand, answer string) string {
	if random.IntN(3) == 0 { // The likeliest object is a short one.
		return fmt.Sprintf(`{"answer": %q}`, cmp.Or(answer, "yes"))
	}
	object := anyObject(random, 2)
	if random.IntN(3) == 0 {
		return strings.ReplaceAll(object, " ", "")
	}
	return object
}

func anyObject(random *rand.Rand, depth int) string {
	return "{" + several(random, func() string { return anyWord(random) + ": " + anyValue(random, depth-1) }) + "}"
}

func anyValue(random *rand.Rand, depth int) string {
	switch kind := random.IntN(12); {
	case kind < 2 && depth > 0:
		return anyObject(random, depth)
	case kind < 4 && depth >= 0:
		return "[" + several(random, func() string { return anyValue(random, depth-1) }) + "]"
	case kind < 5:
		return pick(random, []string{"true", "false", "null"})
	case kind < 7:
		return strconv.Itoa(random.IntN(pick(random, []int{10, 10, 100})))
	}
	return anyWord(random)
}

// several stops far more often than it goes on, so that greedy decoding closes what it has opened.
func several(random *rand.Rand, item func() string) string {
	items := []string{item()}
	for random.Float64() < 0.3 {
		items = append(items, item())
	}
	return strings.Join(items, ", ")
}

func anyWord(random *rand.Rand) string {
	words := strings.Fields(strings.TrimSuffix(tasks.FillerSentence(random), "."))
	return strconv.Quote(strings.ToLower(strings.TrimSuffix(pick(random, words), ",")))
}
