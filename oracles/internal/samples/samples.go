// Package samples filters, groups and pairs a case's requests.
package samples

import (
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
)

// Field returns a member of a sample's request.
func Field(s *history.Sample, path string) gjson.Result { return gjson.GetBytes(s.Request, path) }

// KeyWithout returns a key that is the same for requests to one API that differ only in the given fields, and in how the reply is reported.
func KeyWithout(fields ...string) func(*history.Sample) string {
	return func(s *history.Sample) string {
		request := history.Essentials(s.Request)
		for _, name := range fields {
			request, _ = sjson.DeleteBytes(request, name) // The paths are valid.
		}
		return string(s.Response.API) + string(request)
	}
}

// Pair is a request that uses a feature, and the latest one before it that differs only by not using it.
type Pair struct{ Plain, Using *history.Sample }

// Pairs leaves plain nil where there is none.
func Pairs(samples []*history.Sample, uses func(*history.Sample) bool, fields ...string) []Pair {
	var pairs []Pair
	key, latest := KeyWithout(fields...), map[string]*history.Sample{}
	for _, s := range samples {
		if uses(s) {
			pairs = append(pairs, Pair{latest[key(s)], s})
		} else {
			latest[key(s)] = s
		}
	}
	return pairs
}

// Using returns the second of each pair.
func Using(pairs []Pair) []*history.Sample {
	var samples []*history.Sample
	for _, p := range pairs {
		samples = append(samples, p.Using)
	}
	return samples
}

// MaxTokensFields are the names of the token limit.
var MaxTokensFields = []string{"max_tokens", "max_completion_tokens"}

// IsGreedy reports whether a request leaves the sampler no choice.
func IsGreedy(s *history.Sample) bool { return s.Asked.Greedy() }

// Filter returns the samples of which something holds.
func Filter(samples []*history.Sample, holds func(*history.Sample) bool) []*history.Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s *history.Sample) bool { return !holds(s) })
}

// EachChoice returns a sample for every choice, as if it had been the only one. No replay is of any but the first.
func EachChoice(samples []*history.Sample) (all []*history.Sample) {
	for _, s := range samples {
		all = append(all, s)
		for _, choice := range s.Reply.Others {
			alone := *s
			alone.Reply, alone.Replay = choice, nil
			all = append(all, &alone)
		}
	}
	return all
}

// IsHard reports whether a request is no sentinel.
func IsHard(s *history.Sample) bool { return !s.Sentinel }

// NarrowsToGreedy reports whether a request has a temperature, and a filter that leaves one token.
func NarrowsToGreedy(s *history.Sample) bool {
	topP := Field(s, "top_p")
	return Field(s, "temperature").Float() > 0 && (s.Asked.TopOne || topP.Exists() && topP.Float() <= 1e-4 || Field(s, "min_p").Float() == 1)
}
