package oracles

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// samplerSettings tests settings whose effect is known without a reference: those that must leave a reply as it was,
// and those that must change it. Each is judged over several prompts, since any one may have a near tie or no choice in it.
type samplerSettings struct{}

// setting is one way of pairing a request with an earlier one, and what must hold between their replies.
type setting struct {
	name, failure string
	uses          func(*history.Sample) bool
	// fields are those in which the earlier request may differ.
	fields []string
	// changes is set if the replies must differ.
	changes bool
}

var samplerFields = []string{"temperature", "top_k", "top_p", "min_p", "seed"}

func narrowsToGreedy(s *history.Sample) bool {
	topP := field(s, "top_p")
	return field(s, "temperature").Float() > 0 && (field(s, "top_k").Int() == 1 || topP.Exists() && topP.Float() <= 1e-4 || field(s, "min_p").Float() == 1)
}

func isSampled(s *history.Sample) bool { return s.Asked.Temperature >= 0.7 && !narrowsToGreedy(s) }

// leavesRoom is false for a sampled request whose own filters often leave one token, so that nothing need change.
func leavesRoom(s *history.Sample) bool {
	topP := field(s, "top_p")
	return isSampled(s) && (!topP.Exists() || topP.Float() > 0.5) && field(s, "min_p").Float() < 0.5
}

var settings = []setting{
	{"a filter that leaves one token", "does not give the greedy reply", narrowsToGreedy, samplerFields, false},
	{"the temperature", "is ignored: sampling gives the greedy reply", leavesRoom, samplerFields, true},
	{"logit_bias", "is ignored", func(s *history.Sample) bool { return len(banned(s)) > 0 }, []string{"logit_bias"}, true},
	{"frequency_penalty", "is ignored", func(s *history.Sample) bool { return field(s, "frequency_penalty").Float() >= 1 }, []string{"frequency_penalty"}, true},
}

func (*samplerSettings) judge(q *inquiry) Result {
	var unchanging, changing []Result
	drift := greedyDrift(q.answered)
	for _, setting := range settings {
		relevant := those(q.answered, func(s *history.Sample) bool { return setting.uses(s) || s.Asked.Greedy() && !narrowsToGreedy(s) })
		pairs := slices.DeleteFunc(pairUp(relevant, setting.uses, setting.fields...), func(p pair) bool { return p.plain == nil })
		if results := setting.weigh(q, pairs, drift); setting.changes {
			changing = append(changing, results...)
		} else {
			unchanging = append(unchanging, results...)
		}
	}
	seeded := groupBy(those(q.answered, func(s *history.Sample) bool { return isSampled(s) && field(s, "seed").Exists() }), repeatKey)
	steady, variety := weighSeeds(q, seeded, drift)
	unchanging, changing = append(unchanging, steady...), append(changing, variety...)
	// A filter or a seed that keeps a reply as it was has shown nothing on a server that would have kept it anyway.
	if isPass := func(r Result) bool { return r.Verdict == Pass }; slices.ContainsFunc(unchanging, isPass) && !slices.ContainsFunc(changing, isPass) {
		if unchanging = slices.DeleteFunc(unchanging, isPass); len(changing) == 0 {
			unchanging = append(unchanging, verdictf(Inconclusive, "nothing shows that the server samples at all; also send the request with no filter, or with another seed"))
		}
	}
	results := slices.Concat(unchanging, changing)
	switch {
	case len(results) > 0:
	case slices.ContainsFunc(q.answered, isHard):
		return verdictf(Inconclusive, "no request has a setting to test, after the same request without it")
	default:
		return skippedf(history.FeatureReference, "no request has a setting to test; a ban needs the id of a reply's first token, from the server or from --weights")
	}
	worst := results[0]
	for _, result := range results[1:] {
		if result.Verdict.Outranks(worst.Verdict) {
			worst = result
		} else if result.Verdict == Pass && worst.Verdict == Pass {
			worst.Summary = result.Summary + "; " + worst.Summary
		}
	}
	q.needs.Round = worst.Verdict == Inconclusive
	return worst
}

// greedyDrift is how often a plain greedy request gets another reply on its last repeat, which no setting is to blame for.
func greedyDrift(all []*history.Sample) (drift stats.Tally) {
	for _, group := range groupRepeats(those(all, func(s *history.Sample) bool { return !narrowsToGreedy(s) })) {
		drift.Add(wording(group[len(group)-2].Reply) != wording(group[len(group)-1].Reply))
	}
	return drift
}

