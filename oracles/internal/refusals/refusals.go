// Package refusals decides whether a refused request is a fault, does not apply, or is unexplained.
package refusals

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// Templates differ, and servers keep some of the context back, so only this share of it is surely there.
const ampleShare = 0.8

var saysUnsupported = regexp.MustCompile(`(?i)support|implement|allowed|only one|cannot use|validation error|must be created with`)

// Is also takes a 500 for an optional request, if it says that the server lacks something and not just that it broke.
func Is(s *history.Sample) bool {
	return s.Response.Failure == nil && (s.Response.Refused() || s.Reply.Error.ContextExceeded() ||
		s.Optional && s.Response.Status == http.StatusInternalServerError && saysUnsupported.MatchString(s.Reply.Error.Message))
}

// Within is Is, and also takes a 404 for an optional request if the route went on answering. That is how mlx-lm refuses.
func Within(v *view.Case, s *history.Sample) bool {
	later := func(other *history.Sample) bool {
		return other.Number > s.Number && other.Response.API == s.Response.API
	}
	return Is(s) || s.Optional && s.Route == nil && s.Response.Failure == nil && s.Response.Status == http.StatusNotFound && slices.ContainsFunc(v.Answered, later)
}

// isOptionalFromStart reports whether a refusal may be of an optional part that the server has never taken. Where it has taken
// each part by itself, the refusal must say that this value or combination is what it lacks.
func isOptionalFromStart(v *view.Case, s *history.Sample, parts []history.Part) bool {
	message := s.Reply.Error.Message
	return s.Optional && (!s.Generated ||
		slices.ContainsFunc(parts, func(p history.Part) bool { return !v.Served.HasAny(p.Name) }) ||
		v.Served.Longest(parts...) == 0 && (saysUnsupported.MatchString(message) || slices.ContainsFunc(parts, func(p history.Part) bool { return mentions(message, p) })))
}

func mentions(message string, part history.Part) bool {
	return len(part.Name) > 1 && strings.Contains(strings.ToLower(message), strings.ToLower(part.Name))
}

// Weigh skips a refused request only if it is known not to apply, and fails it if it is known that it could be served.
func Weigh(v *view.Case, s *history.Sample) verdicts.Result {
	parts, said := history.PartsOf(s.Request), fmt.Sprintf("HTTP %d: %s", s.Response.Status, words.Quote(s.Reply.Error.Message))
	declared := v.Target.Declared.Excludes(parts)
	switch {
	case declared != "":
		return verdicts.Skip(history.FeatureOf(declared), "%s is declared unsupported (%s)", declared, said).Without(declared)
	case v.Served.Has(s.Request):
		return verdicts.Fail.Because("the server refuses a request that it also served (%s)", said)
	case v.Lapse != nil:
		return verdicts.Fail.Because("the server now refuses even the trivial request that it served at the start (%s)", said)
	case servedWithHigherLimit(v.Samples, s):
		return verdicts.Fail.Because("the server refuses a request that it served with a higher max_tokens (%s)", said)
	}
	if result, aboutLength := weighLength(v, s, said); aboutLength {
		return result
	}
	setting := settingFor(v, s, parts)
	if s.Generated && v.Served.Longest(parts...) > 0 && max(v.Served.Longest(parts...), shortPrompt) >= len(s.Asked.Text()) {
		return verdicts.Fail.Because("the server refuses a request like others that it served (%s)", said)
	}
	// That the bundled engine has an optional feature does not oblige a server. A baseline's reply may be an unstreamed one.
	optional := isOptionalFromStart(v, s, parts)
	if v.HasEngine() && !optional || v.Reference != nil && !v.HasEngine() && (!v.Reference.Server.Recorded || !s.Asked.Stream) {
		switch {
		case s.ReferenceReply == nil && (v.End != nil || v.Needs.FromReference()):
		case v.ReferenceReply(s) != nil:
			return verdicts.Fail.Because("the server refuses a request that the reference serves (%s); if that is by design, pass %s", said, setting)
		case s.ReferenceReply != nil && !v.HasEngine() && !v.Reference.Server.Recorded:
			return verdicts.Skip(history.FeatureRequest, "the server refuses the request, and so does the reference (%s)", said)
		}
	}
	if optional {
		name := "the optional step " + s.Step
		if part, _ := unsupportedPart(v, s, parts); part != "" {
			name = part
		}
		return verdicts.Skip(history.FeatureRequest, "the server does not support the optional step %s (%s)", samples.StepAndVariant(s), said).Without(name)
	}
	result := verdicts.Inconclusive.Because("the server refuses a request, and nothing explains why (%s); if that is by design, pass %s", said, setting)
	result.Lacks = history.FeatureRequest
	if i := slices.IndexFunc(parts, func(p history.Part) bool { return history.FeatureOf(p.Name) != history.FeatureRequest }); i >= 0 {
		result.Lacks = history.FeatureOf(parts[i].Name)
	}
	return result
}

