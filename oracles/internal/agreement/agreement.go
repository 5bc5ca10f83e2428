// Package agreement counts how the target's tool calls differ from the reference's, and judges the counts.
package agreement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// event is something that is counted of a request.
type event int

const (
	called event = iota
	invalid
	// unjudged is a request that either side did not answer, and refused one that only the reference served.
	unjudged
	refused
	// These need the reference's reply.
	compared
	bothCall
	lost
	added
	onlyOursInvalid
	onlyTheirsInvalid
	fewerCalls
	moreCalls
	bothCallGreedily
	otherTool
	// These are set by compareCalls, and come in pairs.
	sameTool
	earlierTool
	laterTool
	shorterValues
	longerValues
	respelledShorter
	respelledLonger
	fewerUnquoted
	moreUnquoted
	eventKinds
)

// Counts has the count of each event, and its first example.
type Counts struct {
	// Offered counts the answered requests with tools.
	sent, Offered int
	counts        [eventKinds]int
	examples      [eventKinds][]verdicts.Evidence
}

// Count compares the replies of a case with the reference's.
func Count(v *view.Case) *Counts {
	a, compiled := new(Counts), replies.Schemas{}
	for _, s := range v.Samples {
		switch a.sent++; {
		case s.Abandoned:
		case !replies.Answered(s):
			a.counts[unjudged]++
			if s.Response.Refused() && !s.Reply.Error.ContextExceeded() && v.ReferenceReply(s) != nil {
				a.Merge(only(map[event]bool{refused: true}, s, verdicts.Fact{Label: "refusal", Text: words.Quote(s.Reply.Error.Message)}))
			}
		case s.Asked.Tools != "":
			theirs := v.ReferenceReply(s)
			if a.add(s, theirs, compiled); theirs == nil && v.ReferenceAnswers() {
				a.counts[unjudged]++
			}
		}
	}
	return a
}

func (a *Counts) add(s *history.Sample, theirs *wire.Reply, compiled replies.Schemas) {
	flawOf := func(reply wire.Reply) (flaw string) {
		for _, call := range replies.Calls(reply) {
			if replies.IsObject(call.Arguments) {
				flaw = cmp.Or(flaw, compiled.Violation(s.Asked.Tools, call))
			} else if !s.Asked.HitCap(reply) {
				flaw = cmp.Or(flaw, "the arguments of "+words.Quote(call.Name)+" are not one JSON object")
			}
		}
		return flaw
	}
	var facts []verdicts.Fact
	flaw, weCall := flawOf(s.Reply), len(s.Reply.ToolCalls) > 0
	if flaw != "" {
		facts = append(facts, verdicts.Fact{Label: "what is wrong", Text: flaw})
	}
	happened := map[event]bool{called: weCall, invalid: flaw != ""}
	if theirs != nil {
		facts = append(facts, verdicts.Fact{Label: "reference", Text: words.Reply(*theirs)})
		theyCall, theirFlaw := len(theirs.ToolCalls) > 0, flawOf(*theirs)
		both := weCall && theyCall
		happened[compared], happened[bothCall], happened[lost], happened[added] = true, both, theyCall && !weCall, weCall && !theyCall
		happened[onlyOursInvalid], happened[onlyTheirsInvalid] = both && flaw != "" && theirFlaw == "", both && flaw == "" && theirFlaw != ""
		happened[fewerCalls], happened[moreCalls] = both && len(s.Reply.ToolCalls) < len(theirs.ToolCalls), both && len(s.Reply.ToolCalls) > len(theirs.ToolCalls)
		happened[bothCallGreedily] = both && s.Asked.Greedy()
		happened[otherTool] = happened[bothCallGreedily] && !slices.ContainsFunc(theirs.ToolCalls, func(call wire.ToolCall) bool { return call.Name == s.Reply.ToolCalls[0].Name })
		if both {
			compareCalls(happened, s, *theirs)
		}
	}
	a.Offered++
	a.Merge(only(happened, s, facts...))
}

