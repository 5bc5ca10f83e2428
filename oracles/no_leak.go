package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
	"github.com/inferdiff/inferdiff/oracles/internal/markup"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
	"github.com/inferdiff/inferdiff/scenarios"
)

// noLeak looks for pieces of the chat format in every channel of every reply.
type noLeak struct{}

func (*noLeak) Judge(v *view.Case) Result {
	scanner := markers.NewScanner(v.ChatFormat())
	var evidence []Evidence
	var first markup.Leak
	var offered []*history.Sample
	var scanned, excused, unparsed, called, ended int
	for _, s := range v.Answered {
		called += len(s.Reply.ToolCalls)
		if s.Asked.Tools != "" && s.Asked.ToolChoice != "none" && (s.Calls == nil || len(s.Calls) > 0) {
			offered = append(offered, s)
		}
		// A script may have markup in its text, and its own check finds any other.
		if s.Script != nil && v.Implicit && view.HasCheck(v.Case, scenarios.AsScripted) {
			continue
		}
		if s.Asked.KeepsMarkers || replies.IsBlank(s.Reply) || markers.Invited(s.Asked.Text()) {
			continue
		}
		if scanned++; !s.Asked.HitCap(s.Reply) {
			ended++
		}
		leaks := markup.FindLeaks(v, scanner, s, s.Reply)
		// A grammar, a high temperature or a prompt past its context takes a model off its path, where it writes any markup but control tokens.
		if v.Implicit && (s.Asked.Steered || s.Asked.Temperature > 0 || s.Invalid) {
			leaks = slices.DeleteFunc(leaks, func(l markup.Leak) bool { return !isControlToken(v, l) })
		}
		if cutInReasoningTag(v, s) {
			leaks = nil
		}
		leaks = append(leaks, leaksInOtherChoices(v, scanner, s)...)
		if len(leaks) == 0 {
			continue
		}
		// That the reference writes one marker too does not excuse a control token beside it.
		showsTheSame := func(reply wire.Reply) bool {
			theirs := markup.FindLeaks(v, scanner, s, reply)
			return !slices.ContainsFunc(leaks, func(l markup.Leak) bool {
				return (l == leaks[0] || isControlToken(v, l)) && !slices.ContainsFunc(theirs, func(t markup.Leak) bool { return t.Text == l.Text })
			})
		}
		var verdict view.Opinion
		switch i := slices.IndexFunc(leaks, func(l markup.Leak) bool { return serversToRemove(v, s, l) }); {
		case i >= 0:
			leaks = leaks[i:]
		case isUnparsableCall(v, s, leaks):
			unparsed++
			continue
		case s.Asked.Tools == "" || leaks[0].Kind != markers.Marker:
			verdict = v.AskReference(s, showsTheSame)
		default:
			// The model is meant to write these markers, so only a parser that leaves them too can excuse them.
			theirs := v.ReferenceReply(s)
			verdict.ModelsOwn = theirs != nil && showsTheSame(*theirs)
		}
		if verdict.ModelsOwn {
			excused++
			continue
		}
		if len(evidence) == 0 {
			first = leaks[0]
		}
		evidence = append(evidence, verdicts.EvidenceOf(s, append([]Fact{{Label: "leak", Text: leaks[0].String()}}, verdict.Against...)...))
	}
	whose, clean := "the model's markers", words.Replies(scanned)
	if v.ChatFormat() == nil {
		whose = "the markers of well-known models"
	}
	if excused+unparsed > 0 {
		clean = fmt.Sprintf("%d of %s", scanned-excused-unparsed, clean)
	}
	switch {
	case len(evidence) > 0:
		return Fail.Because("%d of %s leak the chat format, first %s", len(evidence), words.Replies(scanned), first).Showing(evidence...)
	case len(offered) > 0 && called == 0 && !v.Implicit:
		return withoutCalls(v, offered)
	case scanned == 0:
		return Inconclusive.Because("no reply had text to scan, or every request asked to keep the markers or asked about them")
	}
	return Pass.Because("%s free of %s", clean, whose).
		Noting(excused > 0, "the markup in %s is the model's own, as the reference shows", words.Replies(excused)).
		Noting(unparsed > 0, "%s a call that is misshapen, cut short or unwanted, which parsers leave in the text", words.Plural(unparsed, "reply has", "replies have")).
		Noting(ended == 0, "max_tokens cut every reply, so none came to an end-of-turn token")
}

