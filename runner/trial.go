package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

var errInterrupted = errors.New("interrupted")

// trial is one case being run on one target.
type trial struct {
	*session
	target   *target
	scenario scenarios.Case
	label    string
	// unstreamed counts the requests left out because the target does not stream.
	unstreamed int
	// leftOut has the reasons for which the case went on without some of its requests.
	leftOut []history.End
	sent    int
	// indexes has, for each exchange that the history holds, the index of its request in its round.
	indexes []int
	// counts become the Counts of the case's end.
	counts map[string]int
}

// run repeats the case's steps while an oracle asks for more. Its error ends the whole run.
func (t *trial) run(ctx context.Context) error {
	restarted := t.refresh(ctx, t.target)
	end, err := t.rounds(ctx)
	if ctx.Err() != nil {
		return errInterrupted
	}
	if err != nil {
		return err
	}
	end.Unstreamed, end.Restarted, end.Counts = t.unstreamed, restarted, t.counts
	for _, why := range t.leftOut {
		end.LeftOut, end.Lacked = append(end.LeftOut, why.Reason), append(end.Lacked, cmp.Or(why.Declared, string(why.Lacks)))
	}
	t.closeCase(t.target, t.scenario.Name, &end)
	if err := t.record(history.Event{End: &end}); err != nil {
		return err
	}
	if verdict := t.verdict(); t.target.server != nil && t.scenario.MayPoison && t.sent > 0 && verdict != oracles.Pass && verdict != oracles.Skipped {
		t.target.restartFor = t.scenario.Name + " did not pass and may have damaged it"
	}
	return nil
}

func (t *trial) verdict() oracles.Verdict {
	return oracles.Overall(t.book.resultsOf(t.target.Name, t.scenario.Name))
}

func (t *trial) rounds(ctx context.Context) (history.End, error) {
	if reason := t.whyNoReference(ctx); reason != "" {
		return history.End{Lacks: history.FeatureReference, Reason: reason}, nil
	}
	if t.target.files != nil && needsInspection(t.scenario) {
		if err := t.record(history.Event{Inspection: t.target.files.of(t.target.Target)}); err != nil {
			return history.End{}, err
		}
	}
	t.scenario = t.scenario.Within(t.target.contextLength())
	if t.scenario.Soak {
		return t.soak(ctx)
	}
	for round := range t.scenario.Rounds {
		if t.target.gone != "" {
			return history.End{Reason: "not run, as the server " + t.target.gone}, nil
		}
		exchanges, end, err := t.plan(ctx, round)
		if err != nil || end.Reason != "" {
			return end, err
		}
		if err := t.playRound(ctx, round, exchanges); err != nil {
			return end, err
		}
		wanted, err := t.satisfyOracles(ctx)
		if err != nil {
			return end, err
		}
		if more, err := t.recordMore(ctx); err != nil || !more && !wanted || !t.isRecorded(ctx, round+1) {
			return end, err
		}
	}
	return history.End{}, nil
}

// playRound sends a round. After a refusal it repeats a probe, to tell a server that refuses this from one that now refuses everything.
func (t *trial) playRound(ctx context.Context, round int, exchanges []planned) error {
	if err := t.sendRound(ctx, round, exchanges); err != nil {
		return err
	}
	refused := slices.ContainsFunc(t.history().Samples, func(s *history.Sample) bool { return s.Round == round && s.Response.Refused() && !s.Invalid })
	i := slices.IndexFunc(t.target.probes, func(p history.Probe) bool { return t.history().Served.Has(p.Request) })
	if !refused || i < 0 || t.target.gone != "" {
		return nil
	}
	probe := t.target.probes[i]
	if probe.Response = recorded(t.target.client.Chat(ctx, probe.Request)); ctx.Err() != nil {
		return ctx.Err()
	}
	return t.record(history.Event{Probe: &probe})
}

// whyNoReference is "" unless the case needs a reference and has none.
func (t *trial) whyNoReference(ctx context.Context) string {
	switch {
	case !t.scenario.NeedsReference || t.Record:
	case t.target.witness == nil:
		return cmp.Or(t.target.ReferenceRefusal, "there is no reference to compare with; pass --weights")
	case t.history().Reference.Peer != nil && !t.history().Reference.Peer.Logprobs:
		return "the reference gives no logprobs, so a difference from it cannot be told from a near tie"
	case !t.isRecorded(ctx, 0):
		return "the baseline has no replies for this case; it has them if made with --save-baseline, on a server that does not fail it"
	}
	return ""
}

// satisfyOracles fetches the evidence that the oracles want, and reports whether they want another round.
func (t *trial) satisfyOracles(ctx context.Context) (bool, error) {
	for {
		_, needs := oracles.Judge(t.history(), t.Required)
		// Requests from before the run was resumed have no indexes.
		if resize := needs.Resize; resize != nil && t.target.gone == "" && t.indexes != nil {
			t.Progress.Status(fmt.Sprintf("%s: looking for where the failure starts, at %d tokens", t.label, resize.Tokens))
			next, err := t.planResized(ctx, resize.Exchange, resize.Tokens)
			if err == nil {
				_, err = t.send(ctx, next)
			}
			if err != nil {
				return false, err
			}
		} else if !needs.FromReference() && len(needs.Rescores) == 0 {
			return needs.Round, nil
		}
		for _, number := range needs.Rescores {
			if err := t.rescore(ctx, number); err != nil {
				return false, err
			}
		}
		for _, number := range needs.Replays {
			t.Progress.Status(fmt.Sprintf("%s: the reference replays reply %d", t.label, number))
			replay, err := t.target.witness.replay(ctx, t.history().Sample(number), t.target.Declared)
			if err == nil {
				err = t.record(history.Event{Replay: replay})
			}
			if err != nil {
				return false, err
			}
		}
		for _, number := range needs.ReferenceReplies {
			t.Progress.Status(fmt.Sprintf("%s: the reference answers request %d", t.label, number))
			response, err := t.referenceReply(ctx, t.history().Sample(number))
			if err == nil {
				err = t.record(history.Event{ReferenceReply: &history.ReferenceReply{Exchange: number, Response: response}})
			}
			if err != nil {
				return false, err
			}
		}
	}
}

func (t *trial) history() *history.Case {
	return t.book.open[caseKey{t.target.Name, t.scenario.Name}]
}

// record stores an event of the case.
func (t *trial) record(event history.Event) error {
	event.Target, event.Case = t.target.Name, t.scenario.Name
	ended, err := t.store(event)
	if err == nil && t.Observe != nil {
		t.Observe(event, ended)
	}
	return err
}
