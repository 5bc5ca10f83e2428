package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// rules are the options by which a case is planned and judged.
type rules struct {
	Seed            uint64
	MaxPromptTokens int
	Budget          Budget
	Required        []history.Feature
	Record          bool
}

// caseRun is one case being run on one target.
type caseRun struct {
	rules    rules
	recorder *judge.Recorder
	progress Progress
	agenda   *agenda
	target   *target
	scenario scenarios.Case
	label    string
	// unstreamed counts the requests left out because the target does not stream.
	unstreamed int
	// leftOut has the reasons for which the case went on without some of its requests.
	leftOut []history.End
	// stopped says why a request that waited for a reply could not be sent, which cuts the case short.
	stopped history.End
	sent    int
	// restarted says why the server was started again for this case, if it was.
	restarted string
	// indexes has, for each exchange that the history holds, the index of its request in its round.
	indexes []int
	// headers has the steps' own, by the number of the exchange, for sending it again.
	headers map[int][]secret.Header
	// counts become the Counts of the case's end. counted has the keys of all that the run's history holds.
	counts  map[string]int
	counted map[string]bool
	// awaitSweep, which may be nil, has replies replayed along with those of other cases.
	awaitSweep func(oracles.Needs) error
	// later are the cases that follow, and ahead has the rounds that were planned before their turn.
	later []*caseRun
	ahead map[int]plannedRound
	// mostInFlight is 0 unless some request had company only to save time. alone is set for the attempt that rules that out.
	mostInFlight int
	alone        *history.Alone
}

// resume readies a case that the history may have some of, and reports whether it is left to run.
func (c *caseRun) resume(ctx context.Context) (bool, error) {
	past := c.history()
	switch {
	case past != nil && c.scenario.Soak:
		c.alone = c.state().Alone
		if c.sent = past.Forgotten + len(past.Samples); len(past.Samples) == 0 {
			return true, nil
		}
		if _, err := c.satisfyOracles(ctx); err != nil {
			return false, err
		}
		return true, c.record(history.Event{RoundEnd: true})
	case past != nil && len(past.Samples) == 0:
		c.alone = c.state().Alone
		return true, nil
	case past != nil || c.verdict() == oracles.Error:
		return true, c.record(history.Event{Anew: true})
	}
	return false, nil
}

// run repeats the case's steps while an oracle asks for more. Its error ends the whole run.
func (c *caseRun) run(ctx context.Context) error {
	c.headers = map[int][]secret.Header{}
	c.restarted = cmp.Or(c.target.revive(ctx), c.restarted)
	end, err := c.rounds(ctx)
	c.target.forgetAhead(c)
	if errors.Is(err, errInnocent) && ctx.Err() == nil {
		return c.runAnew(ctx)
	}
	if ctx.Err() != nil {
		return runerr.ErrInterrupted
	}
	if err != nil {
		return err
	}
	if end.Reason == "" {
		end = c.stopped
	}
	if which := c.scenario.TrafficLeftOut(); which != "" {
		c.leftOut = append(c.leftOut, history.End{Lacks: history.FeatureRequest, Reason: which})
	}
	end.Unstreamed, end.Restarted, end.Counts = c.unstreamed, c.restarted, c.counts
	for _, why := range c.leftOut {
		end.LeftOut, end.Lacked = append(end.LeftOut, why.Reason), append(end.Lacked, cmp.Or(why.Declared, string(why.Lacks)))
	}
	if c.mustTryAlone(end) {
		return c.runAlone(ctx, end)
	}
	c.target.process.EndCase(c.scenario.Name, &end)
	if err := c.record(history.Event{End: &end}); err != nil {
		return err
	}
	if verdict := c.verdict(); c.scenario.MayPoison && c.sent > 0 && verdict != oracles.Pass && verdict != oracles.Skipped {
		c.target.forgetAhead(nil)
		c.target.process.RestartLater(c.scenario.Name + " did not pass and may have damaged it")
	}
	return nil
}

// runAnew runs the case on a new server, after an earlier case has killed the old one. A soak goes on from where it is.
func (c *caseRun) runAnew(ctx context.Context) error {
	c.target.process.Crashed("a request of another case killed it")
	if !c.scenario.Soak {
		c.startOver()
		if err := c.record(history.Event{Anew: true}); err != nil {
			return err
		}
	}
	return c.run(ctx)
}

func (c *caseRun) verdict() oracles.Verdict {
	return oracles.Overall(c.recorder.ResultsOf(c.target.Name, c.scenario.Name))
}

