package reports

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// JoinShards returns the report of a run that was split. A shard that is missing, given twice or of another run is an error.
// Targets are matched by their order, since each shard may have had its own copy of a server.
func JoinShards(shards []*Report) (*Report, error) {
	if len(shards) == 0 || slices.ContainsFunc(shards, func(r *Report) bool { return r.run.Shard == nil }) {
		return nil, errors.New("only shards can be joined")
	}
	shards = slices.SortedStableFunc(slices.Values(shards), func(a, b *Report) int { return cmp.Compare(a.run.Shard.Index, b.run.Shard.Index) })
	if err := checkShards(shards); err != nil {
		return nil, err
	}
	run := *shards[0].run
	joined := &Report{Format: history.Format, run: &run}
	var folders []string
	for _, shard := range shards {
		if folders = append(folders, shard.dir); shard.run.Started.Before(run.Started) {
			run.Started = shard.run.Started
		}
		for _, result := range shard.Results {
			result.Target = run.Targets[targetIndex(shard.run, result.Target)].Name
			joined.Results = append(joined.Results, result)
		}
	}
	joined.dir = strings.Join(folders, ", ")
	joined.arrange(run.Shard.Cases)
	run.Shard = nil
	return joined, nil
}

func checkShards(shards []*Report) error {
	first, present := shards[0], map[int]string{}
	for _, shard := range shards {
		if difference := howRunsDiffer(first.run, shard.run); difference != "" {
			return fmt.Errorf("%s and %s are not shards of one run: they have different %s", first.dir, shard.dir, difference)
		}
		if other, twice := present[shard.run.Shard.Index]; twice {
			return fmt.Errorf("%s and %s are both shard %d; keep each run's shards in a folder of their own", other, shard.dir, shard.run.Shard.Index)
		}
		present[shard.run.Shard.Index] = shard.dir
	}
	const mostNamed = 20
	count := first.run.Shard.Count
	var missing []string
	for index := 1; index <= count && len(missing) < mostNamed; index++ {
		if _, found := present[index]; !found {
			missing = append(missing, strconv.Itoa(index))
		}
	}
	if missing != nil {
		return fmt.Errorf("the run of %s has only %d of its %d shards; missing: %s", first.dir, len(present), count, strings.Join(missing, ", "))
	}
	return nil
}

func howRunsDiffer(a, b *history.Run) string {
	switch {
	case a.Shard.Count != b.Shard.Count:
		return "numbers of shards"
	case a.Seed != b.Seed:
		return "seeds"
	case a.Shard.Digest != b.Shard.Digest:
		return "cases"
	case len(a.Targets) != len(b.Targets):
		return "numbers of targets"
	case a.MaxPromptTokens != b.MaxPromptTokens || !slices.Equal(a.Required, b.Required):
		return "limits on prompts or required features"
	case len(a.KnownFailing) != len(b.KnownFailing) || (a.Baseline == nil) != (b.Baseline == nil) || a.Baseline != nil && !reflect.DeepEqual(a.Baseline.Verdicts, b.Baseline.Verdicts):
		return "known failures or baselines"
	}
	for i, ours := range a.Targets {
		theirs := b.Targets[i]
		switch one, other := a.ReferenceOf(ours), b.ReferenceOf(theirs); {
		case ours.Unprobed || theirs.Unprobed:
		case ours.Server != theirs.Server || ours.Version != theirs.Version:
			return fmt.Sprintf("servers (%q and %q)", joinKnown(" ", ours.Server, ours.Version), joinKnown(" ", theirs.Server, theirs.Version))
		case ours.Model != theirs.Model:
			return fmt.Sprintf("models (%q and %q)", ours.Model, theirs.Model)
		case (one == nil) != (other == nil) || one != nil && !reflect.DeepEqual(one.Server, other.Server):
			return "references"
		case one != nil && !slices.EqualFunc(one.Files, other.Files, func(x, y history.File) bool { return x.SHA256 == y.SHA256 }):
			return "weights"
		}
	}
	return ""
}

