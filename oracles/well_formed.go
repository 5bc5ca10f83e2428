package oracles

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/runner/history"
)

const wellFormedName = "well-formed"

// wellFormed sorts requests that got no usable reply into the server's faults, its refusals,
// and trouble that says nothing about its output.
type wellFormed struct{}

func (*wellFormed) judge(q *inquiry) Result {
	if len(q.Samples) == 0 {
		return verdictf(Inconclusive, "no request was sent")
	}
	worst := verdictf(Pass, "%s complete and readable", replies(len(q.answered)))
	if leaving := those(q.Samples, func(s *history.Sample) bool { return s.HangUp }); len(leaving) > 0 && len(those(leaving, hasReply)) == len(leaving) {
		worst = skippedf(history.FeatureHangUp, "every reply was whole before the client could hang up")
	}
	var judged, failed, unsupported []*history.Sample
	var excuses []Result
	for _, s := range q.Samples {
		if s.Resizes != 0 || s.Abandoned || rejectsInvalid(s) && !padsWithinContext(q.Target, s) {
			continue
		}
		result, unusable := whyUnusable(q, s)
		switch {
		case s.Optional && result.Verdict == Skipped && result.Lacks != history.FeatureLongPrompts:
			unsupported, excuses = append(unsupported, s), append(excuses, result)
			continue
		case result.Verdict == Error && stuckAfterHangUp(q.Samples, s):
			result = verdictf(Fail, "after a client hung up, the server stopped answering even a trivial request: %s", result.Summary)
		case result.Verdict == Fail && !isRefusal(s) && slices.ContainsFunc(judged, func(earlier *history.Sample) bool { return answersSame(earlier, s) }):
			result.Summary += "; the server answered the same request before"
		}
		if judged = append(judged, s); result.Verdict == Fail {
			failed = append(failed, s)
		}
		if unusable && (worst.Verdict == Pass || result.Verdict.Outranks(worst.Verdict)) {
			worst = result
			if result.Verdict != Skipped {
				worst = result.showing(exhibit(s, bodyFacts(s)...))
			}
		}
	}
	// A round ends at a dropped connection, so one failure tells nothing of the requests after it.
	if len(failed) > 0 && failed[0] != judged[len(judged)-1] {
		worst.Summary += course(judged, failed)
	}
	if worst.Verdict != Pass {
		return worst
	}
	tested := func(s *history.Sample) bool { return isHard(s) && !slices.Contains(unsupported, s) }
	if i := slices.IndexFunc(unsupported, isHard); i >= 0 && !slices.ContainsFunc(q.Samples, tested) || len(unsupported) == len(q.Samples) {
		return excuses[max(i, 0)]
	}
	for _, cell := range groupBy(unsupported, func(s *history.Sample) string { return s.Reply.Error.Message }) {
		excuse := excuses[slices.Index(unsupported, cell[0])]
		worst = worst.noting(true, "%s", excuse.Summary).without(excuse.Untested...)
	}
	return worst
}

func answersSame(earlier, s *history.Sample) bool {
	return hasReply(earlier) && len(earlier.Reply.Defects) == 0 && bytes.Equal(earlier.Request, s.Request)
}

// stuckAfterHangUp tells a deadlock from a server that is slow, or still at work on what its clients left behind.
func stuckAfterHangUp(samples []*history.Sample, s *history.Sample) bool {
	// The abandoned replies of a case are, together, some 35 times as long as an easy one.
	const patience = 100
	answered, gaveUp := those(samples, hasReply), s.Response.Started.Add(s.Response.Elapsed)
	leftBefore := func(other *history.Sample) bool { return other.Abandoned && !other.Response.Started.After(gaveUp) }
	tooSlow := func(other *history.Sample) bool { return patience*other.Response.Elapsed > s.Response.Elapsed }
	return s.Response.Failure != nil && s.Response.Failure.Stuck &&
		slices.ContainsFunc(samples, leftBefore) && len(answered) > 0 && !slices.ContainsFunc(answered, tooSlow)
}

// rejectsInvalid reports whether a request that deserves an error got one. Servers differ on the status.
func rejectsInvalid(s *history.Sample) bool {
	return s.Invalid && s.Response.Failure == nil && s.Reply.Error != nil
}

// padsWithinContext tells a prompt that nearly fills the context, which may be refused as too long but in no other way, from one that is meant not to fit.
func padsWithinContext(target history.Target, s *history.Sample) bool {
	return s.PaddedTo > 0 && s.PaddedTo < cmp.Or(target.Declared.ContextLength, target.ContextLength)
}

func whyUnusable(q *inquiry, s *history.Sample) (Result, bool) {
	status, failure, reported := s.Response.Status, s.Response.Failure, s.Reply.Error
	switch {
	case failure != nil && failure.ByServer:
		return verdictf(Fail, "%s", failure.Message), true
	case failure != nil:
		return verdictf(Error, "%s", failure.Message), true
	case isRefusal(s):
		return weighRefusal(q, s), true
	case reported != nil && (status == http.StatusOK || status == http.StatusInternalServerError):
		return verdictf(Fail, "an error in place of the reply, with HTTP %d: %s", status, quote(reported.Message)), true
	case reported != nil:
		return verdictf(Error, "HTTP %d: %s", status, quote(reported.Message)), true
	case len(s.Reply.Defects) > 0:
		return verdictf(Fail, "a broken reply: %s", strings.Join(s.Reply.Defects, "; ")), true
	}
	return Result{}, false
}

func bodyFacts(s *history.Sample) []Fact {
	if len(s.Response.Body) == 0 {
		return nil
	}
	return []Fact{{"raw reply", quote(string(s.Response.Body))}}
}