func (c *caseRun) rounds(ctx context.Context) (history.End, error) {
	if end := c.whyNotForModel(); end.Reason != "" {
		return end, nil
	}
	if reason := c.whyNoReference(ctx); reason != "" {
		return history.End{Lacks: history.FeatureReference, Reason: reason}, nil
	}
	if c.target.files != nil && needsInspection(c.scenario) {
		c.progress.Status(c.label + ": looking at which files the server loaded")
		inspection := c.target.files.Of(ctx, c.target.Target)
		if err := ctx.Err(); err != nil {
			return history.End{}, err
		}
		if err := c.record(history.Event{Inspection: inspection}); err != nil {
			return history.End{}, err
		}
	}
	c.scenario = c.scenario.Within(c.target.Window())
	if c.scenario.Soak {
		return c.soak(ctx)
	}
	waited := 0 // rounds whose replies the reference is yet to see
	for round := c.nextRecorded(ctx, 0); round < c.scenario.Rounds; round = c.nextRecorded(ctx, round+1) {
		if c.target.process.Gone != "" {
			return history.End{Reason: "not run, as the server " + c.target.process.Gone}, nil
		}
		exchanges, end, err := c.planInTurn(ctx, round)
		if err == nil && end.Reason != "" && waited > 0 {
			_, err = c.satisfyOracles(ctx)
		}
		if err != nil || end.Reason != "" {
			return end, err
		}
		if err := c.playRound(ctx, round, exchanges); err != nil {
			return end, err
		}
		if c.gathersMore(round, waited) {
			waited++
			continue
		}
		waited = 0
		wanted, err := c.satisfyOracles(ctx)
		if err != nil {
			return end, err
		}
		if more, err := c.recordMore(ctx); err != nil || !more && !wanted {
			return end, err
		}
	}
	return history.End{}, nil
}

// playRound sends a round. After a refusal it repeats a probe, to tell a server that refuses this from one that now refuses everything.
func (c *caseRun) playRound(ctx context.Context, round int, exchanges []planned) error {
	if err := c.sendRound(ctx, round, exchanges); err != nil {
		return err
	}
	refused := slices.ContainsFunc(c.history().Samples, func(s *history.Sample) bool { return s.Round == round && s.Response.Refused() && !s.Invalid })
	i := slices.IndexFunc(c.target.Probes, func(p history.Probe) bool { return c.history().Served.Has(p.Request) })
	if !refused || i < 0 || c.target.process.Gone != "" {
		return nil
	}
	c.target.line.quiet()
	probe := c.target.Probes[i]
	if probe.Response = c.target.Chat(ctx, probe.Request); ctx.Err() != nil {
		return ctx.Err()
	}
	return c.record(history.Event{Probe: &probe})
}

// whyNoReference is "" unless the case needs a reference and has none.
func (c *caseRun) whyNoReference(ctx context.Context) string {
	switch {
	case !c.scenario.NeedsReference || c.rules.Record:
	case c.target.reference.Describe() == nil:
		return cmp.Or(c.target.ReferenceRefusal, "there is no reference to compare with; pass "+c.target.ReferenceFlag())
	case c.history().Reference.Server != nil && !c.history().Reference.Server.Logprobs:
		return "the reference gives no logprobs, so a difference from it cannot be told from a near tie"
	case c.nextRecorded(ctx, 0) == c.scenario.Rounds:
		return "the baseline has no replies for this case; it has them if made with --save-baseline, on a server that does not fail it"
	}
	return ""
}

// satisfyOracles fetches the evidence that the oracles want, and reports whether they want another round.
func (c *caseRun) satisfyOracles(ctx context.Context) (bool, error) {
	for {
		_, needs := oracles.Judge(c.history(), c.rules.Required)
		// Requests from before the run was resumed have no indexes.
		if resize := needs.Resize; resize != nil && c.target.process.Gone == "" && c.indexes != nil {
			c.progress.Status(fmt.Sprintf("%s: looking for where the failure starts, at %d tokens", c.label, resize.Tokens))
			next, err := c.planResized(ctx, resize.Exchange, resize.Tokens)
			if err == nil {
				_, err = c.send(ctx, next)
			}
			if err != nil {
				return false, err
			}
		} else if !needs.FromReference() && len(needs.Rescores)+len(needs.Traces)+len(needs.Shifts) == 0 {
			return needs.Round, nil
		}
		for _, number := range needs.Rescores {
			if err := c.rescore(ctx, number); err != nil {
				return false, err
			}
		}
		for _, number := range needs.Traces {
			if err := c.trace(ctx, number); err != nil {
				return false, err
			}
		}
		c.target.giveWayToReference()
		if err := c.replay(ctx, needs); err != nil {
			return false, err
		}
		if err := c.shift(ctx, needs.Shifts); err != nil {
			return false, err
		}
		if err := c.guess(ctx, needs.Guesses); err != nil {
			return false, err
		}
		for _, number := range needs.ReferenceReplies {
			c.progress.Status(fmt.Sprintf("%s: the reference answers request %d", c.label, number))
			response, err := c.target.reference.AnswerSample(ctx, c.history().Sample(number), c.target.Declared)
			if err == nil {
				err = c.record(history.Event{ReferenceReply: &history.ReferenceReply{Exchange: number, Response: response}})
			}
			if err != nil {
				return false, err
			}
		}
	}
}

func (c *caseRun) state() judge.State { return c.recorder.State(c.target.Name, c.scenario.Name) }

func (c *caseRun) history() *history.Case { return c.state().History }

// record stores an event of the case.
func (c *caseRun) record(event history.Event) error {
	event.Target, event.Case = c.target.Name, c.scenario.Name
	return c.recorder.Record(event)
}
