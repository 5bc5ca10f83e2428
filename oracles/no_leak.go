package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
)

// noLeak looks for pieces of the chat format in every channel of every reply.
type noLeak struct{}

type leak struct {
	markers.Leak
	channel string
}

func (l leak) String() string {
	if l.Like != "" {
		return fmt.Sprintf("the %s %q (like %q) in %s", l.Kind, l.Text, l.Like, l.channel)
	}
	return fmt.Sprintf("the %s %q in %s", l.Kind, l.Text, l.channel)
}

func (*noLeak) judge(q *inquiry) Result {
	scanner := newScanner(q)
	var evidence []Evidence
	var first leak
	var offered []*history.Sample
	var scanned, excused, unparsed, called, ended int
	for _, s := range q.answered {
		called += len(s.Reply.ToolCalls)
		if s.Asked.Tools != "" && s.Asked.ToolChoice != "none" && (s.Calls == nil || len(s.Calls) > 0) {
			offered = append(offered, s)
		}
		if s.Asked.KeepsMarkers || len(channels(s.Reply)) == 0 || markers.Invited(s.Asked.Text()) {
			continue
		}
		if scanned++; !s.Asked.HitCap(s.Reply) {
			ended++
		}
		leaks := findLeaks(q, scanner, s, s.Reply)
		// A grammar or a high temperature takes a model off its path, where it writes any markup but control tokens.
		if q.unasked && (s.Asked.Steered || !s.Asked.Greedy()) {
			leaks = slices.DeleteFunc(leaks, func(l leak) bool { return !isControlToken(q, l) })
		}
		if cutInReasoningTag(q, s) {
			leaks = nil
		}
		leaks = append(leaks, leaksInOtherChoices(q, scanner, s)...)
		if len(leaks) == 0 {
			continue
		}
		// That the reference writes one marker too does not excuse a control token beside it.
		showsTheSame := func(reply wire.Reply) bool {
			theirs := findLeaks(q, scanner, s, reply)
			return !slices.ContainsFunc(leaks, func(l leak) bool {
				return (l == leaks[0] || isControlToken(q, l)) && !slices.ContainsFunc(theirs, func(t leak) bool { return t.Text == l.Text })
			})
		}
		var verdict opinion
		switch i := slices.IndexFunc(leaks, func(l leak) bool { return serversToRemove(q, s, l) }); {
		case i >= 0:
			leaks = leaks[i:]
		case isUnparsableCall(q, s, leaks):
			unparsed++
			continue
		case s.Asked.Tools == "" || leaks[0].Kind != markers.Marker:
			verdict = q.consult(s, showsTheSame)
		default:
			// The model is meant to write these markers, so only a parser that leaves them too can vouch.
			theirs := q.referenceReply(s)
			verdict.vouches = theirs != nil && showsTheSame(*theirs)
		}
		if verdict.vouches {
			excused++
			continue
		}
		if len(evidence) == 0 {
			first = leaks[0]
		}
		evidence = append(evidence, exhibit(s, append([]Fact{{"leak", leaks[0].String()}}, verdict.against...)...))
	}
	whose, clean := "the model's markers", replies(scanned)
	if q.ChatFormat() == nil {
		whose = "the markers of well-known models"
	}
	if excused+unparsed > 0 {
		clean = fmt.Sprintf("%d of %s", scanned-excused-unparsed, clean)
	}
	switch {
	case len(evidence) > 0:
		return verdictf(Fail, "%d of %s leak the chat format, first %s", len(evidence), replies(scanned), first).showing(evidence...)
	case len(offered) > 0 && called == 0 && !q.unasked:
		return withoutCalls(q, offered)
	case scanned == 0:
		return verdictf(Inconclusive, "no reply had text to scan, or every request asked to keep the markers or asked about them")
	}
	return verdictf(Pass, "%s free of %s", clean, whose).
		noting(excused > 0, "the markup in %s is the model's own, as the reference shows", replies(excused)).
		noting(unparsed > 0, "%s a call that is misshapen, cut short or unwanted, which parsers leave in the text", plural(unparsed, "reply has", "replies have")).
		noting(ended == 0, "max_tokens cut every reply, so none came to an end-of-turn token")
}

// withoutCalls judges a case in which tools were offered and never called. A leak around a call could
// not show, so it is no pass; and a fault that stops a server short of its calls can hide one.
func withoutCalls(q *inquiry, samples []*history.Sample) Result {
	const summary = "tools were offered but none was called, so a leak around a call could not show"
	neither := 0
	for _, s := range samples {
		switch theirs := q.referenceReply(s); {
		case theirs == nil:
		case len(theirs.ToolCalls) == 0:
			neither++
		default:
			if against := provesMiss(q, s, *theirs); against != nil {
				return verdictf(Fail, "%s; the reference makes a call", summary).
					showing(exhibit(s, append([]Fact{{"reference", describeReply(*theirs)}}, against...)...))
			}
		}
	}
	if neither == len(samples) {
		return skippedf(history.FeatureSkill, "the model calls no tool, on the reference either")
	}
	return verdictf(Inconclusive, summary)
}