// shortPrompt is a number of bytes that fits any context in use.
const shortPrompt = 1000

// weighLength holds a refusal to the context that is declared, that the server reported, or that the refusal names.
func weighLength(v *view.Case, s *history.Sample, said string) (_ verdicts.Result, aboutLength bool) {
	const usualBytesPerToken = 4
	stated := cmp.Or(v.Target.Declared.ContextLength, v.Target.ContextLength)
	tooLong := verdicts.Skip(history.FeatureLongPrompts, "the server refuses a prompt this long (%s)", said)
	if !s.Reply.Error.ContextExceeded() {
		return tooLong, stated > 0 && cmp.Or(s.PromptTokens, s.PaddedTo, len(s.Asked.Text())/usualBytesPerToken)+s.Asked.Cap > stated
	}
	// With no count to rely on, a token is at least a byte. Requests that run together may share the context.
	atMost := cmp.Or(s.PromptTokens, 2*s.PaddedTo, len(s.Request)) + s.Asked.Cap
	fits := func(context int) bool { return float64(atMost*max(1, s.Concurrent)) <= ampleShare*float64(context) }
	named := s.Reply.Error.StatedContext()
	switch context := cmp.Or(stated, named); {
	case s.Concurrent == 0 && named > 0 && float64(named) < ampleShare*float64(v.Served.MostTokens):
		return verdicts.Fail.Because("the server gives its context as %d tokens, although it served a prompt of %d (%s)", named, v.Served.MostTokens, said), true
	case s.Generated && s.Concurrent == 0 && float64(len(s.Asked.Text())+usualBytesPerToken*s.Asked.Cap) <= ampleShare*float64(v.Served.Longest()):
		return verdicts.Fail.Because("the server refuses as too long a prompt that is shorter than one that it served (%s)", said), true
	case context > 0 && !fits(context):
		return tooLong, true
	case v.Target.Declared.ContextLength == 0 && named > 0 && !fits(named):
		tooLong.Summary += fmt.Sprintf(", although it reported a context of %d; if the smaller one is right, pass --declare context_length=%d", stated, named)
	case context > 0:
		return verdicts.Fail.Because("the server refuses as too long a request of at most %d tokens, although its context is %s as %d (%s)",
			atMost, map[bool]string{true: "declared", false: "reported"}[v.Target.Declared.ContextLength > 0], context, said), true
	default:
		tooLong.Summary += ", and does not state its context; pass --declare context_length=N"
	}
	tooLong.Verdict = verdicts.Inconclusive
	return tooLong, true
}

// servedWithHigherLimit finds a refusal that comes of where the token limit cut the reply, and not of what was asked.
func servedWithHigherLimit(list []*history.Sample, s *history.Sample) bool {
	key := samples.KeyWithout("max_tokens")
	return s.Asked.Cap > 0 && slices.ContainsFunc(list, func(other *history.Sample) bool {
		return replies.Answered(other) && other.Asked.Cap > s.Asked.Cap && other.Asked.Stream == s.Asked.Stream &&
			samples.Field(other, "logprobs").Raw == samples.Field(s, "logprobs").Raw && key(other) == key(s)
	})
}

// settingFor names the one flag that would make a refusal a skip.
func settingFor(v *view.Case, s *history.Sample, parts []history.Part) string {
	part, mentioned := unsupportedPart(v, s, parts)
	switch {
	case !mentioned && (s.Response.Status == http.StatusRequestEntityTooLarge || len(s.Asked.Text()) > 2*max(v.Served.Longest(), shortPrompt)):
		return "--declare context_length=N"
	case part != "":
		return "--declare unsupported=" + part
	case len(s.Asked.Text()) > max(v.Served.Longest(), shortPrompt):
		return "--declare context_length=N"
	}
	return "--skip " + words.Quote(v.Plan.Name)
}

// unsupportedPart picks the part of a request that the server has never taken, if any: at best one that its refusal mentions.
func unsupportedPart(v *view.Case, s *history.Sample, parts []history.Part) (declaration string, mentioned bool) {
	for _, part := range parts {
		switch mentioned, taken := mentions(s.Reply.Error.Message, part), v.Served.HasAny(part.Name); {
		case mentioned && !taken:
			return part.Name, true
		case mentioned && v.Served.Longest(part) == 0 && part.Name != "max_tokens":
			return part.String(), true
		case !taken:
			declaration = cmp.Or(declaration, part.Name)
		}
	}
	return declaration, false
}
