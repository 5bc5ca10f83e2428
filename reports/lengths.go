package reports

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
)

// successByLength is by bucketOf a prompt's length.
type successByLength map[int]success

type success struct{ right, total, tokens int }

func bucketOf(tokens int) int { return bits.Len(uint(tokens)) }

func (s success) plus(more success) success {
	return success{s.right + more.right, s.total + more.total, s.tokens + more.tokens}
}

func (s success) share() float64 { return float64(s.right) / float64(s.total) }

func (s successByLength) add(bucket int, more success) { s[bucket] = s[bucket].plus(more) }

// explains reports whether a wrong reply to a prompt of so many tokens is one of a class of long prompts that do far worse than the short.
func (s successByLength) explains(tokens int) bool {
	// Shorter prompts differ by their task, and not by their padding.
	const shortestLong, fewestReplies, leastDrop = 256, 2, 0.5
	for firstLong := bucketOf(shortestLong); firstLong <= bucketOf(tokens); firstLong++ {
		var short, long success
		for bucket, more := range s {
			if bucket < firstLong {
				short = short.plus(more)
			} else {
				long = long.plus(more)
			}
		}
		if min(short.total, long.total) >= fewestReplies && short.share()-long.share() >= leastDrop && tokens >= 2*short.tokens/short.total {
			return true
		}
	}
	return false
}

func lengthPlot(scenario string, lengths successByLength) *plot {
	p := &plot{Title: "Right replies by prompt length, in all of " + scenario, Across: "mean prompt tokens"}
	for i, bucket := range slices.Sorted(maps.Keys(lengths)) {
		s := lengths[bucket]
		class := map[bool]string{true: "pass", false: "fail"}[s.right == s.total]
		p.Bars = append(p.Bars, bar(i, len(lengths), s.share(), class, fmt.Sprintf("%d of %d right", s.right, s.total)))
		p.Counts = append(p.Counts, at(i, len(lengths), s.share(), fmt.Sprintf("%d/%d", s.right, s.total)))
		p.XTicks = append(p.XTicks, at(i, len(lengths), 0, strconv.Itoa(s.tokens/s.total)))
	}
	for _, share := range []float64{0, 0.5, 1} {
		p.YTicks = append(p.YTicks, at(0, 1, share, fmt.Sprintf("%g%%", 100*share)))
	}
	return p
}
