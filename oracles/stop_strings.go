package oracles

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// stopStrings expects a greedy reply with stop strings to be the reply without them, cut before the first that it holds.
type stopStrings struct{}

func (*stopStrings) Judge(v *view.Case) Result {
	steady := samples.Filter(samples.EachChoice(v.Answered), func(s *history.Sample) bool { return s.Asked.Greedy() || isNearlyGreedy(s) })
	pairs := samples.Pairs(steady, func(s *history.Sample) bool { return len(stopsOf(s)) > 0 }, "stop")
	var found verdicts.Findings
	compared := 0
	for _, p := range pairs {
		s, stops := p.Using, stopsOf(p.Using)
		facts := []Fact{{Label: "stop strings", Text: samples.Field(s, "stop").Raw}}
		if _, holdsOne := cutAtStop(s.Reply.Content, stops); holdsOne && !keepsStopText(s) {
			found.Add(s, "the reply holds a stop string", facts...)
		}
		if p.Plain == nil || keepsStopText(s) || replies.Trimmed(p.Plain.Reply.Content) == "" {
			continue
		}
		// Servers differ on whether a stop string counts inside the reasoning, and either is sound.
		if _, inReasoning := cutAtStop(p.Plain.Reply.Reasoning, stops); inReasoning {
			continue
		}
		want, matched := cutAtStop(p.Plain.Reply.Content, stops)
		fault, comparable := stopFault(p, replies.Trimmed(want), matched)
		found.Add(s, fault, append(facts, Fact{Label: "right reply", Text: words.Quote(want)})...)
		if comparable && (matched || nearlyHolds(p.Plain.Reply.Content, stops)) {
			compared++
		}
	}
	switch {
	case found.Any():
		return found.Failure(samples.Using(pairs))
	case compared == 0:
		v.AskForAnotherTry(v.Answered)
		return Inconclusive.Because("no greedy request had a stop string that the same reply without it holds, or nearly; use again and from_reply")
	}
	return Pass.Because("%s ended where the stop strings say", words.Replies(compared)).
		Noting(compared < len(pairs), "%s could not be compared", words.Replies(len(pairs)-compared))
}

func stopsOf(s *history.Sample) []string {
	var stops []string
	for _, stop := range samples.Field(s, "stop").Array() {
		if stop.Str != "" {
			stops = append(stops, stop.Str)
		}
	}
	return stops
}

// nearlyHolds reports whether a text has the first half of a stop string, which a stream must hold back and then let go.
func nearlyHolds(text string, stops []string) bool {
	return slices.ContainsFunc(stops, func(stop string) bool { return strings.Contains(text, stop[:max(1, len(stop)/2)]) })
}

func keepsStopText(s *history.Sample) bool {
	return samples.Field(s, "include_stop_str_in_output").Bool() || samples.Field(s, "no_stop_trim").Bool()
}

func cutAtStop(text string, stops []string) (before string, matched bool) {
	for _, stop := range stops {
		if head, _, found := strings.Cut(text, stop); found {
			text, matched = head, true
		}
	}
	return text, matched
}

// stopFault cannot compare a reply that took another path before the place of the stop.
func stopFault(p samples.Pair, want string, matched bool) (fault string, comparable bool) {
	got, plain, reason := replies.Trimmed(p.Using.Reply.Content), replies.Trimmed(p.Plain.Reply.Content), p.Using.Reply.FinishReason
	switch {
	case got == want && matched && reason == "length":
		return "the finish reason is length where a stop string ended the reply", true
	case got == want:
		return "", true
	case matched && strings.HasPrefix(got, want) && strings.HasPrefix(plain, got):
		return "the start of the stop string is in the reply", true
	case matched && goesOnWithout(got, plain, stopsOf(p.Using)):
		return "the stop string is deleted, and the reply goes on", true
	// Without a match, only an end of turn at a near tie could stop a sound reply sooner, and not with the reason length.
	case strings.HasPrefix(want, got) && (matched || reason == "length"):
		return "text is lost that is no stop string", true
	}
	return "", false
}

func goesOnWithout(got, plain string, stops []string) bool {
	for _, stop := range stops {
		plain = strings.ReplaceAll(plain, stop, "")
	}
	return got == replies.Trimmed(plain)
}
