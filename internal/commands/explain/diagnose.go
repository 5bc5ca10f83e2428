package explain

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// diagnose goes from the plainest evidence to the dearest. l is nil without weights.
func diagnose(ctx context.Context, l *lab, f failure) (Cause, error) {
	if cause, found := fromDamage(f); found {
		return cause, nil
	}
	cause := fromChecks(f)
	switch {
	case f.by("no-cross-talk") || !f.by(aboutTokens...):
		return cause, nil
	case l == nil:
		cause.Confirmed, cause.Reason = false, cause.Reason+"; with --weights, a replay would tell if the tokens are the model's"
		return cause, nil
	case l.Description.Precision.Differs(f.Target.Precision) && l.declared.Quantization == "":
		cause.Confirmed = false
		cause.Reason += fmt.Sprintf("; no replay can tell more, as the server has other weights (%s) than these (%s)", f.Target.Precision, l.Description.Precision)
		return cause, nil
	}
	samples := f.exhibits()
	if f.by("deterministic") && len(samples) > 0 {
		// Either of the two that differ may be the wrong one.
		others := twins(f, samples[0])
		samples = append(samples, others[:min(len(others), 2)]...)
	}
	replayed, err := l.replayAll(ctx, samples, hypothesis{})
	if err != nil {
		return cause, err
	}
	strays := slices.DeleteFunc(slices.Clone(replayed), func(r replayedSample) bool { return r.WithinNoise() })
	switch {
	case len(replayed) == 0:
		cause.Confirmed, cause.Reason = cause.Confirmed && f.by("whole-prompt"), cause.Reason+"; the replies cannot be replayed, which token ids or logprobs would allow"
		return cause, nil
	case len(strays) == 0 && (cause.Stage == StopLogic || cause.Stage == Parser):
		// What follows the end of a turn may be either stage's.
		cause.Confirmed = cause.Stage == StopLogic || !slices.ContainsFunc(replayed, l.passesEnd)
		cause.Reason = "every token is the model's own, but " + cause.Reason
		return cause, nil
	case len(strays) == 0:
		return cause, nil
	case f.by("stops-at-eos") && !slices.ContainsFunc(strays, func(r replayedSample) bool { return r.Stray == nil || !l.isEnd(r.Stray.Top[0].ID) }):
		return likely(StopLogic, "the replies are the model's own up to where it ends its turn, and then go on"), nil
	}
	found, err := l.search(ctx, strays)
	if err != nil {
		return cause, err
	}
	if cause = found.cause(); cause.Match == "" {
		cause = unmatched(f, replayed, strays, found)
	}
	cause.Tried = found.tried
	return cause, nil
}

// unmatched is the cause of replies that stray under every hypothesis.
func unmatched(f failure, replayed, strays []replayedSample, found findings) Cause {
	first := strays[0]
	soundTwin := slices.ContainsFunc(replayed, func(r replayedSample) bool {
		return r.WithinNoise() && slices.ContainsFunc(twins(f, f.Sample(first.Number)), func(s *history.Sample) bool { return s.Number == r.Number })
	})
	switch {
	case logprobsAreRight(strays):
		return confirmed(Sampler, "the server's logprobs are the model's, and it chooses other tokens all the same")
	case f.by("whole-prompt"):
		return fromChecks(f)
	case f.by("stops-at-eos", "deterministic") && !slices.ContainsFunc(strays, func(r replayedSample) bool { return !r.InDoubt }):
		cause := fromChecks(f)
		cause.Confirmed = false
		return cause
	case soundTwin && first.Concurrent > 0:
		return likely(ForwardPass, "the same request gets the model's reply alone, and another in a batch")
	case soundTwin, f.by("deterministic", "same-prefill") && first.Concurrent == 0:
		return likely(Cache, "what a request gets depends on the requests before it")
	case first.Reply.Usage != nil && !first.Asked.RendersFreely() && first.Reply.Usage.PromptTokens != first.Replay.PromptTokens:
		return likely(Template, "the server counts %d prompt tokens, and the model's own template %d", first.Reply.Usage.PromptTokens, first.Replay.PromptTokens)
	case found.nearest.name != "":
		return likely(found.nearest.stage, "the replies come nearest %s", found.nearest.name)
	case first.Reply.Speculated && !slices.ContainsFunc(strays, func(r replayedSample) bool { return r.WrongLogprobs() || !onlyRunnersUp(r) }):
		return likely(Sampler, "each wrong token is one of the model's next choices, as when drafts are accepted too readily")
	}
	return likely(ForwardPass, "the tokens are not the model's for this prompt")
}

func logprobsAreRight(strays []replayedSample) bool {
	return !slices.ContainsFunc(strays, func(r replayedSample) bool { return r.Variation == 0 || r.WrongLogprobs() })
}

func onlyRunnersUp(r replayedSample) bool {
	const places = 4
	return !slices.ContainsFunc(r.Replay.Positions, func(p history.Position) bool {
		return !slices.ContainsFunc(p.Top[:min(len(p.Top), places)], func(t history.Scored) bool { return t.ID == p.Emitted.ID })
	})
}

// replayedSample is a copy of a sample with a replay of our own.
type replayedSample struct {
	*history.Sample
	oracles.Fit
}
