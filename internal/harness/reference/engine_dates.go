package reference

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
)

// datesOf returns the prompts that a healthy server can have made in an exchange, the likeliest first.
// complete is false if it can have made others. It returns none if the template prints no date.
func (r *engine) datesOf(ctx context.Context, s *history.Sample) (prompts []engineapi.DatedPrompt, complete bool, err error) {
	if r.calendar == nil {
		return nil, true, nil
	}
	prompts, complete, err = r.calendar.Prompts(ctx, s.Exchange)
	prompts, certain := r.byLikelihood(prompts, s.Reply)
	return prompts, complete || certain, err
}

// byLikelihood sorts prompts, or returns only the one that the server's ids spell.
func (r *engine) byLikelihood(prompts []engineapi.DatedPrompt, reply wire.Reply) (_ []engineapi.DatedPrompt, certain bool) {
	// Ids show the date even if the tokenizer is wrong or the BOS doubled, which is then judged against that date's prompt.
	if ids := reply.PromptTokenIDs; len(ids) > 0 {
		text, _ := r.api.Spell(ids)
		if i := slices.IndexFunc(prompts, func(p engineapi.DatedPrompt) bool { return strings.HasSuffix(text, p.Text) }); i >= 0 {
			return prompts[i : i+1], true
		}
	}
	rank := func(p engineapi.DatedPrompt) (rank int) {
		if reply.Usage != nil && reply.Usage.PromptTokens != len(p.Tokens) {
			rank += 2
		}
		if !r.fittedLast(p) {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(prompts, func(a, b engineapi.DatedPrompt) int { return cmp.Compare(rank(a), rank(b)) })
	return prompts, false
}

func (r *engine) fittedLast(p engineapi.DatedPrompt) bool {
	return r.lastClock != nil && slices.Contains(p.Clocks, *r.lastClock)
}

func (r *engine) Recount(ctx context.Context, x *history.Exchange) error {
	if r.calendar == nil || x.Route != nil {
		return nil
	}
	prompts, _, err := r.calendar.Prompts(ctx, *x)
	if len(prompts) > 0 {
		likeliest, _ := r.byLikelihood(prompts, x.Response.Read())
		x.Dated, x.PromptTokens = len(prompts) > 1, len(likeliest[0].Tokens)
	}
	return err
}

func (r *engine) AnswerSample(ctx context.Context, s *history.Sample, declared history.Declared) (history.Response, error) {
	request, err := r.requestAsRead(ctx, s, declared)
	if err != nil {
		return history.Response{}, err
	}
	return r.Answer(ctx, request)
}

func (r *engine) requestAsRead(ctx context.Context, s *history.Sample, declared history.Declared) ([]byte, error) {
	prompts, _, err := r.datesOf(ctx, s)
	replay := s.Replay
	if len(prompts) > 1 && replay == nil && !r.fittedLast(prompts[0]) {
		replay, err = r.Replay(ctx, s, declared)
	}
	switch {
	case err != nil || len(prompts) == 0:
		return s.Request, err
	case replay != nil && replay.Clock != nil:
		return engineapi.WithClock(s.Request, replay.Clock), nil
	}
	return engineapi.WithClock(s.Request, &prompts[0].Clocks[0]), nil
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
func (r *engine) replayOnItsDate(ctx context.Context, s *history.Sample, v engineapi.Variation) (*history.Replay, error) {
	prompts, complete, err := r.datesOf(ctx, s)
	if err != nil {
		return nil, err
	}
	if len(prompts) == 0 {
		return r.api.Replay(ctx, s, v)
	}
	var fits []datedFit
	for _, prompt := range prompts {
		v.Clock = &prompt.Clocks[0]
		replay, err := r.api.Replay(ctx, s, v)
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

func (r *engine) fit(s *history.Sample, replay *history.Replay) oracles.Fit {
	replayed := *s
	replayed.Replay = replay
	return oracles.MeasureFits(&history.Case{Reference: &r.api.Description, Samples: []*history.Sample{&replayed}})[0]
}
