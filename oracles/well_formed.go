package oracles

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// wellFormed sorts requests that got no usable reply into the server's faults, its refusals,
// and trouble that says nothing about its output.
type wellFormed struct{}

func (*wellFormed) Judge(v *view.Case) Result {
	if len(v.Samples) == 0 {
		return Inconclusive.Because("no request was sent")
	}
	worst := Pass.Because("%s complete and readable", words.Replies(len(v.Answered)))
	if leaving := samples.Filter(v.Samples, func(s *history.Sample) bool { return s.HangUp }); len(leaving) > 0 && len(samples.Filter(leaving, replies.Answered)) == len(leaving) {
		worst = verdicts.Skip(history.FeatureHangUp, "every reply was whole before the client could hang up")
	}
	var judged, failed, unsupported []*history.Sample
	var excuses []Result
	for _, s := range v.Samples {
		if s.Resizes != 0 || s.Abandoned || replies.RejectsInvalid(s) {
			continue
		}
		result := whyUnusable(v, s)
		switch {
		case s.Optional && result.Verdict == Skipped && result.Lacks != history.FeatureLongPrompts:
			unsupported, excuses = append(unsupported, s), append(excuses, result)
			continue
		case result.Verdict == Error && stuckAfterHangUp(v.Samples, s):
			result = Fail.Because("after a client hung up, the server stopped answering even a trivial request: %s", result.Summary)
		case result.Verdict == Fail && !isRefusal(s) && slices.ContainsFunc(judged, func(earlier *history.Sample) bool { return answersSame(earlier, s) }):
			result.Summary += "; the server answered the same request before"
		}
		if judged = append(judged, s); result.Verdict == Fail {
			failed = append(failed, s)
		}
		if result.Verdict != "" && (worst.Verdict == Pass || result.Verdict.Outranks(worst.Verdict)) {
			worst = result
			if result.Verdict != Skipped {
				worst = result.Showing(verdicts.EvidenceOf(s, verdicts.BodyFacts(s)...))
			}
		}
	}
	// A round ends at a dropped connection, so one failure tells nothing of the requests after it.
	if len(failed) > 0 && failed[0] != judged[len(judged)-1] {
		worst.Summary += diagnosis.Spread(judged, failed)
	}
	if worst.Verdict != Pass {
		return worst
	}
	tested := func(s *history.Sample) bool { return samples.IsHard(s) && !slices.Contains(unsupported, s) }
	if i := slices.IndexFunc(unsupported, samples.IsHard); i >= 0 && !slices.ContainsFunc(v.Samples, tested) || len(unsupported) == len(v.Samples) {
		return excuses[max(i, 0)]
	}
	for _, group := range samples.GroupBy(unsupported, func(s *history.Sample) string { return s.Reply.Error.Message }) {
		excuse := excuses[slices.Index(unsupported, group[0])]
		worst = worst.Noting(true, "%s", excuse.Summary).Without(excuse.Untested...)
	}
	return worst
}

func answersSame(earlier, s *history.Sample) bool {
	return replies.Answered(earlier) && len(earlier.Reply.Defects) == 0 && bytes.Equal(earlier.Request, s.Request)
}

// stuckAfterHangUp tells a deadlock from a server that is slow, or still at work on what its clients left behind.
func stuckAfterHangUp(list []*history.Sample, s *history.Sample) bool {
	// The abandoned replies of a case are, together, some 35 times as long as an easy one.
	const patience = 100
	answered, gaveUp := samples.Filter(list, replies.Answered), s.Response.Started.Add(s.Response.Elapsed)
	leftBefore := func(other *history.Sample) bool { return other.Abandoned && !other.Response.Started.After(gaveUp) }
	tooSlow := func(other *history.Sample) bool { return patience*other.Response.Elapsed > s.Response.Elapsed }
	return s.Response.Failure != nil && s.Response.Failure.Stuck &&
		slices.ContainsFunc(list, leftBefore) && len(answered) > 0 && !slices.ContainsFunc(answered, tooSlow)
}

// whyUnusable returns no verdict for a usable reply.
func whyUnusable(v *view.Case, s *history.Sample) Result {
	status, failure, reported := s.Response.Status, s.Response.Failure, s.Reply.Error
	switch {
	case failure != nil && failure.ByServer:
		return Fail.Because("%s", failure.Message)
	case failure != nil:
		return Error.Because("%s", failure.Message)
	case isRefusal(s):
		return weighRefusal(v, s)
	case reported != nil && (status == http.StatusOK || status == http.StatusInternalServerError):
		return Fail.Because("an error in place of the reply, with HTTP %d: %s", status, words.Quote(reported.Message))
	case reported != nil:
		return Error.Because("HTTP %d: %s", status, words.Quote(reported.Message))
	case len(s.Reply.Defects) > 0:
		return Fail.Because("a broken reply: %s", strings.Join(s.Reply.Defects, "; "))
	}
	return Result{}
}

// Templates differ, and servers keep some of the context back, so only this share of it is surely there.
const ampleShare = 0.8

// isRefusal also takes a 500 for an optional request, by which some servers say that they lack a feature.
func isRefusal(s *history.Sample) bool {
	return s.Response.Failure == nil &&
		(s.Response.Refused() || s.Reply.Error.ContextExceeded() || s.Optional && s.Response.Status == http.StatusInternalServerError)
}

