package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/reference"
	"github.com/inferdiff/inferdiff/runner/internal/peer"
	"github.com/inferdiff/inferdiff/scenarios"
)

// planned is an exchange that is yet to be sent, and its index among the requests of its round.
type planned struct {
	history.Exchange
	index      int
	concurrent bool
	flush      bool
	hangUp     scenarios.HangUp
	fromReply  scenarios.Derivation
}

// plan makes a round's requests, or says why the case cannot go on.
func (t *trial) plan(ctx context.Context, round int) ([]planned, history.End, error) {
	var failure error
	requests := t.scenario.Round(t.Seed, round, t.counter(ctx, &failure))
	if t.scenario.Traffic() > 0 {
		requests, failure = t.scenario.TrafficRound(t.Seed, round)
	}
	if failure != nil {
		return nil, history.End{}, failure
	}
	var exchanges []planned
	for index, request := range requests {
		asked := history.ReadRequest(request.Body)
		exchange, lack, err := t.fit(ctx, round, request, asked)
		switch {
		case err != nil:
			return nil, history.End{}, err
		case asked.Stream && !t.target.Streaming && lack.Reason == "":
			t.unstreamed++
		case lack.Reason == "":
			exchanges = append(exchanges, planned{exchange, index, request.Concurrent, request.Flush, request.HangUp, request.FromReply})
		case t.scenario.Soak || lack.Declared == history.PartStreamedTools || request.Optional && request.Sentinel && lack.Declared != "":
			t.leaveOut(lack)
		default:
			return nil, lack, nil
		}
	}
	if len(exchanges) == 0 && len(t.leftOut) > 0 {
		return nil, t.leftOut[0], nil
	}
	if len(exchanges) == 0 {
		return nil, history.End{Lacks: history.FeatureStreaming, Reason: "the server does not stream"}, nil
	}
	return exchanges, history.End{}, nil
}

// leaveOut notes that the case goes on without a request.
func (t *trial) leaveOut(why history.End) {
	if !slices.ContainsFunc(t.leftOut, func(known history.End) bool { return known.Lacks == why.Lacks && known.Declared == why.Declared }) {
		t.leftOut = append(t.leftOut, why)
	}
}

// fit makes the exchange for a request, or says what the target lacks for it.
func (t *trial) fit(ctx context.Context, round int, request scenarios.Request, asked history.Request) (exchange history.Exchange, lack history.End, err error) {
	parts := history.PartsOf(t.target.reword(request))
	if request.FromReply != "" {
		parts = append(parts, history.Part{Name: map[bool]string{true: "logit_bias", false: "stop"}[request.FromReply == scenarios.BanFirstToken]})
	}
	if asked.Effort != "" && !request.Literal {
		parts = append(parts, history.Part{Name: string(history.FeatureReasoning)})
	}
	// A case goes on without its streams.
	parts = slices.DeleteFunc(parts, func(p history.Part) bool { return p.Name == string(history.FeatureStreaming) })
	switch declared := t.target.Declared.Excludes(parts); {
	case declared != "":
		return exchange, history.End{Lacks: history.FeatureOf(declared), Declared: declared, Reason: declared + " is declared unsupported"}, nil
	case t.target.NoSystem != "" && slices.Contains(parts, history.Part{Name: history.PartSystem}):
		return exchange, history.End{Lacks: history.FeatureSystem, Reason: t.target.NoSystem}, nil
	// A server that cannot make a call must say so, when the request demands one.
	case asked.Tools != "" && t.target.noTools != "" && !asked.ForcesCall() && !t.scenario.ForcesCall():
		return exchange, history.End{Lacks: history.FeatureTools, Reason: t.target.noTools}, nil
	case asked.Effort != "" && !request.Literal && !t.target.Reasons:
		return exchange, history.End{Lacks: history.FeatureReasoning, Reason: "the model does not reason"}, nil
	case request.FillsContext && t.target.contextLength() == 0:
		return exchange, history.End{Lacks: history.FeatureLongPrompts, Reason: "the server does not tell its context length; declare it"}, nil
	}
	exchange, size, err := t.exchange(ctx, round, request, asked)
	if reason := t.tooLong(size, asked, request.Invalid); reason != "" {
		lack = history.End{Lacks: history.FeatureLongPrompts, Reason: reason}
	}
	return exchange, lack, err
}