func (t setting) weigh(q *inquiry, pairs []pair, drift stats.Tally) []Result {
	// So many prompts in a row do not come out the same by chance, if the model has any choice in them.
	const fewestUnchanged = 6
	if len(pairs) == 0 {
		return nil
	}
	var found findings
	open := 0
	for _, p := range pairs {
		same := wording(p.plain.Reply) == wording(p.using.Reply)
		switch {
		case emitsBanned(p.using):
			found.add(p.using, "a banned token is in the reply")
			return []Result{found.failure(users(pairs))}
		case same && t.changes && t.fields[0] == "temperature" && leavesNoChoice(q, p.plain):
			continue
		case same == t.changes:
			found.add(p.using, t.name+" "+t.failure, Fact{"without it", describeReply(p.plain.Reply)})
		}
		open++
	}
	bad := tallyPrompts(users(pairs), func(s *history.Sample) bool { return slices.Contains(found.samples, s) })
	switch {
	case open == 0:
		return []Result{skippedf(history.FeatureSkill, "the model has no choice to make in these replies")}
	case t.changes && len(found.samples) == open && bad.Bad >= fewestUnchanged, !t.changes && stats.Fisher(bad, drift) < clearGap:
		return []Result{found.failure(users(pairs))}
	// Replies that change no more often than greedy repeats do are no work of the setting.
	case t.changes && (open-len(found.samples))*max(drift.Total, 1) <= drift.Bad*open && len(found.samples) > 0, !t.changes && 2*len(found.samples) > open:
		return []Result{verdictf(Inconclusive, "%s %s, but in too few prompts to rule out chance", t.name, t.failure).showing(found.evidence...)}
	}
	return []Result{verdictf(Pass, "%s has its effect in %d of %s", t.name, open-len(found.samples), replies(open))}
}

// leavesNoChoice reports whether sampling would most likely give the greedy reply anyway.
func leavesNoChoice(q *inquiry, greedy *history.Sample) bool {
	total := 0.0
	if g := q.replay(greedy); g != nil {
		for _, position := range greedy.Replay.Positions {
			total += float64(position.Emitted.Logprob)
		}
		return total > math.Log(0.5)
	}
	for _, entry := range greedy.Reply.Logprobs {
		total += entry.Logprob
	}
	// Logprobs that are all 0 were taken after the sampler, and say nothing of the model.
	return total < 0 && total > math.Log(0.5)
}

func banned(s *history.Sample) []int32 {
	var ids []int32
	for key, bias := range field(s, "logit_bias").Map() {
		if id, err := strconv.ParseInt(key, 10, 32); err == nil && bias.Float() <= -100 {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

func emitsBanned(s *history.Sample) bool {
	emitted := slices.Clone(s.Reply.TokenIDs)
	spelled, _ := spelledByEntries(s.Reply)
	trusted := strings.Contains(spelled, s.Reply.Content) // Some servers' entries are not the tokens that they chose.
	for _, entry := range s.Reply.Logprobs {
		if entry.HasID && trusted {
			emitted = append(emitted, entry.ID)
		}
	}
	return slices.ContainsFunc(banned(s), func(id int32) bool { return slices.Contains(emitted, id) })
}

// weighSeeds compares the last two replies to each seeded request, since both find the cache warm.
func weighSeeds(q *inquiry, groups [][]*history.Sample, drift stats.Tally) (steady, variety []Result) {
	var found findings
	var changed stats.Tally
	var last []*history.Sample
	for _, group := range groups {
		if n := len(group); n > 1 {
			differs := wording(group[n-2].Reply) != wording(group[n-1].Reply)
			changed.Add(differs)
			if last = append(last, group[n-1]); differs {
				found.add(group[n-1], "the same seed gives another reply", Fact{"before", describeReply(group[n-2].Reply)})
			}
		}
	}
	switch {
	case changed.Total == 0:
		return nil, nil
	case stats.Fisher(changed, drift) < clearGap && 2*changed.Bad > changed.Total:
		return []Result{found.failure(last)}, nil
	case 2*changed.Bad > changed.Total:
		return []Result{verdictf(Inconclusive, "the same seed gives another reply, but in too few prompts to rule out rounding").showing(found.evidence...)}, nil
	}
	return []Result{verdictf(Pass, "%d of %d seeds repeat their reply", changed.Total-changed.Bad, changed.Total)}, weighVariety(q, last)
}

// weighVariety fails a server on which different seeds all give one reply, as with a seed that is fixed.
func weighVariety(q *inquiry, seeded []*history.Sample) []Result {
	var pairs []pair
	for _, group := range groupBy(those(seeded, leavesRoom), apartFrom("seed")) {
		for _, s := range group[1:] {
			pairs = append(pairs, pair{group[0], s})
		}
	}
	return setting{name: "a change of seed", failure: "changes nothing", fields: samplerFields, changes: true}.weigh(q, pairs, stats.Tally{})
}