// weighRefusal skips a refused request only if it is known not to apply, and fails it if it is known that it could be served.
func weighRefusal(v *view.Case, s *history.Sample) Result {
	parts, said := history.PartsOf(s.Request), fmt.Sprintf("HTTP %d: %s", s.Response.Status, words.Quote(s.Reply.Error.Message))
	declared := v.Target.Declared.Excludes(parts)
	switch {
	case declared != "":
		return verdicts.Skip(history.FeatureOf(declared), "%s is declared unsupported (%s)", declared, said).Without(declared)
	case v.Served.Has(s.Request):
		return Fail.Because("the server refuses a request that it also served (%s)", said)
	case v.Lapse != nil:
		return Fail.Because("the server now refuses even the trivial request that it served at the start (%s)", said)
	case servedWithHigherLimit(v.Samples, s):
		return Fail.Because("the server refuses a request that it served with a higher cap (%s)", said)
	}
	if result, aboutLength := weighLength(v, s, said); aboutLength {
		return result
	}
	setting := settingFor(v, s, parts)
	if s.Generated && v.Served.Longest(parts...) > 0 && max(v.Served.Longest(parts...), shortPrompt) >= len(s.Asked.Text()) {
		return Fail.Because("the server refuses a request like others that it served (%s)", said)
	}
	// That the bundled engine has an optional feature does not oblige a server. Another server is asked unstreamed, so it cannot speak for a stream.
	if v.HasEngine() && !s.Optional || v.Reference != nil && !v.HasEngine() && !s.Asked.Stream {
		switch {
		case s.ReferenceReply == nil && (v.End != nil || v.Needs.FromReference()):
		case v.ReferenceReply(s) != nil:
			return Fail.Because("the server refuses a request that the reference serves (%s); if that is by design, pass %s", said, setting)
		case s.ReferenceReply != nil && !v.HasEngine() && !v.Reference.Peer.Recorded:
			return verdicts.Skip(history.FeatureRequest, "the server refuses the request, and so does the reference (%s)", said)
		}
	}
	if s.Optional {
		name := "the optional step " + s.Step
		if part, found := unsupportedPart(v, s, parts); found {
			name = part
		}
		return verdicts.Skip(history.FeatureRequest, "the server does not support the optional step %s (%s)", samples.StepAndVariant(s), said).Without(name)
	}
	result := Inconclusive.Because("the server refuses a request, and nothing explains why (%s); if that is by design, pass %s", said, setting)
	result.Lacks = history.FeatureRequest
	if i := slices.IndexFunc(parts, func(p history.Part) bool { return history.FeatureOf(p.Name) != history.FeatureRequest }); i >= 0 {
		result.Lacks = history.FeatureOf(parts[i].Name)
	}
	return result
}

// shortPrompt is a number of bytes that fits any context in use.
const shortPrompt = 1000

// weighLength holds a refusal to the context that is declared, that the server reported, or that the refusal names.
func weighLength(v *view.Case, s *history.Sample, said string) (_ Result, aboutLength bool) {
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
	case context > 0 && !fits(context):
		return tooLong, true
	case v.Target.Declared.ContextLength == 0 && named > 0 && !fits(named):
		tooLong.Summary += fmt.Sprintf(", although it reported a context of %d; if the smaller one is right, pass --declare context_length=%d", stated, named)
	case context > 0:
		return Fail.Because("the server refuses as too long a request of at most %d tokens, although its context is %s as %d (%s)",
			atMost, map[bool]string{true: "declared", false: "reported"}[v.Target.Declared.ContextLength > 0], context, said), true
	case s.Generated && s.Concurrent == 0 && float64(len(s.Asked.Text())+usualBytesPerToken*s.Asked.Cap) <= ampleShare*float64(v.Served.Longest()):
		return Fail.Because("the server refuses as too long a prompt that is shorter than one that it served (%s)", said), true
	default:
		tooLong.Summary += ", and does not state its context; pass --declare context_length=N"
	}
	tooLong.Verdict = Inconclusive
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
	if part, found := unsupportedPart(v, s, parts); found {
		return "--declare unsupported=" + part
	}
	if len(s.Asked.Text()) > max(v.Served.Longest(), shortPrompt) {
		return "--declare context_length=N"
	}
	return "--skip " + words.Quote(v.Plan.Name)
}

// unsupportedPart picks the part of a request that the server has never taken: at best one that its refusal mentions.
func unsupportedPart(v *view.Case, s *history.Sample, parts []history.Part) (declaration string, found bool) {
	message, unmentioned := strings.ToLower(s.Reply.Error.Message), ""
	for _, part := range parts {
		switch mentioned := strings.Contains(message, strings.ToLower(part.Name)); {
		case mentioned && !v.Served.HasAny(part.Name) && len(part.Name) > 1:
			return part.Name, true
		case mentioned && v.Served.HasAny(part.Name) && v.Served.Longest(part) == 0 && part.Name != "max_tokens":
			return part.String(), true
		case !v.Served.HasAny(part.Name):
			unmentioned = cmp.Or(unmentioned, part.Name)
		}
	}
	return unmentioned, unmentioned != ""
}
