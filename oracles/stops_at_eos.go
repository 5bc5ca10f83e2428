package oracles

import (
	"fmt"
	"regexp"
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
)

// stopsAtEOS finds replies that go on after the model has ended its turn, whether the server
// prints the end-of-turn token, strips it, or hides all that follows. With a reference it also
// finds those that stop too soon.
type stopsAtEOS struct {
	// Block is the size of a draft block, a quarter of whose offsets the replies must end on for a pass.
	Block int `json:"block" range:"0,1000"`
}

// ending is what became of one reply's end.
type ending struct {
	// overrun and early are proof that it came too late, or too soon.
	overrun, early []Fact
	// modelsOwn is set when the reply is the right answer, or the model's own from first token to last.
	modelsOwn bool
	// cleared is set when the reference has seen every position, and none is an overrun.
	cleared bool
}

func (o *stopsAtEOS) Judge(v *view.Case) Result {
	var overruns, early, unsettled, overshot []Evidence
	var drafts wire.Drafts
	offsets := map[int]bool{}
	var judged, ended, modelsOwn, cleared int
	for _, s := range v.Answered {
		if s.Asked.KeepsMarkers {
			continue
		}
		judged++
		if d := s.Reply.Drafts; d != nil {
			drafts.Proposed, drafts.Accepted = drafts.Proposed+d.Proposed, drafts.Accepted+d.Accepted
		}
		e := examineEnding(v, s)
		if e.modelsOwn {
			modelsOwn++
		}
		if e.cleared {
			cleared++
		}
		switch rest := afterAnswer(s); {
		case e.overrun != nil:
			overruns = append(overruns, verdicts.EvidenceOf(s, e.overrun...))
		case e.early != nil:
			early = append(early, verdicts.EvidenceOf(s, e.early...))
		case !e.cleared && rest != "" && bareWords.MatchString(rest):
			overshot = append(overshot, verdicts.EvidenceOf(s, Fact{Label: "after the answer", Text: words.Quote(rest)}))
		case !e.cleared && rest != "":
			unsettled = append(unsettled, verdicts.EvidenceOf(s, Fact{Label: "after the answer", Text: words.Quote(rest)}))
		case endedByItself(s):
			ended++
			if s.Reply.Usage != nil && o.Block > 0 {
				offsets[s.Reply.Usage.CompletionTokens%o.Block] = true
			}
		}
	}
	if len(overshot) > ended {
		unsettled = append(unsettled, overshot...)
	}
	shortfall := ""
	if ended == 0 {
		shortfall = "no reply ended by itself before max_tokens"
	} else if len(offsets) > 0 && 4*len(offsets) < o.Block {
		shortfall = fmt.Sprintf("the replies end on only %d of %d offsets", len(offsets), o.Block)
	}
	switch {
	case len(overruns) > 0:
		return Fail.Because("%d of %s ran past the end of the turn", len(overruns), words.Replies(judged)).Showing(overruns...)
	case len(early) > 0:
		return Fail.Because("%d of %s stopped before the end of the turn", len(early), words.Replies(judged)).Showing(early...)
	case len(unsettled) > 0:
		return Inconclusive.Because("%d of %s went on after a complete answer; a chatty model does too, and a reference on the same weights would tell",
			len(unsettled), words.Replies(judged)).Showing(unsettled...)
	case shortfall != "" && v.SameWeights() && judged > 0 && modelsOwn == judged:
		return verdicts.Skip(history.FeatureSkill, "%s, as on the reference; the model cannot do the task", shortfall)
	case shortfall != "":
		return Inconclusive.Because("%s; it takes a model that can do the task within max_tokens", shortfall)
	}
	result := Pass.Because("%d of %s ended their turn, and none ran past it", ended, words.Replies(judged))
	if cleared < judged {
		// Without an exact answer or a replay, text that follows a hidden end-of-turn token looks like any other.
		result.Summary = fmt.Sprintf("%d of %s ended their turn, and none shows a next one", ended, words.Replies(judged))
	}
	if len(offsets) > 0 {
		result.Summary += fmt.Sprintf("; the end fell on %d of %d offsets", len(offsets), o.Block)
	}
	speculated := slices.ContainsFunc(v.Answered, func(s *history.Sample) bool { return s.Reply.Speculated })
	result.Figures = map[string]float64{"drafted": float64(drafts.Proposed), "accepted": float64(drafts.Accepted)}
	return result.Noting(!speculated, "the server reported no drafted tokens, so speculative decoding may not have been exercised").
		Noting(len(overshot) > 0, "%s on with a few words after the answer, as a weak model's do", words.Plural(len(overshot), "reply goes", "replies go")).
		Noting(o.Block > 0 && len(offsets) == 0, "the server gave no token counts, so the offsets that the replies ended on are not known")
}

