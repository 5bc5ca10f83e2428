package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

// flight is a request that the target was sent, and a way to send it again.
type flight struct {
	history.Candidate
	again func(context.Context) history.Response
}

func (f flight) response() history.Response { return f.Exchange.Response }

func (f flight) ended() time.Time { return f.response().Started.Add(f.response().Elapsed) }

// aMoment is how long after a whole reply its request may yet end the server.
var aMoment = 500 * time.Millisecond

// patience is longer after an error, since vLLM outlives its engine by up to 5 s.
func (f flight) patience() time.Duration {
	if isServerError(f.response()) {
		return 6 * time.Second
	}
	return aMoment
}

func failedAs(r history.Response, kind client.FailureKind) bool {
	return r.Failure != nil && client.FailureKind(r.Failure.Kind) == kind
}

func isServerError(r history.Response) bool {
	return r.Failure == nil && !r.Refused() && (r.Status >= http.StatusInternalServerError || r.Status == http.StatusOK && r.Read().Error != nil)
}

// showsDeath reports whether a response is one that a dying server gives. One that hangs or is busy gives others.
func showsDeath(r history.Response) bool {
	return isServerError(r) || failedAs(r, client.Dropped) || failedAs(r, client.Unreachable)
}

func describeTrouble(r history.Response) string {
	if r.Failure != nil {
		return r.Failure.Message
	}
	return fmt.Sprintf("HTTP %d: %.200q", r.Status, r.Read().Error.Message)
}

// errInnocent cuts short a case that an earlier one's request has cost its server.
var errInnocent = errors.New("an earlier case killed the server")

// watch notes the requests that were just in flight together, and returns the crash that they show, or nil.
func (t *target) watch(ctx context.Context, flown ...flight) *history.Crash {
	const mostRecent = 64
	earlier, wasGone := t.recent, t.process.Gone != ""
	t.recent = slices.Concat(earlier[max(0, len(earlier)-mostRecent):], flown)
	for i := range flown {
		t.review(ctx, flown[i].response())
	}
	if t.process.Gone != "" && !wasGone {
		defer t.endLoad()
	}
	first := slices.IndexFunc(flown, func(f flight) bool { return showsDeath(f.response()) })
	if wasGone || t.process.Gone == "" || first < 0 || ctx.Err() != nil {
		return nil
	}
	for _, f := range t.unread() {
		if showsDeath(f.response()) {
			flown = append(slices.Clip(flown), f)
		} else {
			earlier = append(slices.Clip(earlier), f)
		}
	}
	reached := slices.DeleteFunc(slices.Clone(flown), func(f flight) bool { return failedAs(f.response(), client.Unreachable) })
	return t.inquire(ctx, flown[first].response(), reached, earlier)
}

// endLoad has the rest of the run go one request at a time, so that a server's next death has one suspect.
func (t *target) endLoad() {
	if t.line.limits.width > 1 {
		t.line.setLimits(limits{width: 1})
	}
	recent := t.recent
	t.forgetAhead(nil)
	t.recent = recent // A new server has had none of them.
}

// inquire looks for what killed the server, among the requests that had reached it and those that it had just answered.
func (t *target) inquire(ctx context.Context, sign history.Response, reached, earlier []flight) *history.Crash {
	t.recent = nil
	exit := t.process.Exit()
	crash := &history.Crash{How: describeDeath(sign), ByServer: exit != "" || slices.ContainsFunc(reached, flight.brokenByServer)}
	crash.Log, crash.LogTail = t.process.Log()
	earlier, reached = putFirst(lately(earlier, reached), showsDeath), putFirst(reached, showsDeath)

	doubtful := slices.Concat(reached, earlier)
	if len(reached) == 1 {
		doubtful = earlier // The one in flight is to blame unless another is, and trying it would cost a restart.
	}
	killer, cleared := t.retry(ctx, doubtful)
	crash.Cleared = cleared
	if killer != nil {
		// The sign was most likely another request's.
		crash.Proven, crash.ByServer, crash.How = true, true, cmp.Or(exit, "the server stopped answering")
		crash.Suspects = []history.Candidate{killer.Candidate}
		return crash
	}
	for _, f := range suspects(reached, earlier, cleared == 0 && !isServerError(sign)) {
		crash.Suspects = append(crash.Suspects, f.Candidate)
	}
	if len(crash.Suspects) == 0 {
		return nil
	}
	return crash
}

