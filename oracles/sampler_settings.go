package oracles

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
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

func isSampled(s *history.Sample) bool {
	return s.Asked.Temperature >= 0.7 && !samples.NarrowsToGreedy(s)
}

// leavesRoom is false for a sampled request whose own filters often leave one token, so that nothing need change.
func leavesRoom(s *history.Sample) bool {
	topP := samples.Field(s, "top_p")
	return isSampled(s) && (!topP.Exists() || topP.Float() > 0.5) && samples.Field(s, "min_p").Float() < 0.5
}

var settings = []setting{
	{"a filter that leaves one token", "does not give the greedy reply", samples.NarrowsToGreedy, samplerFields, false},
	{"the temperature", "is ignored: sampling gives the greedy reply", leavesRoom, samplerFields, true},
	{"logit_bias", "is ignored", func(s *history.Sample) bool { return len(banned(s)) > 0 }, []string{"logit_bias"}, true},
	{"frequency_penalty", "is ignored", func(s *history.Sample) bool { return samples.Field(s, "frequency_penalty").Float() >= 1 }, []string{"frequency_penalty"}, true},
}

// neverSampled is a lack in the scenario, which no further round makes up for.
const neverSampled = "nothing shows that the server samples at all; also send the request with no filter, or with another seed"

func (*samplerSettings) Judge(v *view.Case) Result {
	var unchanging, changing []Result
	drift := greedyDrift(v.Answered)
	for _, setting := range settings {
		relevant := samples.Filter(v.Answered, func(s *history.Sample) bool {
			return setting.uses(s) || s.Asked.Greedy() && !samples.NarrowsToGreedy(s)
		})
		pairs := slices.DeleteFunc(samples.Pairs(relevant, setting.uses, setting.fields...), func(p samples.Pair) bool { return p.Plain == nil })
		if results := setting.weigh(v, pairs, drift); setting.changes {
			changing = append(changing, results...)
		} else {
			unchanging = append(unchanging, results...)
		}
	}
	seeded := samples.GroupBy(samples.Filter(v.Answered, func(s *history.Sample) bool { return isSampled(s) && samples.Field(s, "seed").Exists() }), samples.RepeatKey)
	steady, variety := weighSeeds(v, seeded, drift)
	unchanging, changing = append(unchanging, steady...), append(changing, variety...)
	// A filter or a seed that keeps a reply as it was has shown nothing on a server that would have kept it anyway.
	if isPass := func(r Result) bool { return r.Verdict == Pass }; slices.ContainsFunc(unchanging, isPass) && !slices.ContainsFunc(changing, isPass) {
		if unchanging = slices.DeleteFunc(unchanging, isPass); len(changing) == 0 {
			unchanging = append(unchanging, Inconclusive.Because(neverSampled))
		}
	}
	results := slices.Concat(unchanging, changing)
	switch {
	case len(results) > 0:
	case slices.ContainsFunc(v.Answered, samples.IsHard):
		return Inconclusive.Because("no request has a setting to test, after the same request without it")
	default:
		return verdicts.Skip(history.FeatureReference, "no request has a setting to test; a ban needs the id of a reply's first token, from the server or from the bundled engine")
	}
	worst := results[0]
	for _, result := range results[1:] {
		if result.Verdict.Outranks(worst.Verdict) {
			worst = result
		} else if result.Verdict == Pass && worst.Verdict == Pass {
			worst.Summary = result.Summary + "; " + worst.Summary
		}
	}
	v.Needs.Round = worst.Verdict == Inconclusive && worst.Summary != neverSampled
	return worst
}

// greedyDrift is how often a plain greedy request gets another reply on its last repeat, which no setting is to blame for.
func greedyDrift(all []*history.Sample) (drift stats.Tally) {
	for _, group := range samples.Repeats(samples.Filter(all, func(s *history.Sample) bool { return !samples.NarrowsToGreedy(s) })) {
		drift.Add(replies.Text(group[len(group)-2].Reply) != replies.Text(group[len(group)-1].Reply))
	}
	return drift
}