// endedByItself leaves out a blank reply, and one that the token limit, a stop string or the server may have ended.
func endedByItself(s *history.Sample) bool {
	return !replies.IsBlank(s.Reply) && !s.Asked.HitCap(s.Reply) && !s.Asked.StopStrings && !s.Reply.StillReasoning && s.Reply.FinishReason != ""
}

// bareWords matches what a weak model writes when it loses its place in a list: more of the list,
// with none of the line breaks, capitals and full stops of a new turn.
var bareWords = regexp.MustCompile(`^[\p{Ll}\d ,-]+\.?$`)

func examineEnding(v *view.Case, s *history.Sample) ending {
	madeItsCalls := len(s.Calls) > 0 && replies.IsRight(s, s.Reply)
	if madeItsCalls && replies.FinalText(s.Reply) == "" || s.Exact && replies.IsRight(s, s.Reply) {
		if !s.Asked.HitCap(s.Reply) {
			return ending{modelsOwn: true, cleared: true}
		}
		// A token is at least one byte, so a token limit beyond the text was spent on tokens that we do not see.
		if seen, whole := v.WrittenBytes(s.Reply); whole && s.Asked.Cap > seen+1 {
			return ending{overrun: []Fact{verdicts.Factf("overrun", "the answer is complete in %d bytes, yet generation went on to the limit of %d tokens", seen, s.Asked.Cap)}}
		}
	}
	g := v.StrictReplay(s)
	if g == nil {
		return ending{overrun: findNextTurn(v, s)}
	}
	stops := func(token history.Scored) bool { return grading.IsStop(v.Reference, token.ID) }
	// The last position may be the end of the turn, as long as the text does not show it.
	last := len(s.Replay.Positions) - 1
	if at := g.First(func(at grading.Token) bool {
		return stops(at.Emitted) && (at.Index < last || strings.Contains(s.Reply.Content, string(at.Emitted.Bytes)))
	}); at != nil {
		return ending{overrun: []Fact{verdicts.Factf("overrun", "the reply shows, or goes on after, the end-of-turn token %q %s", at.Emitted.Bytes, at.Where())}}
	}
	e := ending{
		overrun:   g.First(func(at grading.Token) bool { return stops(at.Top[0]) && !stops(at.Emitted) && g.Decisive(at) }).Facts(),
		early:     g.First(func(at grading.Token) bool { return stops(at.Emitted) && g.Decisive(at) }).Facts(),
		modelsOwn: v.ReplayOpinion(s).ModelsOwn,
		cleared:   g.Whole(),
	}
	if e.overrun == nil && !e.cleared {
		e.overrun = findNextTurn(v, s)
	}
	return e
}

// findNextTurn is the proof that text alone can give: the chat format, after the answer has begun.
func findNextTurn(v *view.Case, s *history.Sample) []Fact {
	scanner, call := markers.NewScanner(v.ChatFormat()), markup.CallIn(v, s)
	// Reasoning, and a call that was not parsed, are still part of this turn.
	unparsed := len(s.Reply.ToolCalls) == 0 || s.Asked.HitCap(s.Reply) && call.Open
	for _, l := range markup.FindLeaks(v, scanner, s, s.Reply) {
		thisTurn := unparsed && call.Owns(l) && l.Kind != markers.RoleLine || markup.DelimitsReasoning(v, s.Reply, l) && !replies.HasReasoning(s)
		if l.Channel == "content" && !thisTurn && (l.Offset > 0 || len(s.Reply.ToolCalls) > 0 && l.Kind == markers.RoleLine) {
			return []Fact{verdicts.Factf("overrun", "the reply goes on with %s", l)}
		}
	}
	// With Llama 3's markers stripped, the next role is glued to the answer's last word.
	if leaks := scanner.Find(afterAnswer(s), s.Asked.Text()); len(leaks) > 0 && leaks[0].Kind == markers.RoleLine {
		return []Fact{verdicts.Factf("overrun", "the answer is followed by the role %q", leaks[0].Text)}
	}
	return nil
}

// afterAnswer returns what follows an exact answer or the expected calls, or "".
func afterAnswer(s *history.Sample) string {
	if n := len(s.Calls); n > 0 && len(s.Reply.ToolCalls) > n && replies.SameCalls(s.Calls, replies.Calls(s.Reply)[:n]) {
		return words.Call(s.Reply.ToolCalls[n].Name, s.Reply.ToolCalls[n].Arguments)
	}
	rest, found := strings.CutPrefix(replies.FinalText(s.Reply), s.Answer)
	if !s.Exact || !found || strings.Trim(rest, ". \n") == "" {
		return ""
	}
	return rest
}
