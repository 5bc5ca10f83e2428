package oracles

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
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
	// vouched is set when the reply is the right answer, or the model's own from first token to last.
	vouched bool
	// cleared is set when the reference has seen every position, and none is an overrun.
	cleared bool
}

func (o *stopsAtEOS) judge(q *inquiry) Result {
	var overruns, early, doubtful, overshot []Evidence
	var drafts wire.Drafts
	offsets := map[int]bool{}
	var judged, ended, vouched, cleared int
	for _, s := range q.answered {
		if s.Asked.KeepsMarkers {
			continue
		}
		judged++
		if d := s.Reply.Drafts; d != nil {
			drafts.Proposed, drafts.Accepted = drafts.Proposed+d.Proposed, drafts.Accepted+d.Accepted
		}
		e := examineEnding(q, s)
		if e.vouched {
			vouched++
		}
		if e.cleared {
			cleared++
		}
		switch rest := afterAnswer(s); {
		case e.overrun != nil:
			overruns = append(overruns, exhibit(s, e.overrun...))
		case e.early != nil:
			early = append(early, exhibit(s, e.early...))
		case !e.cleared && rest != "" && bareWords.MatchString(rest):
			overshot = append(overshot, exhibit(s, Fact{"after the answer", quote(rest)}))
		case !e.cleared && rest != "":
			doubtful = append(doubtful, exhibit(s, Fact{"after the answer", quote(rest)}))
		case endedByItself(s):
			ended++
			if s.Reply.Usage != nil && o.Block > 0 {
				offsets[s.Reply.Usage.CompletionTokens%o.Block] = true
			}
		}
	}
	if len(overshot) > ended {
		doubtful = append(doubtful, overshot...)
	}
	shortfall := ""
	if ended == 0 {
		shortfall = "no reply ended by itself before the token cap"
	} else if len(offsets) > 0 && 4*len(offsets) < o.Block {
		shortfall = fmt.Sprintf("the replies end on only %d of %d offsets", len(offsets), o.Block)
	}
	switch {
	case len(overruns) > 0:
		return verdictf(Fail, "%d of %s ran past the end of the turn", len(overruns), replies(judged)).showing(overruns...)
	case len(early) > 0:
		return verdictf(Fail, "%d of %s stopped before the end of the turn", len(early), replies(judged)).showing(early...)
	case len(doubtful) > 0:
		return verdictf(Inconclusive, "%d of %s went on after a complete answer; a chatty model does too, and a reference on the same weights would tell",
			len(doubtful), replies(judged)).showing(doubtful...)
	case shortfall != "" && q.sameWeights() && judged > 0 && vouched == judged:
		return skippedf(history.FeatureSkill, "%s, as on the reference; the model cannot do the task", shortfall)
	case shortfall != "":
		return verdictf(Inconclusive, "%s; it takes a model that can do the task within the cap", shortfall)
	}
	result := verdictf(Pass, "%d of %s ended their turn, and none ran past it", ended, replies(judged))
	if cleared < judged {
		// Without an exact answer or a replay, text that follows a hidden end-of-turn token looks like any other.
		result.Summary = fmt.Sprintf("%d of %s ended their turn, and none shows a next one", ended, replies(judged))
	}
	if len(offsets) > 0 {
		result.Summary += fmt.Sprintf("; the end fell on %d of %d offsets", len(offsets), o.Block)
	}
	speculated := slices.ContainsFunc(q.answered, func(s *history.Sample) bool { return s.Reply.Speculated })
	result.Figures = map[string]float64{"drafted": float64(drafts.Proposed), "accepted": float64(drafts.Accepted)}
	return result.noting(!speculated, "the server reported no drafted tokens, so speculative decoding may not have been exercised").
		noting(len(overshot) > 0, "%s on with a few words after the answer, as a weak model's do", plural(len(overshot), "reply goes", "replies go")).
		noting(o.Block > 0 && len(offsets) == 0, "the server gave no token counts, so the offsets that the replies ended on are not known")
}

// endedByItself leaves out a blank reply, and one that the cap, a stop string or the server may have ended.
func endedByItself(s *history.Sample) bool {
	return len(channels(s.Reply)) > 0 && !s.Asked.HitCap(s.Reply) && !s.Asked.StopStrings && !s.Reply.StillReasoning && s.Reply.FinishReason != ""
}

// bareWords matches what a weak model writes when it loses its place in a list: more of the list,
// with none of the line breaks, capitals and full stops of a new turn.
var bareWords = regexp.MustCompile(`^[\p{Ll}\d ,-]+\.?$`)

