package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/reference"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
)

// datesOf returns the prompts that a healthy server can have made in an exchange, the likeliest first.
// complete is false if it can have made others. It returns none if the template prints no date.
func (r *referee) datesOf(ctx context.Context, s *history.Sample) (prompts []reference.DatedPrompt, complete bool, err error) {
	if r.calendar == nil {
		return nil, true, nil
	}
	prompts, complete, err = r.calendar.Prompts(ctx, s.Exchange)
	prompts, certain := r.byLikelihood(prompts, s.Reply)
	return prompts, complete || certain, err
}

// byLikelihood sorts prompts, or returns only the one that the server's ids spell.
func (r *referee) byLikelihood(prompts []reference.DatedPrompt, reply wire.Reply) (_ []reference.DatedPrompt, certain bool) {
	// Ids show the date even if the tokenizer is wrong or the BOS doubled, which is then judged against that date's prompt.
	if ids := reply.PromptTokenIDs; len(ids) > 0 {
		text, _ := r.Spell(ids)
		if i := slices.IndexFunc(prompts, func(p reference.DatedPrompt) bool { return strings.HasSuffix(text, p.Text) }); i >= 0 {
			return prompts[i : i+1], true
		}
	}
	rank := func(p reference.DatedPrompt) (rank int) {
		if reply.Usage != nil && reply.Usage.PromptTokens != len(p.Tokens) {
			rank += 2
		}
		if !r.fittedLast(p) {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(prompts, func(a, b reference.DatedPrompt) int { return cmp.Compare(rank(a), rank(b)) })
	return prompts, false
}

func (r *referee) fittedLast(p reference.DatedPrompt) bool {
	return r.lastClock != nil && slices.Contains(p.Clocks, *r.lastClock)
}

// recount sets our count of an exchange's prompt to that of the date which the server seems to have.
func (t *trial) recount(ctx context.Context, x *history.Exchange) error {
	r := t.target.referee
	if r == nil || r.calendar == nil {
		return nil
	}
	prompts, _, err := r.calendar.Prompts(ctx, *x)
	if len(prompts) > 0 {
		likeliest, _ := r.byLikelihood(prompts, x.Response.Read())
		x.Dated, x.PromptTokens = len(prompts) > 1, len(likeliest[0].Tokens)
	}
	return err
}

// referenceReply has the reference answer a sample's request, on the date that the server had.
func (t *trial) referenceReply(ctx context.Context, s *history.Sample) (history.Response, error) {
	if trusted, live := t.target.witness.(*livePeer); live && s.Asked.Stream && s.Reply.Error != nil {
		return trusted.resend(ctx, s)
	}
	request, err := t.requestAsRead(ctx, s)
	if err != nil {
		return history.Response{}, err
	}
	return t.target.witness.answer(ctx, request)
}

func (t *trial) requestAsRead(ctx context.Context, s *history.Sample) ([]byte, error) {
	r := t.target.referee
	if r == nil || t.target.witness != witness(r) {
		return s.Request, nil
	}
	prompts, _, err := r.datesOf(ctx, s)
	replay := s.Replay
	if len(prompts) > 1 && replay == nil && !r.fittedLast(prompts[0]) {
		replay, err = r.replay(ctx, s, t.target.Declared)
	}
	switch {
	case err != nil || len(prompts) == 0:
		return s.Request, err
	case replay != nil && replay.Clock != nil:
		return reference.WithClock(s.Request, replay.Clock), nil
	}
	return reference.WithClock(s.Request, &prompts[0].Clocks[0]), nil
}

// datedFit is a reply replayed on one date's prompt.
type datedFit struct {
	oracles.Fit
	replay *history.Replay
}

// closer goes by the logprobs alone where there are any, since a faulty sampler's tokens could suit a wrong date by luck.
func closer(a, b datedFit) int {
	strays := func(f datedFit) int { return map[bool]int{true: 1}[f.Stray != nil] }
	return cmp.Or(cmp.Compare(a.LogprobDistance, b.LogprobDistance), cmp.Compare(strays(a), strays(b)), cmp.Compare(a.Distance, b.Distance))
}

// replayOnItsDate tries the date that fitted the last reply, and the others only if that does not fit this one.
func (r *referee) replayOnItsDate(ctx context.Context, s *history.Sample, v reference.Variation) (*history.Replay, error) {
	prompts, complete, err := r.datesOf(ctx, s)
	if err != nil {
		return nil, err
	}
	if len(prompts) == 0 {
		return r.Replay(ctx, s, v)
	}
	var fits []datedFit
	for _, prompt := range prompts {
		v.Clock = &prompt.Clocks[0]
		replay, err := r.Replay(ctx, s, v)
		if err != nil || replay.Problem != "" {
			return replay, err
		}
		fit := datedFit{r.fit(s, replay), replay}
		// Sampled tokens say next to nothing of the date, and the date that they suit best would flatter the sampler.
		telling := fit.LogprobDistance > 0 || s.Asked.Greedy() && !s.Asked.Steered
		if fits == nil && fit.WithinNoise() && (r.fittedLast(prompt) || !telling) {
			return replay, nil
		}
		fits = append(fits, fit)
	}
	best := slices.MinFunc(fits, closer)
	switch onLogprobs := best.LogprobDistance > 0; {
	case !complete && !best.WithinNoise():
		return &history.Replay{Exchange: s.Number, Problem: "the chat template prints the time of day, and the server's is not known; give both a template without it"}, nil
	case onLogprobs || best.WithinNoise() && !s.Asked.Steered:
		best.replay.Redated = !onLogprobs && complete && r.fittedLast(prompts[0]) && best.replay != fits[0].replay
		r.lastClock = best.replay.Clock
	}
	return best.replay, nil
}

func (r *referee) fit(s *history.Sample, replay *history.Replay) oracles.Fit {
	replayed := *s
	replayed.Replay = replay
	return oracles.MeasureFits(&history.Case{Reference: &r.Description, Samples: []*history.Sample{&replayed}})[0]
}
