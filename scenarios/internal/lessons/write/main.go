// Command write writes lessons to stdout, one JSON object a line, until the reader has had enough.
package main

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"

	"github.com/inferdiff/inferdiff/scenarios/internal/lessons"
)

func main() {
	seed := flag.Uint64("seed", 1, "seed of the random values")
	xml := flag.Bool("xml", false, "write the hybrid's dialect")
	flag.Parse()
	dialect := lessons.Hermes
	if *xml {
		dialect = lessons.XML
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	out := json.NewEncoder(os.Stdout)
	for out.Encode(lessons.Draw(random, dialect)) == nil {
		continue
	}
}
