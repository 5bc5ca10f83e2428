package oracles

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/refusals"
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
	worst := Pass.Because("%s complete and readable", words.Replies(len(v.Answered)+len(samples.Filter(v.Samples, isRaw))))
	if leaving := samples.Filter(v.Samples, func(s *history.Sample) bool { return s.HangUp }); len(leaving) > 0 && len(samples.Filter(leaving, replies.Answered)) == len(leaving) {
		worst = verdicts.Skip(history.FeatureHangUp, "every reply was whole before the client could hang up")
	}
	var judged, failed, unsupported []*history.Sample
	var excuses []Result
	for _, s := range v.Samples {
		if s.Resizes != 0 || s.Abandoned || replies.RejectsInvalid(s) && !padsWithinContext(v.Target, s) {
			continue
		}
		result := whyUnusable(v, s)
		switch {
		case s.Optional && result.Verdict == Skipped && result.Lacks != history.FeatureLongPrompts:
			unsupported, excuses = append(unsupported, s), append(excuses, result)
			continue
		case result.Verdict == Error && stuckAfterHangUp(v.Samples, s):
			result = Fail.Because("after a client hung up, the server stopped answering even a trivial request: %s", result.Summary)
		case result.Verdict == Fail && !refusals.Is(s) && slices.ContainsFunc(judged, func(earlier *history.Sample) bool { return answersSame(earlier, s) }):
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
	return replies.Answered(earlier) && len(earlier.Reply.Defects) == 0 && earlier.Response.API == s.Response.API && bytes.Equal(earlier.Request, s.Request)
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
	case s.Route != nil:
		return whyRawUnusable(s)
	case refusals.Within(v, s):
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

// weighRefusal goes by what the server has answered through the same API.
func weighRefusal(v *view.Case, s *history.Sample) Result {
	if namesPreviousResponse(s) {
		return verdicts.Skip(history.FeaturePreviousResponse, "the server does not go on from a previous_response_id (HTTP %d: %s)", s.Response.Status, words.Quote(s.Reply.Error.Message))
	}
	whole, narrowed := v.Case, *v.Case
	narrowed.Served, v.Case = whole.Served.Via(s.Response.API), &narrowed
	defer func() { v.Case = whole }()
	return refusals.Weigh(v, s)
}

// padsWithinContext tells a prompt that nearly fills the context, which may be refused as too long but in no other way, from one that is meant not to fit.
func padsWithinContext(target history.Target, s *history.Sample) bool {
	return s.PaddedTo > 0 && s.PaddedTo < cmp.Or(target.Declared.ContextLength, target.ContextLength)
}