func (t setting) weigh(v *view.Case, pairs []samples.Pair, drift stats.Tally) []Result {
	// So many prompts in a row do not come out the same by chance, if the model has any choice in them.
	const fewestUnchanged = 6
	if len(pairs) == 0 {
		return nil
	}
	var found verdicts.Findings
	open := 0
	for _, p := range pairs {
		same := replies.Text(p.Plain.Reply) == replies.Text(p.Using.Reply)
		switch {
		case emitsBanned(p.Using):
			found.Add(p.Using, "a banned token is in the reply")
			return []Result{found.Failure(samples.Using(pairs))}
		case same && t.changes && t.fields[0] == "temperature" && leavesNoChoice(v, p.Plain):
			continue
		case same == t.changes:
			found.Add(p.Using, t.name+" "+t.failure, Fact{Label: "without it", Text: words.Reply(p.Plain.Reply)})
		}
		open++
	}
	// No luck of a seed makes a setting vanish from several prompts, so each counts.
	bad := rates.TallyGroups(samples.ByPrompt(samples.Using(pairs)), found.Has)
	switch {
	case open == 0:
		return []Result{verdicts.Skip(history.FeatureSkill, "the model has no choice to make in these replies")}
	case t.changes && len(found.Samples) == open && bad.Bad >= fewestUnchanged, !t.changes && stats.Fisher(bad, drift) < rates.Alpha:
		return []Result{found.Failure(samples.Using(pairs))}
	// Replies that change no more often than greedy repeats do are no work of the setting.
	case t.changes && (open-len(found.Samples))*max(drift.Total, 1) <= drift.Bad*open && len(found.Samples) > 0, !t.changes && 2*len(found.Samples) > open:
		return []Result{Inconclusive.Because("%s %s, but in too few prompts to rule out chance", t.name, t.failure).Showing(found.Evidence...)}
	}
	return []Result{Pass.Because("%s has its effect in %d of %s", t.name, open-len(found.Samples), words.Replies(open))}
}

// leavesNoChoice reports whether sampling would most likely give the greedy reply anyway.
func leavesNoChoice(v *view.Case, greedy *history.Sample) bool {
	total := 0.0
	if v.Replay(greedy) != nil {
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
	for key, bias := range samples.Field(s, "logit_bias").Map() {
		if id, err := strconv.ParseInt(key, 10, 32); err == nil && bias.Float() <= -100 {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

func emitsBanned(s *history.Sample) bool {
	emitted := slices.Clone(s.Reply.TokenIDs)
	spelled, _ := replies.LogprobText(s.Reply)
	trusted := strings.Contains(spelled, s.Reply.Content) // Some servers' entries are not the tokens that they chose.
	for _, entry := range s.Reply.Logprobs {
		if entry.HasID && trusted {
			emitted = append(emitted, entry.ID)
		}
	}
	return slices.ContainsFunc(banned(s), func(id int32) bool { return slices.Contains(emitted, id) })
}

// weighSeeds compares the last two replies to each seeded request, since both find the cache warm.
func weighSeeds(v *view.Case, groups [][]*history.Sample, drift stats.Tally) (steady, variety []Result) {
	var found verdicts.Findings
	var changed stats.Tally
	var last []*history.Sample
	for _, group := range groups {
		if n := len(group); n > 1 {
			differs := replies.Text(group[n-2].Reply) != replies.Text(group[n-1].Reply)
			changed.Add(differs)
			if last = append(last, group[n-1]); differs {
				found.Add(group[n-1], "the same seed gives another reply", Fact{Label: "before", Text: words.Reply(group[n-2].Reply)})
			}
		}
	}
	switch {
	case changed.Total == 0:
		return nil, nil
	case stats.Fisher(changed, drift) < rates.Alpha && 2*changed.Bad > changed.Total:
		return []Result{found.Failure(last)}, nil
	case 2*changed.Bad > changed.Total:
		return []Result{Inconclusive.Because("the same seed gives another reply, but in too few prompts to rule out rounding").Showing(found.Evidence...)}, nil
	}
	return []Result{Pass.Because("%d of %d seeds repeat their reply", changed.Total-changed.Bad, changed.Total)}, weighVariety(v, last)
}

// weighVariety fails a server on which different seeds all give one reply, as with a seed that is fixed.
func weighVariety(v *view.Case, seeded []*history.Sample) []Result {
	var pairs []samples.Pair
	for _, group := range samples.GroupBy(samples.Filter(seeded, leavesRoom), samples.KeyWithout("seed")) {
		for _, s := range group[1:] {
			pairs = append(pairs, samples.Pair{Plain: group[0], Using: s})
		}
	}
	return setting{name: "a change of seed", failure: "changes nothing", fields: samplerFields, changes: true}.weigh(v, pairs, stats.Tally{})
}