func examineEnding(q *inquiry, s *history.Sample) ending {
	madeItsCalls := len(s.Calls) > 0 && isRight(s, s.Reply)
	if madeItsCalls && finalText(s.Reply) == "" || s.Exact && isRight(s, s.Reply) {
		if !s.Asked.HitCap(s.Reply) {
			return ending{vouched: true, cleared: true}
		}
		// A token is at least one byte, so a cap beyond the text was spent on tokens that we do not see.
		if seen, whole := writtenBytes(q, s.Reply); whole && s.Asked.Cap > seen+1 {
			return ending{overrun: []Fact{factf("overrun", "the answer is complete in %d bytes, yet generation went on to the cap of %d tokens", seen, s.Asked.Cap)}}
		}
	}
	g := q.strictReplay(s)
	if g == nil {
		return ending{overrun: findNextTurn(q, s)}
	}
	stops := func(token history.Scored) bool { return isStop(q.Reference, token.ID) }
	// The last position may be the end of the turn, as long as the text does not show it.
	last := len(s.Replay.Positions) - 1
	if at := g.first(func(at step) bool {
		return stops(at.Emitted) && (at.index < last || strings.Contains(s.Reply.Content, string(at.Emitted.Bytes)))
	}); at != nil {
		return ending{overrun: []Fact{factf("overrun", "the reply shows, or goes on after, the end-of-turn token %q %s", at.Emitted.Bytes, at.where())}}
	}
	e := ending{
		overrun: g.first(func(at step) bool { return stops(at.Top[0]) && !stops(at.Emitted) && g.decisive(at) }).facts(),
		early:   g.first(func(at step) bool { return stops(at.Emitted) && g.decisive(at) }).facts(),
		vouched: q.replayOpinion(s).vouches,
		cleared: g.whole(),
	}
	if e.overrun == nil && !e.cleared {
		e.overrun = findNextTurn(q, s)
	}
	return e
}

// writtenBytes bounds the size of what the model wrote for a reply, unless the server may hide its reasoning.
func writtenBytes(q *inquiry, reply wire.Reply) (bytes int, whole bool) {
	// What a server may take out around the reasoning, and around each call.
	const markup = 100
	bytes = len(reply.Content)
	if reply.Reasoning != "" {
		bytes += markup + len(reply.Reasoning)
	}
	for _, call := range reply.ToolCalls {
		bytes += markup + len(call.Name) + 2*len(call.Arguments) // The server may have taken out its spaces too.
	}
	shown := reply.Reasoning != "" || reply.InlineReasoning != "" && !reply.StillReasoning
	return bytes, shown || !reply.Reasoned() && !q.Target.Reasons
}

// findNextTurn is the proof that text alone can give: the chat format, after the answer has begun.
func findNextTurn(q *inquiry, s *history.Sample) []Fact {
	scanner, call := newScanner(q), callMarkupOf(q, s)
	// Reasoning, and a call that was not parsed, are still part of this turn.
	unparsed := len(s.Reply.ToolCalls) == 0 || s.Asked.HitCap(s.Reply) && call.open
	for _, l := range findLeaks(q, scanner, s, s.Reply) {
		thisTurn := unparsed && call.owns(l) && l.Kind != markers.RoleLine || delimitsReasoning(q, s.Reply, l) && !hasReasoning(s)
		if l.channel == "content" && !thisTurn && (l.Offset > 0 || len(s.Reply.ToolCalls) > 0 && l.Kind == markers.RoleLine) {
			return []Fact{factf("overrun", "the reply goes on with %s", l)}
		}
	}
	// With Llama 3's markers stripped, the next role is glued to the answer's last word.
	if leaks := scanner.Find(afterAnswer(s), s.Asked.Text()); len(leaks) > 0 && leaks[0].Kind == markers.RoleLine {
		return []Fact{factf("overrun", "the answer is followed by the role %q", leaks[0].Text)}
	}
	return nil
}

// afterAnswer returns what follows an exact answer or the expected calls, or "".
func afterAnswer(s *history.Sample) string {
	if n := len(s.Calls); n > 0 && len(s.Reply.ToolCalls) > n && sameCalls(s.Calls, callsOf(s.Reply)[:n]) {
		return describeCall(s.Reply.ToolCalls[n].Name, s.Reply.ToolCalls[n].Arguments)
	}
	rest, found := strings.CutPrefix(finalText(s.Reply), s.Answer)
	if !s.Exact || !found || strings.Trim(rest, ". \n") == "" {
		return ""
	}
	return rest
}
