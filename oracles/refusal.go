package oracles

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/runner/history"
)

// Templates differ, and servers keep some of the context back, so only this share of it is surely there.
const ampleShare = 0.8

var saysUnsupported = regexp.MustCompile(`(?i)support|implement|allowed|only one|cannot use|validation error`)

// isRefusal also takes a 500 for an optional request, if it says that the server lacks something and not just that it broke.
func isRefusal(s *history.Sample) bool {
	return s.Response.Failure == nil && (s.Response.Refused() || s.Reply.Error.ContextExceeded() ||
		s.Optional && s.Response.Status == http.StatusInternalServerError && saysUnsupported.MatchString(s.Reply.Error.Message))
}

// isOptionalFromStart reports whether a refusal may be of an optional part that the server has never taken. Where it has taken
// each part by itself, the refusal must say that this value or combination is what it lacks.
func isOptionalFromStart(q *inquiry, s *history.Sample, parts []history.Part) bool {
	message := s.Reply.Error.Message
	return s.Optional && (!s.Generated ||
		slices.ContainsFunc(parts, func(p history.Part) bool { return !q.Served.HasAny(p.Name) }) ||
		q.Served.Longest(parts...) == 0 && (saysUnsupported.MatchString(message) || slices.ContainsFunc(parts, func(p history.Part) bool { return mentions(message, p) })))
}

func mentions(message string, part history.Part) bool {
	return len(part.Name) > 1 && strings.Contains(strings.ToLower(message), strings.ToLower(part.Name))
}

// weighRefusal skips a refused request only if it is known not to apply, and fails it if it is known that it could be served.
func weighRefusal(q *inquiry, s *history.Sample) Result {
	parts, said := history.PartsOf(s.Request), fmt.Sprintf("HTTP %d: %s", s.Response.Status, quote(s.Reply.Error.Message))
	declared := q.Target.Declared.Excludes(parts)
	switch {
	case declared != "":
		return skippedf(history.FeatureOf(declared), "%s is declared unsupported (%s)", declared, said).without(declared)
	case q.Served.Has(s.Request):
		return verdictf(Fail, "the server refuses a request that it also served (%s)", said)
	case q.Lapse != nil:
		return verdictf(Fail, "the server now refuses even the trivial request that it served at the start (%s)", said)
	case servedWithHigherCap(q.Samples, s):
		return verdictf(Fail, "the server refuses a request that it served with a higher cap (%s)", said)
	}
	if result, aboutLength := weighLength(q, s, said); aboutLength {
		return result
	}
	setting := settingFor(q, s, parts)
	if s.Generated && q.Served.Longest(parts...) > 0 && max(q.Served.Longest(parts...), shortPrompt) >= len(s.Asked.Text()) {
		return verdictf(Fail, "the server refuses a request like others that it served (%s)", said)
	}
	// That the bundled engine has an optional feature does not oblige a server. A baseline's reply may be an unstreamed one.
	optional := isOptionalFromStart(q, s, parts)
	if q.hasEngine() && !optional || q.Reference != nil && !q.hasEngine() && !(q.Reference.Peer.Recorded && s.Asked.Stream) {
		switch {
		case s.ReferenceReply == nil && (q.End != nil || q.needs.FromReference()):
		case q.referenceReply(s) != nil:
			return verdictf(Fail, "the server refuses a request that the reference serves (%s); if that is by design, pass %s", said, setting)
		case s.ReferenceReply != nil && !q.hasEngine() && !q.Reference.Peer.Recorded:
			return skippedf(history.FeatureRequest, "the server refuses the request, and so does the reference (%s)", said)
		}
	}
	if optional {
		name := "the optional step " + s.Step
		if part, _ := suspect(q, s, parts); part != "" {
			name = part
		}
		return skippedf(history.FeatureRequest, "the server does not support the optional step %s (%s)", cellOf(s), said).without(name)
	}
	result := verdictf(Inconclusive, "the server refuses a request, and nothing explains why (%s); if that is by design, pass %s", said, setting)
	result.Lacks = history.FeatureRequest
	if i := slices.IndexFunc(parts, func(p history.Part) bool { return history.FeatureOf(p.Name) != history.FeatureRequest }); i >= 0 {
		result.Lacks = history.FeatureOf(parts[i].Name)
	}
	return result
}