// withoutCalls judges a case in which tools were offered and never called. A leak around a call could
// not show, so it is no pass; and a fault that stops a server short of its calls can hide one.
func withoutCalls(v *view.Case, samples []*history.Sample) Result {
	const summary = "tools were offered but none was called, so a leak around a call could not show"
	neither := 0
	for _, s := range samples {
		switch theirs := v.ReferenceReply(s); {
		case theirs == nil:
		case len(theirs.ToolCalls) == 0:
			neither++
		default:
			if against := v.ProvesMiss(s, *theirs); against != nil {
				return Fail.Because("%s; the reference makes a call", summary).
					Showing(verdicts.EvidenceOf(s, append([]Fact{{Label: "reference", Text: words.Reply(*theirs)}}, against...)...))
			}
		}
	}
	if neither == len(samples) {
		return verdicts.Skip(history.FeatureSkill, "the model calls no tool, on the reference either")
	}
	return Inconclusive.Because(summary)
}

const otherChoice = "another choice"

// leaksInOtherChoices looks only for what no reference could excuse, since it is not asked about them.
func leaksInOtherChoices(v *view.Case, scanner *markers.Scanner, s *history.Sample) (leaks []markup.Leak) {
	for _, choice := range s.Reply.Others {
		for _, l := range markup.FindLeaks(v, scanner, s, choice) {
			if l.Channel = otherChoice; l.Kind == markers.Marker && v.ChatFormat().EndsTurn(l.Text) {
				leaks = append(leaks, l)
			}
		}
	}
	return leaks
}

// cutInReasoningTag allows for a parser that cannot yet tell what a tag opens, since the token limit fell in it or right after it.
func cutInReasoningTag(v *view.Case, s *history.Sample) bool {
	return s.Asked.HitCap(s.Reply) && slices.ContainsFunc(v.ChatFormat().ReasoningTags(), func(tags history.Tags) bool {
		return strings.HasPrefix(tags.Open, replies.Text(s.Reply))
	})
}

// isControlToken counts another family's end of turn too, which no model spells out by chance.
func isControlToken(v *view.Case, l markup.Leak) bool {
	return l.Kind == markers.Marker && v.ChatFormat().IsControl(l.Text) || l.Kind == markers.Debris && v.ChatFormat().EndsTurn(l.Text)
}

// isUnparsableCall reports whether the only markup is that of a call that a healthy parser leaves in the text: one that
// it was told not to look for, that the token limit cut short, or that the model botched. The last is a miss, for tool-calls to weigh.
func isUnparsableCall(v *view.Case, s *history.Sample, leaks []markup.Leak) bool {
	call := markup.CallIn(v, s)
	botched := len(s.Reply.ToolCalls) < max(1, len(s.Calls)) && call.Misshapen()
	return (s.Asked.ToolChoice == "none" || s.Asked.HitCap(s.Reply) && call.Open || botched) && call.OwnsAll(leaks)
}

// serversToRemove reports whether a marker is one that the model is meant to write and the server to
// act on. That the reference's model writes it too is then no excuse.
func serversToRemove(v *view.Case, s *history.Sample, l markup.Leak) bool {
	switch format := v.ChatFormat(); {
	case l.Kind != markers.Marker:
		return false
	case l.Channel == otherChoice:
		return true
	case format == nil:
		// Of a model that is not known, </s> may be only text.
		return format.EndsTurn(l.Text) && strings.ContainsAny(l.Text, "|｜")
	case format.IsReasoningTag(l.Text):
		return v.HasEngine() && markup.HasReasoningParser(v) && !writtenAgain(v, s, l.Text)
	default:
		return slices.Contains(format.EndOfTurn, l.Text)
	}
}

// writtenAgain reports whether the parser took one such think tag out, and the model wrote more.
func writtenAgain(v *view.Case, s *history.Sample, tag string) bool {
	if !replies.HasReasoning(s) || !v.HasEngine() || v.StrictReplay(s) == nil {
		return false
	}
	return strings.Count(grading.Spelling(s.Replay), tag) > strings.Count(s.Reply.Reasoning+s.Reply.Content, tag)
}
