package oracles

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// stopStrings expects a greedy reply with stop strings to be the reply without them, cut before the first that it holds.
type stopStrings struct{}

func (*stopStrings) judge(q *inquiry) Result {
	pairs := pairUp(those(q.answered, isGreedy), func(s *history.Sample) bool { return len(stopsOf(s)) > 0 }, "stop")
	var found findings
	compared := 0
	for _, p := range pairs {
		s, stops := p.using, stopsOf(p.using)
		facts := []Fact{{"stop strings", field(s, "stop").Raw}}
		if _, holdsOne := cutAtStop(s.Reply.Content, stops); holdsOne && !keepsStopText(s) {
			found.add(s, "the reply holds a stop string", facts...)
		}
		if p.plain == nil || keepsStopText(s) || trimmed(p.plain.Reply.Content) == "" {
			continue
		}
		// Servers differ on whether a stop string counts inside the reasoning, and either is sound.
		if _, inReasoning := cutAtStop(p.plain.Reply.Reasoning, stops); inReasoning {
			continue
		}
		want, matched := cutAtStop(p.plain.Reply.Content, stops)
		fault, comparable := stopFault(p, trimmed(want), matched)
		found.add(s, fault, append(facts, Fact{"right reply", quote(want)})...)
		if comparable && (matched || nearlyHolds(p.plain.Reply.Content, stops)) {
			compared++
		}
	}
	switch {
	case found.any():
		return found.failure(users(pairs))
	case compared == 0:
		q.needs.Round = true
		return verdictf(Inconclusive, "no greedy request had a stop string that the same reply without it holds, or nearly; use again and from_reply")
	}
	return verdictf(Pass, "%s ended where the stop strings say", replies(compared)).
		noting(compared < len(pairs), "%s could not be compared", replies(len(pairs)-compared))
}

func stopsOf(s *history.Sample) []string {
	var stops []string
	for _, stop := range field(s, "stop").Array() {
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
	return field(s, "include_stop_str_in_output").Bool() || field(s, "no_stop_trim").Bool()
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
func stopFault(p pair, want string, matched bool) (fault string, comparable bool) {
	got, plain, reason := trimmed(p.using.Reply.Content), trimmed(p.plain.Reply.Content), p.using.Reply.FinishReason
	switch {
	case got == want && matched && reason == "length":
		return "the finish reason is length where a stop string ended the reply", true
	case got == want:
		return "", true
	case matched && strings.HasPrefix(got, want) && strings.HasPrefix(plain, got):
		return "the start of the stop string is in the reply", true
	case matched && goesOnWithout(got, plain, stopsOf(p.using)):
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
	return got == trimmed(plain)
}