// Run is one of the runs that a report was merged from.
type Run struct {
	Folder  string          `json:"folder"`
	Started time.Time       `json:"started"`
	Seed    uint64          `json:"seed"`
	Verdict oracles.Verdict `json:"verdict"`

	// outcomes has what each cell showed, and servers the name and version of each target.
	outcomes map[cellKey]string
	servers  map[string]string
}

func (r Run) when() string { return r.Started.UTC().Format("2006-01-02 15:04") }

// Merge returns the latest result of each case on each target, with the course of its verdict over the runs. It needs at least one.
func Merge(runs []*Report) *Report {
	if len(runs) == 1 {
		return runs[0]
	}
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b *Report) int { return a.run.Started.Compare(b.run.Started) })
	latest := runs[len(runs)-1]
	run := *latest.run
	run.Targets, run.Reference = nil, nil
	merged := &Report{Format: history.Format, run: &run, dir: latest.dir}
	newest, source := map[cellKey]cell{}, map[cellKey]int{}
	var names []string
	for _, r := range runs {
		summary := Run{Folder: r.dir, Started: r.run.Started, Seed: r.run.Seed, Verdict: r.Verdict, outcomes: map[cellKey]string{}, servers: map[string]string{}}
		for _, target := range r.run.Targets {
			target.Reference, summary.servers[target.Name] = r.run.ReferenceOf(target), joinKnown(" ", target.Server, target.Version)
			if i := targetIndex(&run, target.Name); i >= 0 {
				run.Targets[i] = target
			} else {
				run.Targets = append(run.Targets, target)
			}
		}
		for _, c := range r.cells() {
			// A case that is skipped or left out does not show that a failure has gone.
			if old, seen := newest[c.key()]; !seen || c.outcome() != string(oracles.Skipped) && !c.isLeftOut() || old.outcome() != string(oracles.Fail) {
				newest[c.key()], source[c.key()] = c, len(merged.Runs)
			}
			summary.outcomes[c.key()], names = c.outcome(), append(names, c.key().name)
		}
		merged.Runs = append(merged.Runs, summary)
	}
	for key, c := range newest {
		firstBad, lastGood := merged.onset(key)
		for _, result := range c.results {
			if result.Verdict == oracles.Fail && result.isNews() {
				result.FirstBad, result.LastGood = firstBad, lastGood
			}
			if source[key] < len(runs)-1 {
				result.Summary += " (in the earlier run of " + merged.Runs[source[key]].when() + ")"
			}
			merged.Results = append(merged.Results, result)
		}
	}
	merged.arrange(names)
	return merged
}

// onset finds where a cell's latest stretch of failures began. Runs that settled nothing about it neither start nor end one.
func (r *Report) onset(key cellKey) (firstBad, lastGood *Run) {
	seen := 0
	for i := len(r.Runs) - 1; i >= 0 && lastGood == nil; i-- {
		outcome, present := r.Runs[i].outcomes[key]
		if present {
			seen++
		}
		switch oracles.Verdict(outcome) {
		case oracles.Fail:
			firstBad = &r.Runs[i]
		case oracles.Pass:
			lastGood = &r.Runs[i]
		}
	}
	if seen < 2 {
		return nil, nil
	}
	return firstBad, lastGood
}

// arrange puts the results in the order of the names' first mention, and then of the targets, and gives them their verdict.
func (r *Report) arrange(names []string) {
	place := map[string]int{}
	for i, name := range slices.Backward(names) {
		place[name] = i
	}
	slices.SortStableFunc(r.Results, func(a, b Result) int {
		return cmp.Or(cmp.Compare(place[a.Case], place[b.Case]), cmp.Compare(targetIndex(r.run, a.Target), targetIndex(r.run, b.Target)))
	})
	r.conclude()
}

func targetIndex(run *history.Run, name string) int {
	return slices.IndexFunc(run.Targets, func(t history.Target) bool { return t.Name == name })
}