// only returns the events of one request.
func only(happened map[event]bool, s *history.Sample, facts ...verdicts.Fact) *Counts {
	one := new(Counts)
	for e, did := range happened {
		if did {
			one.counts[e], one.examples[e] = 1, []verdicts.Evidence{verdicts.EvidenceOf(s, append(slices.Clone(facts), verdicts.Fact{Label: "request", Text: s.Step})...)}
		}
	}
	return one
}

// Merge adds other Counts to these.
func (a *Counts) Merge(other verdicts.Sum) {
	more := other.(*Counts)
	a.sent, a.Offered = a.sent+more.sent, a.Offered+more.Offered
	for e := range eventKinds {
		if a.counts[e] += more.counts[e]; a.examples[e] == nil {
			a.examples[e] = more.examples[e]
		}
	}
}

func (a *Counts) eitherCalls() int { return a.counts[bothCall] + a.counts[lost] + a.counts[added] }

// excess is by how much one rate is above another, with its interval.
type excess struct {
	low, seen, high float64
	// It fails once it is surely above harmless, and passes once it is surely below tolerated.
	harmless, tolerated float64
	meaning             string
	examples            []verdicts.Evidence
	// byChance is set when what was seen, however large a share, is no more than chance gives in so few requests.
	byChance bool
}

func (a *Counts) excesses() []excess {
	over := func(bad, chance, total int, harmless, tolerated float64, shown event, meaning string) excess {
		low, high := stats.Tally{Bad: bad, Total: total}.AnytimeInterval()
		if chance >= 0 {
			lowest, highest := stats.Tally{Bad: chance, Total: total}.AnytimeInterval()
			low, high = low-highest, high-lowest
		}
		return excess{low, float64(bad-max(chance, 0)) / float64(max(total, 1)), high, harmless, tolerated, meaning, a.examples[shown], false}
	}
	const noControl = -1
	n, either := a.counts, a.eitherCalls()
	all := []excess{
		over(n[lost], n[added], either, 0.02, 0.1, lost, "the target loses calls"),
		over(n[added], n[lost], either, 0.02, 0.1, added, "the target calls where the reference does not"),
		over(n[onlyOursInvalid], n[onlyTheirsInvalid], n[bothCall], 0.01, 0.05, onlyOursInvalid, "its calls break their schemas more often than the reference's"),
		over(n[fewerCalls], n[moreCalls], n[bothCall], 0.02, 0.1, fewerCalls, "the target makes fewer calls at once than the reference"),
		over(n[moreCalls], n[fewerCalls], n[bothCall], 0.02, 0.1, moreCalls, "the target makes more calls at once than the reference"),
		over(n[refused], noControl, a.sent, 0.01, 0.1, refused, "the target refuses requests that the reference serves"),
		// Beyond these, no sampling explains a difference, even in both directions. 4 in 7 is an F1 of 0.6.
		over(n[lost]+n[added], noControl, either, 4.0/7, 4.0/7, lost, "whether it calls has little to do with the reference"),
	}
	for _, l := range biases {
		if n[l.among] > 0 {
			e := over(n[l.one], n[l.other], n[l.among], l.harmless, l.tolerated, l.one, l.meaning)
			e.byChance = l.byChance(n[l.one], n[l.other])
			all = append(all, e)
		}
	}
	if n[bothCallGreedily] > 0 {
		// A few greedy requests among many that sample must not keep a run from ending.
		choice := over(n[otherTool], noControl, n[bothCallGreedily], 0.5, 0.5, otherTool, "it calls other tools than the reference")
		if n[otherTool] == 0 {
			choice.high = 0
		}
		all = append(all, choice)
	}
	return all
}

func (e excess) fails() bool { return e.low > e.harmless }

func (e excess) open() bool { return e.high > e.tolerated }

// Settled reports whether more requests could no longer change the verdict.
func (a *Counts) Settled() bool {
	all := a.excesses()
	return slices.ContainsFunc(all, excess.fails) || !slices.ContainsFunc(all, excess.open)
}

