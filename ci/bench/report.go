package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(values []float64) string {
	if len(values) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f (%.1f-%.1f)", median(values), slices.Min(values), slices.Max(values))
}

// fastestPeer is 0 if none took part.
func (c comparison) fastestPeer() (fastest float64) {
	for _, rates := range c.rates[engine+1:] {
		if len(rates) > 0 {
			fastest = max(fastest, median(rates))
		}
	}
	return fastest
}

func (r results) print(w io.Writer, limits machine) error {
	fmt.Fprintf(w, "\n%s\n%s; the best limits so far are %.0f GFLOP/s and %.1f GB/s\n",
		r.model.title(), strings.Join(r.versions, "; "), limits.peak()/giga, limits.bandwidth()/giga)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t%s\tratio\tceiling\tof ceiling\ttarget\n", strings.Join(r.sides, "\t"))
	for _, c := range r.comparisons {
		fmt.Fprint(table, c)
		for _, rates := range c.rates {
			fmt.Fprintf(table, "\t%s", spread(rates))
		}
		ratio, target, ours, ceiling := "-", "-", median(c.rates[engine]), c.ceiling(r.model, limits)
		if peer := c.fastestPeer(); peer > 0 {
			ratio = fmt.Sprintf("%.2f", ours/peer)
		}
		if rate := c.target(r.model, limits); rate > 0 {
			target = fmt.Sprintf("%.1f", rate)
		}
		fmt.Fprintf(table, "\t%s\t%.1f\t%.0f%%\t%s\n", ratio, ceiling, 100*ours/ceiling, target)
	}
	if r.scoring.tokens > 0 {
		fmt.Fprintln(table, r.scoring)
	}
	if r.memory.tokens > 0 {
		fmt.Fprintln(table, r.memory)
	}
	return table.Flush()
}
