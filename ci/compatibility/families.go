package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/ci/internal/puppets"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
)

// families prints the table of families by servers, and each server's defects.
func families(lists, kept string) (string, error) {
	rows := []string{"| Family | Template |", "| --- | --- |"}
	for _, f := range puppets.Families {
		rows = append(rows, fmt.Sprintf("| %s | %s |", f.Name, f.Model))
	}
	var reasons string
	var failure error
	for _, s := range puppets.Servers {
		cells, list, err := column(lists, kept, s)
		for i, cell := range append([]string{s.Name, "---"}, cells...) {
			rows[i] += " " + cell + " |"
		}
		reasons, failure = reasons+"\n### "+s.Name+"\n\n"+list, errors.Join(failure, err)
	}
	return "\n" + strings.Join(rows, "\n") + "\n" + reasons, failure
}

// column refuses a failure without a reason, and a reason without a failure.
func column(lists, kept string, s puppets.Server) (cells []string, list string, failure error) {
	var reasons []string
	var tested int
	affected := map[string][]string{}
	for _, f := range puppets.Families {
		if lack := f.Lacking[s.Target]; lack != "" {
			cells = append(cells, lack)
			continue
		}
		run, err := judge.Stored(filepath.Join(kept, puppets.Folder(s, f)))
		if err != nil {
			return nil, "", errors.Join(failure, err)
		}
		defects, err := puppets.Defects(lists, s, f, run)
		cells, tested, failure = append(cells, tally(run.Results, "")), tested+1, errors.Join(failure, err)
		for _, d := range defects {
			if !d.Shown {
				failure = errors.Join(failure, fmt.Errorf("%s passes with %s, but is listed: %s", s.Target, f.Key, d.Reason))
			}
			if affected[d.Reason] == nil {
				reasons = append(reasons, d.Reason)
			}
			affected[d.Reason] = slices.Compact(append(affected[d.Reason], f.Name))
		}
	}
	slices.SortStableFunc(reasons, func(a, b string) int { return len(affected[b]) - len(affected[a]) })
	for _, reason := range reasons {
		names := strings.Join(affected[reason], ", ")
		if len(affected[reason]) == tested {
			names = "All"
		}
		list += fmt.Sprintf("- **%s:** %s\n", names, reason)
	}
	return cells, list, failure
}
