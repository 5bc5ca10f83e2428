package diagnosis

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// overruns reports whether a reply first strays where the model ends its turn. A penalty does that too, but passes over other tokens as well.
func overruns(v *view.Case, g *grading.Reply) bool {
	bad := g.FirstSuspect()
	return bad != nil && grading.IsStop(v.Reference, bad.Top[0].ID) &&
		g.First(func(at grading.Token) bool { return isPassedOver(&at) && !grading.IsStop(v.Reference, at.Top[0].ID) }) == nil
}

// passesEnd reports whether a reply holds the model's own end of its turn, with nothing wrong before it.
func passesEnd(v *view.Case, g *grading.Reply) bool {
	end, bad := g.First(func(at grading.Token) bool { return grading.IsStop(v.Reference, at.Emitted.ID) }), g.FirstSuspect()
	return end != nil && end.Index < len(g.Sample.Replay.Positions)-1 && (bad == nil || bad.Index > end.Index)
}

// stopsShort reports whether all that is wrong with a reply is an end that the model gives next to no chance.
// An end that has a logprob entry was chosen as a token, and so is not the stop logic's doing.
func stopsShort(v *view.Case, g *grading.Reply) bool {
	const farBehind = 3
	positions, entries := g.Sample.Replay.Positions, g.Sample.Reply.Logprobs
	bad, end := g.FirstSuspect(), positions[len(positions)-1]
	switch {
	case bad == nil, g.Sample.Reply.FinishReason != "stop", !v.HasEngine() && len(entries) > 0 && isEnd(v, entries[len(entries)-1].Candidate):
		return false
	case !grading.IsStop(v.Reference, end.Emitted.ID):
		return bad.Index == len(positions)-1 && endsInside(g.Sample.Reply, end.Top[0].Bytes)
	case len(end.Claims) > 0:
		return false
	}
	// A stop string can begin inside a token.
	cutToken := bad.Index == len(positions)-2 && bytes.HasPrefix(bad.Top[0].Bytes, bad.Emitted.Bytes)
	// Of a token that it does not list, a server as the reference knows only a bound.
	listed := slices.ContainsFunc(end.Top, func(t history.Scored) bool { return t.ID == end.Emitted.ID })
	return (bad.Index == len(positions)-1 || cutToken) && (!listed || grading.Margin(end) > farBehind)
}

// endsOnRightToken vouches for a reply of a token or two: the server counts no further token, and gives even the
// unlikely rivals of these the reference's logprobs.
func endsOnRightToken(g *grading.Reply) bool {
	const rounding = 0.25
	var claims []history.Claim
	for _, at := range g.Tokens {
		claims = append(claims, at.Claims...)
	}
	reply := g.Sample.Reply
	return len(claims) > 1 && reply.Usage != nil && reply.Usage.CompletionTokens == len(reply.Logprobs) &&
		!slices.ContainsFunc(claims, func(c history.Claim) bool { return max(c.Claimed-c.Logprob, c.Logprob-c.Claimed) > rounding })
}

// endsInside reports whether a reply's last token is this one, and its text has only the start of that.
func endsInside(reply wire.Reply, token []byte) bool {
	if last := len(reply.Logprobs) - 1; last < 0 || !bytes.Equal(reply.Logprobs[last].Bytes, token) {
		return false
	}
	return !strings.HasSuffix(strings.TrimSpace(reply.Content), strings.TrimSpace(string(token)))
}

// isEnd allows for servers that show a control token as nothing.
func isEnd(v *view.Case, token wire.Candidate) bool {
	return len(token.Bytes) == 0 || v.ChatFormat().EndsTurn(string(token.Bytes))
}

// showsOwnEnd reports whether a reply stops on its only marker, which ends a turn and is a token of the model's.
// Under another model's template, it would be spelled out in several.
func showsOwnEnd(v *view.Case, s *history.Sample) bool {
	marker := turnMarker.FindString(s.Reply.Content)
	before, after, _ := strings.Cut(s.Reply.Content, marker)
	if !v.ChatFormat().EndsTurn(marker) || strings.TrimSpace(before) == "" || after != "" || s.Reply.FinishReason != "stop" || s.Asked.HitCap(s.Reply) {
		return false
	}
	if entries := s.Reply.Logprobs; len(entries) > 0 {
		return string(entries[len(entries)-1].Bytes) == marker
	}
	return answersRightly(s) && (promptsAreCleared(v, []*history.Sample{s}) || replies.HasUsage(s) && streamsAlone(s, marker))
}

// streamsAlone reports whether a text came in a chunk of its own, in a stream that has about one for each token.
func streamsAlone(s *history.Sample, text string) (alone bool) {
	// What opens and closes the reasoning has no chunk, but nor would the pieces of a marker that were held back.
	const markupTokens = 4
	chunks := map[bool]int{true: markupTokens}[s.Reply.Reasoning != ""]
	for line := range bytes.Lines(s.Response.Body) {
		delta := gjson.GetBytes(line, "choices.0.delta")
		if delta.Get("content").Str+delta.Get("reasoning").Str+delta.Get("reasoning_content").Str != "" {
			chunks++
		}
		alone = alone || delta.Get("content").Str == text
	}
	return alone && chunks+1 >= s.Reply.Usage.CompletionTokens
}