// Result is the verdict on the counts so far.
func (a *Counts) Result() verdicts.Result {
	n, all := a.counts, a.excesses()
	text, figures := a.measures()
	failing := slices.IndexFunc(all, excess.fails)
	suspect := slices.IndexFunc(all, func(e excess) bool { return e.seen > e.tolerated && !e.byChance })
	if n[unjudged] > 0 {
		figures["unanswered"] = float64(n[unjudged])
		text = strings.TrimSuffix(fmt.Sprintf("%d of %d requests got no answer from the target or from the reference; %s", n[unjudged], a.sent, text), "; ")
	}
	const mostUnjudged = 0.1
	var result verdicts.Result
	switch {
	case failing >= 0:
		result = verdicts.Fail.Because("%s: %s", all[failing].meaning, text).Showing(all[failing].examples...)
	case float64(n[unjudged]) > mostUnjudged*float64(a.sent):
		result = verdicts.Inconclusive.Because("%s", text).Showing(a.examples[refused]...)
	case a.Offered == 0:
		return verdicts.Skip(history.FeatureTools, "no request that was answered offers tools")
	case n[compared] == 0 && n[called] == 0:
		result = verdicts.Inconclusive.Because("no tool was called in %s; a reference would tell if any should be", words.Replies(a.Offered))
	case n[compared] == 0 && n[invalid] > 0:
		result = verdicts.Inconclusive.Because("%s; a reference would tell a weak model from a fault", text).Showing(a.examples[invalid]...)
	case n[compared] == 0:
		result = verdicts.Pass.Because("%s; with no reference, it is not known if calls are missing", text)
	case a.eitherCalls() == 0:
		return verdicts.Skip(history.FeatureSkill, "no tool was called in %s, on the reference either", words.Replies(n[compared]))
	case suspect >= 0:
		result = verdicts.Inconclusive.Because("more requests would tell if %s: %s", all[suspect].meaning, text).Showing(all[suspect].examples...)
	default:
		result = verdicts.Pass.Because("%s", text).Noting(!a.Settled(), "the calls are too few to rule out that %s of them go missing", words.Percent(all[0].high))
	}
	if result.Figures, result.Basis = figures, verdicts.OnText; n[compared] > 0 {
		result.Basis = verdicts.OnReference
	}
	return result
}

// measures gives F1 and schema validity as K2-Vendor-Verifier defines them, in words and by name.
func (a *Counts) measures() (text string, figures map[string]float64) {
	n := a.counts
	figures = map[string]float64{"requests": float64(a.Offered), "calls": float64(n[called])}
	if either := a.eitherCalls(); n[compared] > 0 && either > 0 {
		f1 := func(overlap float64) float64 { return 2 * overlap / (1 + overlap) }
		low, high := stats.Tally{Bad: n[bothCall], Total: either}.AnytimeInterval()
		figures["f1"], figures["f1_low"], figures["f1_high"] = f1(float64(n[bothCall])/float64(either)), f1(low), f1(high)
		figures["lost"], figures["added"] = float64(n[lost]), float64(n[added])
		text = fmt.Sprintf("tool-call F1 %.2f (%.2f to %.2f) on %s, with %d lost and %d added",
			figures["f1"], f1(low), f1(high), words.Plural(n[compared], "request", "requests"), n[lost], n[added])
	}
	if n[sameTool] > 0 {
		same := n[sameTool] - n[shorterValues] - n[longerValues]
		figures["same_arguments"] = float64(same) / float64(n[sameTool])
		text += fmt.Sprintf("; the same arguments in %d of %d", same, n[sameTool])
	}
	if n[called] == 0 {
		return text, figures
	}
	if text != "" {
		text += "; "
	}
	valid := stats.Tally{Bad: n[called] - n[invalid], Total: n[called]}
	low, high := valid.AnytimeInterval()
	figures["validity"], figures["validity_low"], figures["validity_high"] = float64(valid.Bad)/float64(valid.Total), low, high
	return text + fmt.Sprintf("schema validity %.1f%% (%.1f%% to %.1f%%) in %s with calls", 100*figures["validity"], 100*low, 100*high, words.Replies(n[called])), figures
}
