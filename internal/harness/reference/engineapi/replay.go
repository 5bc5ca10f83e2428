package engineapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// topTokens is how many of the reference's best tokens the noise is measured over.
const topTokens = 16

// Variation is how a replay departs from the model and the request. The zero value is none.
type Variation struct {
	// Prompt takes the place of the request's own.
	Prompt []int32 `json:"-"`
	// Clock is what the template sees. If it is nil, that of the sample's earlier replay is used.
	Clock     *history.Clock `json:"-"`
	RopeBase  float64        `json:"rope_base,omitempty"`
	RopeScale float64        `json:"rope_scale,omitempty"`
	Window    int            `json:"window,omitempty"`
	// These multiply the embedding, the attention scores, and what each block adds to the residual stream.
	EmbeddingScale float64 `json:"embedding_scale,omitempty"`
	AttentionScale float64 `json:"attention_scale,omitempty"`
	ResidualScale  float64 `json:"residual_scale,omitempty"`
	NormEpsilon    float64 `json:"norm_epsilon,omitempty"`
	// KV is the type of the cache in both passes, and ControlKV in the control's alone.
	KV        string `json:"kv,omitempty"`
	ControlKV string `json:"control_kv,omitempty"`
	// Weights is the precision to which both passes round the weights, and ControlWeights the control alone.
	Weights        string `json:"weights,omitempty"`
	ControlWeights string `json:"control_weights,omitempty"`
	// NoControl halves the work. The control's logprobs are then those of the exact pass.
	NoControl bool `json:"-"`
}

// Replay scores the target's own tokens, exactly and with the control's rounding, in one prefill
// each, so that an early flip does not spoil the positions after it.
func (e *Engine) Replay(ctx context.Context, s *history.Sample, v Variation) (*history.Replay, error) {
	replay, err := e.replay(ctx, s, v)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return &history.Replay{Exchange: s.Number, Problem: refusal.Message}, nil
	}
	return replay, err
}

func (e *Engine) replay(ctx context.Context, s *history.Sample, v Variation) (*history.Replay, error) {
	if v.Clock == nil && s.Replay != nil {
		v.Clock = s.Replay.Clock
	}
	prompt, found, err := e.tokensOf(ctx, s, v.Clock)
	if err != nil {
		return nil, err
	}
	request := scoreRequest{Prompt: prompt.Tokens, Top: topTokens, Control: e.Description.Control, Variation: v, Temperature: s.Asked.Temperature}
	if v.Prompt != nil {
		request.Prompt = v.Prompt
	}
	if v.NoControl {
		request.Control, request.ControlKV, request.ControlWeights = "", "", ""
	}
	var claims [][]claim
	for _, token := range found.tokens {
		claims = append(claims, e.claimsIn(token.entry, found.trustIDs))
		request.add(token.id, claims[len(claims)-1])
	}
	unseenEnd := e.endedUnseen(s, found)
	if unseenEnd {
		// The server does not say which of the stop tokens it met, so all of them are scored.
		var stops []claim
		for _, stop := range e.Description.StopTokens {
			stops = append(stops, claim{id: stop.ID})
		}
		request.add(stops[0].id, stops)
	}
	if len(request.Tokens) == 0 {
		return nil, &Refusal{"the reply shows no token"}
	}
	var scores scoreReply
	if err := e.score(ctx, request, &scores); err != nil {
		return nil, err
	}
	if len(scores.Positions) != len(request.Tokens) {
		return nil, errors.New("the reference scored the wrong number of positions")
	}

	usage := s.Reply.Usage
	replay := &history.Replay{
		Exchange: s.Number, Source: found.source, PromptTokens: len(prompt.Tokens), Clock: v.Clock,
		Complete: found.source == history.FromIDs ||
			found.source == history.FromLogprobs && usage != nil && usage.CompletionTokens == len(request.Tokens),
		Garbled: found.source != history.FromText && e.garbled(s, found.tokens),
	}
	for i, scored := range scores.Positions {
		position := history.Position{Emitted: e.scored(scored.Token), Tail: scored.Tail, LogTotal: scored.LogTotal}
		for _, top := range scored.Top {
			position.Top = append(position.Top, e.scored(top))
		}
		for j, watched := range scored.Watch {
			switch {
			case i < len(claims):
				position.Claims = append(position.Claims, history.Claim{Scored: e.scored(watched), Claimed: claims[i][j].logprob})
			case watched.Logprob > position.Emitted.Logprob:
				position.Emitted, position.Tail = e.scored(watched), max(position.Tail, watched.Logprob)
			}
		}
		if position.Emitted.ID == position.Top[0].ID {
			position.Tail = 0
		} else {
			position.BestRepeats = slices.Contains(request.Prompt, position.Top[0].ID) || slices.Contains(request.Tokens[:i], position.Top[0].ID)
		}
		position.Guessed = i < len(found.tokens) && found.tokens[i].guessed
		replay.Positions = append(replay.Positions, position)
	}
	return replay, nil
}