// planResized makes the request of an earlier exchange again, with its padding at another length.
func (t *trial) planResized(ctx context.Context, number, tokens int) (planned, error) {
	var countErr error
	round, index := t.history().Sample(number).Round, t.indexes[number-1-t.history().Forgotten]
	request := t.scenario.Resized(t.Seed, round, index, tokens, t.counter(ctx, &countErr))
	exchange, _, err := t.exchange(ctx, round, request, history.ReadRequest(request.Body))
	exchange.Resizes = number
	return planned{Exchange: exchange, index: index}, errors.Join(countErr, err)
}

// exchange also returns the size of the prompt, even if that is only a guess.
func (t *trial) exchange(ctx context.Context, round int, request scenarios.Request, asked history.Request) (history.Exchange, int, error) {
	exchange := history.Exchange{
		Round: round, Step: request.Step, Variant: request.Variant, Sentinel: request.Sentinel, Generated: !request.Literal, Optional: request.Optional,
		Invalid: request.Invalid, HangUp: request.HangUp != "", Secrets: request.Secrets,
		Answer: request.Answer, Exact: request.Exact, PaddedTo: request.PaddedTo, Request: t.target.adapt(request, asked),
	}
	if request.Calls != nil {
		exchange.Calls = make([]history.Call, len(request.Calls))
		for i, call := range request.Calls {
			exchange.Calls[i] = history.Call(call)
		}
	}
	size, counted, err := t.promptSize(ctx, exchange.Request, asked)
	if counted || request.PaddedTo > 0 && t.target.TokensPerByte > 0 {
		exchange.PromptTokens = size
	}
	return exchange, size, err
}

// counter returns countTokens in the form that scenarios take. It keeps its errors in failure.
func (t *trial) counter(ctx context.Context, failure *error) func(string) int {
	return func(text string) int {
		key := peer.Key([]byte(text))
		// A baseline has replies only to the very prompts that it sent.
		if baseline, recorded := t.target.witness.(*Baseline); recorded {
			return cmp.Or(baseline.recorded.Counts[key], estimateTokens(text, cmp.Or(baseline.recorded.TokensPerByte, t.target.TokensPerByte)))
		}
		count, err := t.countTokens(ctx, text)
		*failure = errors.Join(*failure, err)
		if t.target.referee != nil && !t.scenario.Soak && !t.counted[key] {
			t.counts[key], t.counted[key] = count, true
		}
		return count
	}
}

func (t *trial) countTokens(ctx context.Context, text string) (int, error) {
	if t.target.referee == nil {
		return estimateTokens(text, t.target.TokensPerByte), nil
	}
	return t.target.referee.count(ctx, text)
}

// promptSize also reports whether the size is the reference's count, and not an estimate.
func (t *trial) promptSize(ctx context.Context, body []byte, asked history.Request) (int, bool, error) {
	if t.target.referee != nil {
		prompt, err := t.target.referee.Render(ctx, body)
		if _, refused := errors.AsType[*reference.Refusal](err); !refused {
			return len(prompt.Tokens), true, err
		}
	}
	size, err := t.countTokens(ctx, asked.Text())
	return size, false, err
}

func (t *trial) tooLong(size int, asked history.Request, invalid bool) string {
	// The reply needs room too, but a cap may be far above what the reply will take.
	needed := size + min(asked.Cap, size)
	switch declared, referee := t.target.Declared.ContextLength, t.target.referee; {
	case t.MaxPromptTokens > 0 && size > t.MaxPromptTokens:
		return fmt.Sprintf("a prompt of %d tokens is over --max-prompt-tokens %d", size, t.MaxPromptTokens)
	case invalid:
	case declared > 0 && needed > declared:
		return fmt.Sprintf("a prompt of %d tokens and its reply do not fit the declared context of %d", size, declared)
	case referee != nil && needed > referee.Description.ContextLength:
		return fmt.Sprintf("a prompt of %d tokens does not fit the model's context of %d", size, referee.Description.ContextLength)
	}
	return ""
}