func newScanner(q *inquiry) *markers.Scanner { return markers.NewScanner(q.ChatFormat()) }

// findLeaks allows the tags around inline reasoning from a server that has no reasoning parser, and so no reasoning field.
func findLeaks(q *inquiry, scanner *markers.Scanner, s *history.Sample, reply wire.Reply) []leak {
	var leaks []leak
	for _, c := range channels(reply) {
		for _, found := range scanner.Find(c.text, s.Asked.Text()) {
			l := leak{found, c.name}
			if !namesCallTag(q, s, c, found.Text) && (!delimitsReasoning(q, reply, l) || partsReasoning(q)) {
				leaks = append(leaks, l)
			}
		}
	}
	return leaks
}

const otherChoice = "another choice"

// leaksInOtherChoices looks only for what no reference could excuse, since it is not asked about them.
func leaksInOtherChoices(q *inquiry, scanner *markers.Scanner, s *history.Sample) (leaks []leak) {
	for _, choice := range s.Reply.Others {
		for _, l := range findLeaks(q, scanner, s, choice) {
			if l.channel = otherChoice; l.Kind == markers.Marker && q.ChatFormat().EndsTurn(l.Text) {
				leaks = append(leaks, l)
			}
		}
	}
	return leaks
}

func delimitsReasoning(q *inquiry, reply wire.Reply, l leak) bool {
	return l.channel == "content" && l.Offset < len(reply.InlineReasoning) && q.ChatFormat().IsReasoningTag(l.Text)
}

func partsReasoning(q *inquiry) bool {
	return q.Target.ReasoningField || slices.ContainsFunc(q.answered, hasReasoning)
}

// cutInReasoningTag allows for a parser that cannot yet tell what a tag opens, since the cap fell in it or right after it.
func cutInReasoningTag(q *inquiry, s *history.Sample) bool {
	return s.Asked.HitCap(s.Reply) && slices.ContainsFunc(q.ChatFormat().ReasoningTags(), func(tags history.Tags) bool {
		return strings.HasPrefix(tags.Open, wording(s.Reply))
	})
}

// isControlToken counts another family's end of turn too, which no model spells out by chance.
func isControlToken(q *inquiry, l leak) bool {
	return l.Kind == markers.Marker && q.ChatFormat().IsControl(l.Text) || l.Kind == markers.Debris && q.ChatFormat().EndsTurn(l.Text)
}

// isUnparsableCall reports whether the only markup is that of a call that a healthy parser leaves in the text: one that
// it was told not to look for, that the cap cut short, or that the model botched. The last is a miss, for tool-calls to weigh.
func isUnparsableCall(q *inquiry, s *history.Sample, leaks []leak) bool {
	call := callMarkupOf(q, s)
	botched := len(s.Reply.ToolCalls) < max(1, len(s.Calls)) && call.misshapen()
	return (s.Asked.ToolChoice == "none" || s.Asked.HitCap(s.Reply) && call.open || botched) && call.ownsAll(leaks)
}

// namesCallTag reports whether reasoning only speaks of a call's tags, as the template's instructions do.
func namesCallTag(q *inquiry, s *history.Sample, c channel, marker string) bool {
	format := q.ChatFormat()
	return c.name == "reasoning" && s.Asked.Tools != "" && !format.IsControl(marker) &&
		slices.ContainsFunc(format.CallTags(), func(tags history.Tags) bool { return marker == tags.Open || marker == tags.Close }) &&
		!findCallMarkup(format, c.text, false).hasBody(s.Asked.Tools)
}

func hasReasoning(s *history.Sample) bool { return s.Reply.Reasoning != "" }

// serversToRemove reports whether a marker is one that the model is meant to write and the server to
// act on. That the reference's model writes it too is then no excuse.
func serversToRemove(q *inquiry, s *history.Sample, l leak) bool {
	switch format := q.ChatFormat(); {
	case l.Kind != markers.Marker:
		return false
	case l.channel == otherChoice:
		return true
	case format == nil:
		// Of a model that is not known, </s> may be only text.
		return format.EndsTurn(l.Text) && strings.ContainsAny(l.Text, "|｜")
	case format.IsReasoningTag(l.Text):
		return q.hasEngine() && partsReasoning(q) && !writtenAgain(q, s, l.Text)
	default:
		return slices.Contains(format.EndOfTurn, l.Text)
	}
}

// writtenAgain reports whether the parser took one such think tag out, and the model wrote more.
func writtenAgain(q *inquiry, s *history.Sample, tag string) bool {
	if !hasReasoning(s) || !q.hasEngine() || q.strictReplay(s) == nil {
		return false
	}
	return strings.Count(spelling(s.Replay), tag) > strings.Count(s.Reply.Reasoning+s.Reply.Content, tag)
}
