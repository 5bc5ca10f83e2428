package oracles

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/assertions"
	"github.com/inferdiff/inferdiff/oracles/internal/refusals"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
	"github.com/inferdiff/inferdiff/scenarios"
)

// expect holds each reply to its step's own assertions. No reference excuses a miss.
type expect struct{}

func (*expect) Judge(v *view.Case) Result {
	var evidence []Evidence
	var first string
	judged, held := 0, 0
	for _, s := range v.Samples {
		findings, err := assertionsOn(s)
		if err != nil {
			return Error.Because("the assertions of %s cannot be read: %v", s.Step, err)
		}
		if findings == nil {
			continue
		}
		judged, held = judged+1, held+len(findings)
		if broken := slices.DeleteFunc(findings, func(f assertions.Finding) bool { return f.Holds }); len(broken) > 0 {
			var facts []Fact
			for _, f := range broken {
				facts = append(facts, Fact{Label: "expected", Text: f.Expected}, Fact{Label: "got", Text: f.Came})
			}
			evidence = append(evidence, verdicts.EvidenceOf(s, facts...))
			first = cmp.Or(first, fmt.Sprintf("%s: expected %s, but got %s", samples.StepAndVariant(s), broken[0].Expected, broken[0].Came))
		}
	}
	switch {
	case len(evidence) > 1:
		return Fail.Because("%s (%d of %s fail)", first, len(evidence), words.Replies(judged)).Showing(evidence...)
	case evidence != nil:
		return Fail.Because("%s", first).Showing(evidence...)
	case judged == 0:
		v.Needs.Round = len(v.Samples) > 0 && !slices.ContainsFunc(v.Samples, func(s *history.Sample) bool { return s.Expect != nil })
		return verdicts.Skip(history.FeatureRequest, "no request with assertions got a reply")
	}
	if empty := samples.Filter(v.Answered, lacksAllText); len(empty) > 0 {
		return Inconclusive.Because("%s: max_tokens cut the reply before any content, so what it lacks shows nothing", samples.StepAndVariant(empty[0])).
			Showing(verdicts.EvidenceOf(empty[0]))
	}
	return Pass.Because("%s, in %s", words.Plural(held, "assertion holds", "assertions hold"), words.Replies(judged))
}

// lacksAllText reports whether not_contains holds only because the reply never came to its content, as when a model is still reasoning.
func lacksAllText(s *history.Sample) bool {
	return gjson.GetBytes(s.Expect, "#(not_contains)").Exists() && !gjson.GetBytes(s.Expect, "#(finish_reason)").Exists() &&
		s.Reply.FinishReason == "length" && strings.TrimSpace(s.Reply.Content) == ""
}

// assertionsOn returns nil for a sample that has none, or whose trouble is for well-formed to weigh.
func assertionsOn(s *history.Sample) ([]assertions.Finding, error) {
	switch {
	case s.Expect == nil || s.Abandoned || s.Resizes != 0 || s.Response.Failure != nil:
		return nil, nil
	case s.Reply.Error == nil || scenarios.SpeaksOfErrors(s.Expect):
		return assertions.Check(s)
	case s.Optional || s.Invalid:
		return nil, nil
	}
	if status := gjson.GetBytes(s.Expect, "#.status|0"); status.Exists() && s.Response.Status != http.StatusOK {
		return []assertions.Finding{{Expected: "HTTP " + status.String(), Came: assertions.Status(s)}}, nil
	}
	if refusals.Is(s) || isRaw(s) && !isOutOfReach(s) {
		return []assertions.Finding{{Expected: "a reply", Came: assertions.Status(s)}}, nil
	}
	return nil, nil
}

func isRaw(s *history.Sample) bool { return s.Route != nil }

// isOutOfReach reports whether a status is about our key or a gateway, and says nothing of the route.
func isOutOfReach(s *history.Sample) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusBadGateway, http.StatusGatewayTimeout}, s.Response.Status)
}

// whyRawUnusable is whyUnusable for a raw request that got a whole reply.
func whyRawUnusable(s *history.Sample) Result {
	absent := s.Response.Status == http.StatusNotFound || s.Response.Status == http.StatusMethodNotAllowed
	switch {
	case s.Reply.Error == nil:
	case isOutOfReach(s):
		return Error.Because("%s: %s", s.Route, assertions.Status(s))
	case s.Optional && (s.Response.Status == http.StatusBadRequest || s.Response.Status == http.StatusUnprocessableEntity):
		what := fmt.Sprintf("the step %q on %s", s.Step, s.Route) // The route may well serve other requests.
		return verdicts.Skip(history.FeatureRequest, "the server refuses %s (%s)", what, assertions.Status(s)).Without(what)
	case s.Optional && (absent || refusals.Is(s)):
		return verdicts.Skip(history.FeatureRequest, "the server does not support %s (%s)", s.Route, assertions.Status(s)).Without(s.Route.String())
	case s.Optional || s.Expect == nil:
		return Fail.Because("an error in place of the reply to %s, with %s", s.Route, assertions.Status(s))
	}
	return Result{}
}

// Capture returns the JSON of a variable's value in a reply, or "" if it is not there.
func Capture(s *history.Sample, where scenarios.Capture) string {
	return assertions.Capture(s, where.From, where.Query)
}

// AssistantMessage returns the JSON of a reply's message, as a client sends it back in its next request.
func AssistantMessage(s *history.Sample) string { return assertions.Message(s) }

// IsResultOf reports whether a step's result is for this call.
func IsResultOf(result scenarios.ToolResult, call wire.ToolCall) bool {
	return assertions.FitsCall(gjson.ParseBytes(result.Call), call)
}
