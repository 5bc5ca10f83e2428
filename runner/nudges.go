package runner

import (
	"context"
	"fmt"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
)

// nudgeAll has the reference replay replies with other settings, for cases that have one target.
func nudgeAll(ctx context.Context, all []wanted) error {
	var samples []*history.Sample
	var nudges []history.Nudge
	var owners []*caseRun
	for _, w := range all {
		for _, nudge := range w.Nudges {
			samples, nudges, owners = append(samples, w.history().Sample(nudge.Exchange)), append(nudges, nudge), append(owners, w.caseRun)
		}
	}
	first, done := all[0], 0
	tell := func() {
		if done < len(nudges) {
			first.progress.Status(fmt.Sprintf("%s: the reference has replayed %d of %d with other settings", first.label, done, len(nudges)))
		}
	}
	tell()
	return reference.NudgeAll(ctx, first.target.reference, samples, nudges, func(i int, nudge history.Nudge) error {
		done++
		tell()
		return owners[i].record(history.Event{Nudge: &nudge})
	})
}