// shortPrompt is a number of bytes that fits any context in use.
const shortPrompt = 1000

// weighLength holds a refusal to the context that is declared, that the server reported, or that the refusal names.
func weighLength(q *inquiry, s *history.Sample, said string) (_ Result, aboutLength bool) {
	const usualBytesPerToken = 4
	stated := cmp.Or(q.Target.Declared.ContextLength, q.Target.ContextLength)
	tooLong := skippedf(history.FeatureLongPrompts, "the server refuses a prompt this long (%s)", said)
	if !s.Reply.Error.ContextExceeded() {
		return tooLong, stated > 0 && cmp.Or(s.PromptTokens, s.PaddedTo, len(s.Asked.Text())/usualBytesPerToken)+s.Asked.Cap > stated
	}
	// With no count to rely on, a token is at least a byte. Requests that run together may share the context.
	atMost := cmp.Or(s.PromptTokens, 2*s.PaddedTo, len(s.Request)) + s.Asked.Cap
	fits := func(context int) bool { return float64(atMost*max(1, s.Concurrent)) <= ampleShare*float64(context) }
	named := s.Reply.Error.StatedContext()
	switch context := cmp.Or(stated, named); {
	case s.Concurrent == 0 && named > 0 && float64(named) < ampleShare*float64(q.Served.MostTokens):
		return verdictf(Fail, "the server gives its context as %d tokens, although it served a prompt of %d (%s)", named, q.Served.MostTokens, said), true
	case s.Generated && s.Concurrent == 0 && float64(len(s.Asked.Text())+usualBytesPerToken*s.Asked.Cap) <= ampleShare*float64(q.Served.Longest()):
		return verdictf(Fail, "the server refuses as too long a prompt that is shorter than one that it served (%s)", said), true
	case context > 0 && !fits(context):
		return tooLong, true
	case q.Target.Declared.ContextLength == 0 && named > 0 && !fits(named):
		tooLong.Summary += fmt.Sprintf(", although it reported a context of %d; if the smaller one is right, pass --declare context_length=%d", stated, named)
	case context > 0:
		return verdictf(Fail, "the server refuses as too long a request of at most %d tokens, although its context is %s as %d (%s)",
			atMost, map[bool]string{true: "declared", false: "reported"}[q.Target.Declared.ContextLength > 0], context, said), true
	default:
		tooLong.Summary += ", and does not state its context; pass --declare context_length=N"
	}
	tooLong.Verdict = Inconclusive
	return tooLong, true
}

// servedWithHigherCap finds a refusal that comes of where the cap cut the reply, and not of what was asked.
func servedWithHigherCap(samples []*history.Sample, s *history.Sample) bool {
	key := apartFrom("max_tokens")
	return s.Asked.Cap > 0 && slices.ContainsFunc(samples, func(other *history.Sample) bool {
		return hasReply(other) && other.Asked.Cap > s.Asked.Cap && other.Asked.Stream == s.Asked.Stream &&
			field(other, "logprobs").Raw == field(s, "logprobs").Raw && key(other) == key(s)
	})
}

// settingFor names the one flag that would make a refusal a skip.
func settingFor(q *inquiry, s *history.Sample, parts []history.Part) string {
	part, mentioned := suspect(q, s, parts)
	switch {
	case !mentioned && (s.Response.Status == http.StatusRequestEntityTooLarge || len(s.Asked.Text()) > 2*max(q.Served.Longest(), shortPrompt)):
		return "--declare context_length=N"
	case part != "":
		return "--declare unsupported=" + part
	case len(s.Asked.Text()) > max(q.Served.Longest(), shortPrompt):
		return "--declare context_length=N"
	}
	return "--skip " + quote(q.Plan.Name)
}

// suspect picks the part of a request that the server has never taken, if any: at best one that its refusal mentions.
func suspect(q *inquiry, s *history.Sample, parts []history.Part) (declaration string, mentioned bool) {
	for _, part := range parts {
		switch mentioned, taken := mentions(s.Reply.Error.Message, part), q.Served.HasAny(part.Name); {
		case mentioned && !taken:
			return part.Name, true
		case mentioned && q.Served.Longest(part) == 0 && part.Name != "max_tokens":
			return part.String(), true
		case !taken:
			declaration = cmp.Or(declaration, part.Name)
		}
	}
	return declaration, false
}
