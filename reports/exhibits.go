package reports

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// What is kept of a case is bounded, however many requests it has.
const (
	mostExhibits = 8
	mostTokens   = 300
	// mostShared is for text that two replies have in common, and mostText for the rest.
	mostShared, mostText = 800, 3000
)

// Exhibits gathers from a run's history what the HTML report shows besides the results.
type Exhibits struct {
	exhibits map[exchangeKey]*exhibit
	kept     map[checkKey]int
	lengths  map[cellKey]successByLength
}

type exchangeKey struct {
	cellKey
	oracle string
	number int
}

type checkKey struct {
	cellKey
	oracle  string
	verdict oracles.Verdict
}

// exhibit is the first exchange of a result's evidence.
type exhibit struct {
	Prompt prompt
	// Reply is nil if none arrived, and Replay if the reference did not score it.
	Reply  *comparison
	Replay *replay
	// wrongAt is the length of the prompt if the reply is known to be wrong, or else 0.
	wrongAt int
}

// NewExhibits returns an empty collection.
func NewExhibits() *Exhibits {
	return &Exhibits{map[exchangeKey]*exhibit{}, map[checkKey]int{}, map[cellKey]successByLength{}}
}

// Add takes a case, or a round of a soak, as judge.Review shows it.
func (e *Exhibits) Add(c *history.Case, results []oracles.Result) {
	key := cellKey{c.Target.Name, c.Plan.Name}
	if e.lengths[key] == nil {
		e.lengths[key] = successByLength{}
	}
	for _, o := range oracles.Outcomes(c) {
		if o.Known && o.PromptTokens > 0 {
			e.lengths[key].add(bucketOf(o.PromptTokens), success{map[bool]int{true: 1}[o.Right], 1, o.PromptTokens})
		}
		for _, result := range results {
			check := checkKey{key, result.Oracle, result.Verdict}
			if len(result.Evidence) == 0 || result.Evidence[0].Exchange != o.Number || e.kept[check] == mostExhibits {
				continue
			}
			shown := &exhibit{Prompt: promptOf(o.Sample), Reply: compare(c, o.Sample, result.Evidence[0].Facts), Replay: replayOf(o)}
			if o.Known && !o.Right {
				shown.wrongAt = o.PromptTokens
			}
			e.exhibits[exchangeKey{key, result.Oracle, o.Number}] = shown
			e.kept[check]++
		}
	}
}

// Illustrate gives the report the exhibits of its run. It comes before any merging.
func (r *Report) Illustrate(e *Exhibits) {
	for i := range r.Results {
		result := &r.Results[i]
		key := cellKey{result.Target, result.Case}
		if result.lengths = e.lengths[key]; len(result.Evidence) > 0 {
			result.exhibit = e.exhibits[exchangeKey{key, result.Oracle, result.Evidence[0].Exchange}]
		}
	}
}
