package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (c comparison) fastestPeer() (fastest float64) {
	for _, rates := range c.rates[engine+1:] {
		fastest = max(fastest, median(rates))
	}
	return fastest
}

func (r results) print(w io.Writer, limits machine) error {
	fmt.Fprintf(w, "\n%s\n%s\n", r.model.title(), r.versions)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tinferdiff\tOllama\tPyTorch\tratio\tof ceiling\ttarget")
	for _, c := range r.comparisons {
		spreads, target, ours := [...]string{engine: "-", ollama: "-", pytorch: "-"}, "-", median(c.rates[engine])
		for side, rates := range c.rates {
			if r.model.folder && side != engine {
				side = pytorch
			}
			spreads[side] = fmt.Sprintf("%.1f (%.1f-%.1f)", median(rates), slices.Min(rates), slices.Max(rates))
		}
		if rate := c.target(r.model, limits); rate > 0 {
			target = fmt.Sprintf("%.1f", rate)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f\t%.0f%%\t%s\n", c, spreads[engine], spreads[ollama], spreads[pytorch],
			ours/c.fastestPeer(), 100*ours/c.ceiling(r.model, limits), target)
	}
	if err := table.Flush(); err != nil || r.model.folder {
		return err
	}
	_, err := fmt.Fprintln(w, r.memory)
	return err
}
