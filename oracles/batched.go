package oracles

import (
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// A server's limit is taken as known once requests have waited through so many batches, or so much generation.
const (
	limitBatches = 4
	limitWait    = time.Second
)

// batched looks for proof that requests which were sent at once were generated at once. Being in flight together
// is none: a server may finish one short reply before it reads the next request. Streams that interleave are.
type batched struct {
	// AtLeast is the number of streams at once that is enough. 0 asks for all that were sent together.
	AtLeast int `json:"at_least" range:"0,10000"`
}

func (o *batched) Judge(v *view.Case) Result {
	var widths []int
	var sent int
	var waited time.Duration
	for _, batch := range batchesOf(v.Samples) {
		if streams := samples.Filter(batch, isTimed); len(streams) > 1 {
			widths, sent = append(widths, mostAtOnce(streams)), max(sent, len(streams))
			waited += generation(slices.MaxFunc(streams, func(a, b *history.Sample) int { return int(generation(a) - generation(b)) }))
		}
	}
	slices.Sort(widths)
	switch n := len(widths); {
	case n == 0 && !v.Target.Streaming:
		return verdicts.Skip(history.FeatureStreaming, "the server does not stream, and only streams show that requests share a batch")
	case n == 0:
		return Inconclusive.Because("no two streams with text were sent at once; use concurrent, with stream: true")
	case widths[n-1] == sent || o.AtLeast > 1 && widths[n-1] >= o.AtLeast:
		return Pass.Because("%d of %d streams were generated at once", widths[n-1], sent)
	case n == 1 || n < limitBatches && waited < limitWait:
		v.Needs.Round = true
		return Inconclusive.Because("at most %d of %d streams were generated at once; more rounds, or longer replies, would tell if that is the server's limit", widths[n-1], sent)
	// A client that falls behind can see one stream begin before it has read the end of another, so once is not enough.
	case widths[n-2] > 1:
		return Pass.Because("at most %d of %d streams were generated at once in %d batches, which seems to be the server's limit", widths[n-1], sent, n)
	}
	return verdicts.Skip(history.FeatureBatching, "the server sent its streams one after another in %d batches, so it serves one request at a time or holds streams back", len(widths))
}

// batchesOf returns the groups of requests that were sent at once.
func batchesOf(samples []*history.Sample) (batches [][]*history.Sample) {
	for len(samples) > 0 {
		size := min(max(samples[0].Concurrent, 1), len(samples))
		batches, samples = append(batches, samples[:size]), samples[size:]
	}
	return batches
}

func isTimed(s *history.Sample) bool { return replies.Answered(s) && s.Response.LastToken > 0 }

func generation(s *history.Sample) time.Duration { return s.Response.LastToken - s.Response.FirstToken }

// mostAtOnce counts the streams that had begun and not ended, at the moment when most had.
func mostAtOnce(streams []*history.Sample) (most int) {
	for _, s := range streams {
		moment := s.Response.Started.Add(s.Response.FirstToken)
		underWay := samples.Filter(streams, func(other *history.Sample) bool {
			since := moment.Sub(other.Response.Started)
			return other == s || other.Response.FirstToken <= since && since < other.Response.LastToken
		})
		most = max(most, len(underWay))
	}
	return most
}