// tokensOf returns a sample's prompt, and the tokens that the target wrote after it.
func (e *Engine) tokensOf(ctx context.Context, s *history.Sample, clock *history.Clock) (Prompt, recovered, error) {
	prompt, err := e.Render(ctx, WithClock(s.Request, clock))
	if err != nil {
		return prompt, recovered{}, err
	}
	text, spelled := e.writtenText(prompt.Text, s.Reply)
	found, err := recovery{
		vocabulary: e.vocabulary, reasoning: e.reasoning, reply: s.Reply, text: text,
		tokenize: func(text string) ([]int32, error) { return e.Tokenize(ctx, text) },
	}.recover()
	if err == nil && found.source == history.FromText && !spelled {
		err = &Refusal{"the text alone does not show how the model wrote its reasoning or its tool calls"}
	}
	return prompt, found, err
}

// endedUnseen reports whether the reply ended on a stop token that is not among its tokens.
// Its end is then a token like any other: stopping too early is as wrong as any wrong word.
func (e *Engine) endedUnseen(s *history.Sample, found recovered) bool {
	stops := e.Description.StopTokens
	if s.Reply.FinishReason != "stop" || s.Asked.HitCap(s.Reply) || s.Asked.StopStrings || len(stops) == 0 {
		return false
	}
	// With no usage, a server that always says "stop" may have met the cap all the same.
	const miscount = 2
	if s.Reply.Usage == nil && s.Asked.Cap > 0 && len(found.tokens)+miscount >= s.Asked.Cap {
		return false
	}
	last := len(found.tokens) - 1
	return last < 0 || !slices.ContainsFunc(stops, func(stop history.Token) bool { return stop.ID == found.tokens[last].id })
}

// writtenText puts back the markup that a server takes out, and reports whether it could.
func (e *Engine) writtenText(prompt string, reply wire.Reply) (string, bool) {
	text := reply.Content
	if reply.Reasoning != "" {
		text = e.withReasoning(prompt, reply)
	}
	knowsMarkup := reply.Reasoning == "" || slices.Contains(e.Description.Markers, e.reasoning.Close)
	// The cap can split the last character.
	return strings.TrimRight(text, string(replacementCharacter)), knowsMarkup && len(reply.ToolCalls) == 0
}

// claim is one of the target's top logprobs.
type claim struct {
	id      int32
	logprob float32
}

// claimsIn leaves out logprobs that say nothing of the model: placeholders, and the one certain
// token that is left when a server reports them after a temperature of 0.
func (e *Engine) claimsIn(entry *wire.TokenLogprob, trustIDs bool) []claim {
	const masked = -100
	if entry == nil || len(entry.Top) == 0 || entry.Top[0].Logprob == 0 && (len(entry.Top) == 1 || entry.Top[1].Logprob < masked) {
		return nil
	}
	var claims []claim
	for _, candidate := range entry.Top[:min(len(entry.Top), topTokens)] {
		id, known := e.vocabulary.identify(candidate, trustIDs)
		usable := known && math.Abs(candidate.Logprob) < -masked
		if usable && !slices.ContainsFunc(claims, func(c claim) bool { return c.id == id }) {
			claims = append(claims, claim{id, float32(candidate.Logprob)})
		}
	}
	return claims
}

func (e *Engine) scored(token scoredToken) history.Scored {
	return history.Scored{Token: e.vocabulary.token(token.ID), Logprob: token.Logprob, Control: *cmp.Or(token.Control, &token.Logprob)}
}

type scoreRequest struct {
	Prompt  []int32   `json:"prompt"`
	Tokens  []int32   `json:"tokens"`
	Watch   [][]int32 `json:"watch"`
	Top     int       `json:"top"`
	Control string    `json:"control"`
	Variation
	Temperature float64 `json:"temperature,omitempty"`
}

func (r *scoreRequest) add(token int32, watch []claim) {
	ids := make([]int32, len(watch))
	for i, c := range watch {
		ids[i] = c.id
	}
	r.Tokens, r.Watch = append(r.Tokens, token), append(r.Watch, ids)
}

type scoreReply struct {
	Positions []struct {
		Token    scoredToken   `json:"token"`
		Tail     float32       `json:"tail"`
		LogTotal float32       `json:"log_total"`
		Top      []scoredToken `json:"top"`
		Watch    []scoredToken `json:"watch"`
	} `json:"positions"`
}

type scoredToken struct {
	ID      int32    `json:"id"`
	Logprob float32  `json:"logprob"`
	Control *float32 `json:"control"`
}
