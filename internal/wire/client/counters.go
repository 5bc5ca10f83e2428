package client

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
)

// Counters are a server's totals of tokens since it started.
type Counters struct {
	Generated, Drafted, Accepted int
}

// largestCount is where a float stops counting. A counter that has wrapped around is beyond it.
const largestCount = 1 << 53

// counterLine matches a sample in Prometheus's text format, whatever the server's prefix and labels.
var counterLine = regexp.MustCompile(`(?m)^\w+[:_]` +
	`(generation_tokens|tokens_predicted|spec_decode_num_draft_tokens|spec_decode_num_accepted_tokens)_total(?:\{.*\})? +(\d[\d.eE+]*)`)

// Counters reads /metrics, and reports whether it counts generated, drafted and accepted tokens.
func (c *Client) Counters(ctx context.Context) (Counters, bool) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	response := c.fetch(ctx, c.address.root+"/metrics", nil)
	if response.Failure != nil || response.Status != http.StatusOK {
		return Counters{}, false
	}
	return readCounters(response.Body)
}

func readCounters(metrics []byte) (totals Counters, whole bool) {
	places := map[string]*int{
		"generation_tokens": &totals.Generated, "tokens_predicted": &totals.Generated,
		"spec_decode_num_draft_tokens": &totals.Drafted, "spec_decode_num_accepted_tokens": &totals.Accepted,
	}
	seen := map[*int]bool{}
	for _, match := range counterLine.FindAllSubmatch(metrics, -1) {
		place := places[string(match[1])]
		if value, err := strconv.ParseFloat(string(match[2]), 64); err == nil && float64(*place)+value <= largestCount {
			*place, seen[place] = *place+int(value), true
		}
	}
	return totals, seen[&totals.Generated] && seen[&totals.Drafted] && seen[&totals.Accepted]
}
