package oracles

import (
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
)

// mayStraddleMidnight reports whether the same request may have made two prompts, as the template prints the date and
// a day ended somewhere between them. Every time zone's midnight is a quarter hour of UTC.
func (q *inquiry) mayStraddleMidnight(a, b *history.Sample) bool {
	const zoneStep, clockError = 15 * time.Minute, time.Second
	if q.hasEngine() && !a.Dated || a.Response.Started.IsZero() {
		return false
	}
	times := []time.Time{a.Response.Started, b.Response.Started, a.Response.Started.Add(a.Response.Elapsed), b.Response.Started.Add(b.Response.Elapsed)}
	first, last := slices.MinFunc(times, time.Time.Compare).Add(-clockError), slices.MaxFunc(times, time.Time.Compare).Add(clockError)
	return last.Truncate(zoneStep).After(first)
}

// dateExplainsCounts reports whether a new day can be why a repeated prompt was counted differently.
func (q *inquiry) dateExplainsCounts(a, b *history.Sample) bool {
	gap := promptCount(b) - promptCount(a)
	if q.hasEngine() {
		return a.Dated && gap == b.PromptTokens-a.PromptTokens
	}
	// The template is unknown. A weekday, a day and a month can each take more tokens.
	const widestGap = 4
	return max(gap, -gap) <= widestGap && q.mayStraddleMidnight(a, b)
}
