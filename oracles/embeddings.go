package oracles

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// Distances between vectors, as shares of their length. On llama.cpp a batch moves a vector by up to 0.044 with 4-bit
// or 8-bit weights, and by up to 0.25 with a 4-bit cache. Unrelated texts lie at least 0.5 apart.
const (
	roundingDistance = 0.1
	faultyDistance   = 0.2
	coarseCache      = 3 // widens both
	sameDistance     = 0.01
)

// embeddings compares each vector with the first that its input got alone.
type embeddings struct{}

// embedded is one input of a request, and its vector.
type embedded struct {
	sample *history.Sample
	input  string // as JSON
	place  int
	vector []float64
}

func (*embeddings) Judge(v *view.Case) Result {
	served := servedOn(v, "/embeddings")
	var found verdicts.Findings
	findLapses(&found, v, served)
	var lone, later []embedded
	for _, s := range served {
		inputs := promptsOf(s, "input")
		vectors, fault := soundVectors(s, len(inputs))
		found.Add(s, fault, verdicts.BodyFacts(s)...)
		for i, vector := range vectors {
			if e := (embedded{s, inputs[i], i, vector}); len(inputs) == 1 && !slices.ContainsFunc(lone, e.sameInput) {
				lone = append(lone, e)
			} else {
				later = append(later, e)
			}
		}
	}
	if len(lone) > 1 && !slices.ContainsFunc(lone, func(e embedded) bool { return distance(e, lone[0]) > sameDistance }) {
		found.Add(lone[1].sample, "different inputs all get the same vector")
	}
	scale := 1.0
	if slices.Contains([]string{"q4_0", "fp8"}, v.Target.Declared.KVCache) {
		scale = coarseCache
	}
	var compared int
	var widest float64
	var doubtful []Evidence
	for _, e := range later {
		i := slices.IndexFunc(lone, e.sameInput)
		if i < 0 {
			continue
		}
		moved := distance(e, lone[i])
		compared, widest = compared+1, max(widest, moved)
		facts := []Fact{
			verdicts.Factf("input", "%d: %.80s", e.place, e.input),
			verdicts.Factf("distance", "%.3f of the vector's length from its first, in request %d; rounding explains %.1f", moved, lone[i].sample.Number, scale*roundingDistance),
		}
		switch {
		case len(e.vector) != len(lone[i].vector):
			found.Add(e.sample, fmt.Sprintf("a vector has %d values, where the same input first got %d", len(e.vector), len(lone[i].vector)), facts[0])
		case moved > roundingDistance && slices.ContainsFunc(lone, func(other embedded) bool { return distance(e, other) < moved/4 }):
			found.Add(e.sample, "an input gets the vector of another", facts...)
		case moved > scale*faultyDistance:
			found.Add(e.sample, "an input gets another vector than it first got alone", facts...)
		case moved > scale*roundingDistance:
			doubtful = append(doubtful, verdicts.EvidenceOf(e.sample, facts...))
		}
	}
	switch {
	case found.Any():
		return found.Failure(v.Samples)
	case doubtful != nil:
		return Inconclusive.Because("a vector moves by %.2f of its length, which only a coarse cache explains; if the server has one, pass --declare kv_cache=q4_0", widest).Showing(doubtful...)
	case compared == 0:
		return Inconclusive.Because("no input was embedded alone and then again")
	}
	return Pass.Because("%s within %.2g of what the same input first got alone", words.Plural(compared, "vector is", "vectors are"), widest)
}

func (e embedded) sameInput(other embedded) bool { return e.input == other.input }

// soundVectors returns no vectors with a fault.
func soundVectors(s *history.Sample, inputs int) (_ [][]float64, fault string) {
	vectors, err := wire.ParseEmbeddings(s.Response.Body)
	if err != nil {
		return nil, err.Error()
	}
	if len(vectors) != inputs {
		return nil, words.Plural(len(vectors), "vector", "vectors") + " for " + words.Plural(inputs, "input", "inputs")
	}
	for _, vector := range vectors {
		switch size := length(vector); {
		case math.IsNaN(size) || math.IsInf(size, 0):
			return nil, "a vector has a value that is not finite"
		case size == 0:
			return nil, "a vector is all zeros"
		case len(vector) != len(vectors[0]):
			return nil, "the vectors of one reply differ in size"
		}
	}
	return vectors, ""
}

func length(vector []float64) (size float64) {
	for _, value := range vector {
		size = math.Hypot(size, value)
	}
	return size
}

// distance also shows a vector that was scaled, which a cosine would not.
func distance(a, b embedded) float64 {
	if len(a.vector) != len(b.vector) {
		return math.Inf(1)
	}
	gap := slices.Clone(a.vector)
	for i, value := range b.vector {
		gap[i] -= value
	}
	return length(gap) / length(b.vector)
}