func describeDeath(sign history.Response) string {
	if sign.Failure == nil {
		return "an error in place of the reply, and of all after it, with " + describeTrouble(sign)
	}
	return describeTrouble(sign)
}

// brokenByServer leaves out a gateway's errors, which may be the network's.
func (f flight) brokenByServer() bool {
	r := f.response()
	return failedAs(r, client.Dropped) || isServerError(r) && r.Status <= http.StatusInternalServerError
}

// suspects returns the requests to name when no retry has found the killer, the likeliest first.
func suspects(reached, earlier []flight, earlierToo bool) []flight {
	switch {
	case len(reached) == 0:
		return earlier
	case earlierToo:
		// A probe is the same in every run, and so the least likely.
		return putFirst(slices.Concat(reached, slices.DeleteFunc(earlier, func(f flight) bool { return f.Case == "" })), isServerError)
	}
	return reached
}

func putFirst(flights []flight, likelier func(history.Response) bool) []flight {
	rank := func(f flight) int { return map[bool]int{false: 1}[likelier(f.response())] }
	slices.SortStableFunc(flights, func(a, b flight) int { return cmp.Compare(rank(a), rank(b)) })
	return flights
}

// lately returns, from the latest back, those of the earlier requests that ended just before the server's last sign of life.
func lately(earlier, reached []flight) (late []flight) {
	var last time.Time
	for _, f := range slices.Concat(earlier, reached) {
		last = slices.MaxFunc([]time.Time{last, f.ended()}, time.Time.Compare)
	}
	for _, f := range slices.Backward(earlier) {
		if last.Sub(f.ended()) <= f.patience() {
			late = append(late, f)
		}
	}
	return late
}

// retry sends requests one at a time to a restarted server, up to the first that kills it. It tries none if the server is not ours.
func (t *target) retry(ctx context.Context, doubtful []flight) (killer *flight, survived int) {
	if len(doubtful) == 0 || !t.process.RestartForRetry(ctx) {
		return nil, 0
	}
	for i, f := range doubtful {
		t.process.Progress.Status(fmt.Sprintf("looking for the request that killed %s: %d of %d", t.Name, i+1, len(doubtful)))
		if f.Exchange.Response = f.again(ctx); ctx.Err() != nil {
			return nil, 0
		}
		if t.process.Ends(f.patience()) || showsDeath(t.askTrivial(ctx)) {
			return &doubtful[i], i
		}
	}
	t.process.Survived()
	return nil, len(doubtful)
}

// report records a crash for the case that is to answer for it, and reports whether that is an earlier one.
func (c *caseRun) report(crash *history.Crash) (earlier bool, _ error) {
	name := c.scenario.Name
	if earlier = crash.Proven && !crash.Within(name) && !crash.Within(""); earlier {
		name = crash.Suspects[0].Case
		c.progress.Println(fmt.Sprintf("%s: fail after all, as a request of it kills %s", name, c.target.Name))
	}
	return earlier, c.recorder.Record(history.Event{Target: c.target.Name, Case: name, Crash: crash})
}

// settle is report for a case in progress. It takes nil.
func (c *caseRun) settle(crash *history.Crash) error {
	if crash == nil {
		return nil
	}
	earlier, err := c.report(crash)
	if err == nil && earlier {
		return errInnocent
	}
	return err
}

// stoppedWith returns the error of a run that must stop. A time limit that ends the inquiry into a crash does not undo the crash.
func (c *caseRun) stoppedWith(ctx context.Context, crash *history.Crash) error {
	if crash != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
		if _, err := c.report(crash); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// checkSurvival finds a server that the last requests of a run have killed, which no later one would show.
func (c *caseRun) checkSurvival(ctx context.Context) error {
	t := c.target
	if t.process.Gone != "" || c.sent == 0 || len(t.recent) == 0 || t.recent[len(t.recent)-1].Case != c.scenario.Name {
		return nil
	}
	t.process.Ends(aMoment)
	sign := t.askTrivial(ctx)
	if showsDeath(sign) && ctx.Err() == nil {
		t.giveUp(sign)
		if crash := t.inquire(ctx, sign, nil, t.recent); ctx.Err() == nil {
			_, err := c.report(crash)
			return err
		}
	}
	return nil
}
