package oracles

import (
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
)

// field returns a member of a sample's request.
func field(s *history.Sample, path string) gjson.Result { return gjson.GetBytes(s.Request, path) }

// apartFrom returns a key that is the same for requests that differ only in the given fields, and in how the reply is reported.
func apartFrom(fields ...string) func(*history.Sample) string {
	return func(s *history.Sample) string {
		request := history.Essentials(s.Request)
		for _, name := range fields {
			request, _ = sjson.DeleteBytes(request, name) // The paths are valid.
		}
		return string(request)
	}
}

// pair is a request that uses a feature, and the latest one before it that differs only by not using it.
type pair struct{ plain, using *history.Sample }

// pairUp leaves plain nil where there is none.
func pairUp(samples []*history.Sample, uses func(*history.Sample) bool, fields ...string) []pair {
	var pairs []pair
	key, latest := apartFrom(fields...), map[string]*history.Sample{}
	for _, s := range samples {
		if uses(s) {
			pairs = append(pairs, pair{latest[key(s)], s})
		} else {
			latest[key(s)] = s
		}
	}
	return pairs
}

func users(pairs []pair) []*history.Sample {
	var samples []*history.Sample
	for _, p := range pairs {
		samples = append(samples, p.using)
	}
	return samples
}

var capFields = []string{"max_tokens", "max_completion_tokens"}

func isGreedy(s *history.Sample) bool { return s.Asked.Greedy() }
