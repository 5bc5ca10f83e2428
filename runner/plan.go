package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/scripting"
	"github.com/inferdiff/inferdiff/internal/text/secret"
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
	headers    []secret.Header
	// waiting is set until the replies that the request is made from have come.
	waiting *scenarios.Request
	// outgoing is the request with the server's own turns in it. Until it is sent, the Response has only the API.
	outgoing []byte
	// early is set if the request is queued to go ahead of its turn.
	early *early
}

// plan makes a round's requests, or says why the case cannot go on.
func (c *caseRun) plan(ctx context.Context, round int) ([]planned, history.End, error) {
	var failure error
	requests := c.scenario.Round(c.rules.Seed, round, c.counter(ctx, &failure))
	if c.scenario.Traffic() > 0 {
		requests, failure = c.scenario.TrafficRound(c.rules.Seed, round)
	}
	if failure != nil {
		return nil, history.End{}, failure
	}
	var exchanges []planned
	for index, request := range requests {
		if request.Waits() {
			exchanges = append(exchanges, planned{Exchange: history.Exchange{Round: round, Step: request.Step}, index: index, concurrent: request.Concurrent, waiting: &request})
			continue
		}
		next, lack, err := c.planRequest(ctx, round, index, request)
		if err != nil || lack.Reason != "" {
			return nil, lack, err
		}
		if next != nil {
			exchanges = append(exchanges, *next)
		}
	}
	if !slices.ContainsFunc(exchanges, func(next planned) bool { return next.waiting == nil }) {
		exchanges = nil
	}
	if len(exchanges) == 0 && len(c.leftOut) > 0 {
		return nil, c.leftOut[0], nil
	}
	if len(exchanges) == 0 && c.unstreamed == 0 && c.target.scripter != nil {
		return nil, history.End{Lacks: history.FeatureRequest, Reason: "every max_tokens or stop lies beyond the reply that it was to cut"}, nil
	}
	if len(exchanges) == 0 {
		return nil, history.End{Lacks: history.FeatureStreaming, Reason: "the server does not stream"}, nil
	}
	return exchanges, history.End{}, nil
}

// planRequest returns nil for a request that the case goes on without, and an end if it cannot go on.
func (c *caseRun) planRequest(ctx context.Context, round, index int, request scenarios.Request) (*planned, history.End, error) {
	asked := history.ReadRequest(request.Body)
	exchange, lack, err := c.fit(ctx, round, request, asked)
	switch unscripted, lacks := errors.AsType[*scripting.Lack](err); {
	case errors.Is(err, errNeverCut):
	case lacks:
		c.leaveOut(history.End{Lacks: unscripted.Feature, Reason: unscripted.Reason})
	case err != nil:
		return nil, history.End{}, err
	case asked.Stream && !c.target.Streaming && lack.Reason == "":
		c.unstreamed++
	case lack.Reason == "":
		exchange.Expect, exchange.Headers = request.Expect, request.PublicHeaders()
		return &planned{
			Exchange: exchange, index: index, concurrent: request.Concurrent, flush: request.Flush, hangUp: request.HangUp, fromReply: request.FromReply, headers: request.Headers,
		}, lack, nil
	case c.scenario.Soak || c.scenario.NeedsPuppet() || lack.Declared == history.PartStreamedTools || request.Optional && request.Sentinel && lack.Declared != "":
		c.leaveOut(lack)
	default:
		return nil, lack, nil
	}
	return nil, history.End{}, nil
}

// leaveOut notes that the case goes on without a request.
func (c *caseRun) leaveOut(why history.End) {
	if !slices.ContainsFunc(c.leftOut, func(known history.End) bool { return known.Lacks == why.Lacks && known.Declared == why.Declared }) {
		c.leftOut = append(c.leftOut, why)
	}
}

// fit makes the exchange for a request, or says what the target lacks for it.
func (c *caseRun) fit(ctx context.Context, round int, request scenarios.Request, asked history.Request) (exchange history.Exchange, lack history.End, err error) {
	if request.Route != nil {
		return c.target.rawExchange(round, request), lack, nil
	}
	// What a user asserts must hold whatever a probe has found.
	insists := c.scenario.Asserts() && c.scenario.Source() != scenarios.BuiltIn
	parts := history.PartsOf(c.target.Reword(request))
	if request.FromReply != "" && !request.FromReply.Continues() {
		parts = append(parts, history.Part{Name: map[bool]string{true: "logit_bias", false: "stop"}[request.FromReply == scenarios.BanFirstToken]})
	}
	if asked.Effort != "" && !request.Literal {
		parts = append(parts, history.Part{Name: string(history.FeatureReasoning)})
	}
	// A case goes on without its streams.
	parts = slices.DeleteFunc(parts, func(p history.Part) bool { return p.Name == string(history.FeatureStreaming) })
	unserved := c.whyNotThroughAPI(request, asked)
	switch declared := c.target.Declared.Excludes(parts); {
	case declared != "":
		return exchange, history.End{Lacks: history.FeatureOf(declared), Declared: declared, Reason: declared + " is declared unsupported"}, nil
	case unserved.Reason != "":
		return exchange, unserved, nil
	case !insists && c.target.NoSystem != "" && slices.Contains(parts, history.Part{Name: history.PartSystem}):
		return exchange, history.End{Lacks: history.FeatureSystem, Reason: c.target.NoSystem}, nil
	// A server that cannot make a call must say so, when the request demands one.
	case !insists && asked.Tools != "" && c.target.NoTools != "" && (c.target.ToolsOff || !asked.ForcesCall() && !c.scenario.ForcesCall()):
		return exchange, history.End{Lacks: history.FeatureTools, Reason: c.target.NoTools}, nil
	case asked.Effort != "" && !request.Literal && !c.target.Reasons:
		return exchange, history.End{Lacks: history.FeatureReasoning, Reason: "the model does not reason"}, nil
	case request.FillsContext && c.target.Window() == 0:
		return exchange, history.End{Lacks: history.FeatureLongPrompts, Reason: "the server does not tell its context length; declare it"}, nil
	}
	exchange, size, err := c.exchange(ctx, round, request, asked)
	if reason := c.tooLong(size, asked, request.Invalid); reason != "" {
		lack = history.End{Lacks: history.FeatureLongPrompts, Reason: reason}
	}
	return exchange, lack, err
}

// planResized makes the request of an earlier exchange again, with its padding at another length.
func (c *caseRun) planResized(ctx context.Context, number, tokens int) (planned, error) {
	var countErr error
	round, index := c.history().Sample(number).Round, c.indexes[number-1-c.history().Forgotten]
	request := c.scenario.Resized(c.rules.Seed, round, index, tokens, c.counter(ctx, &countErr))
	exchange, _, err := c.exchange(ctx, round, request, history.ReadRequest(request.Body))
	exchange.Resizes, exchange.Headers = number, request.PublicHeaders()
	return planned{Exchange: exchange, index: index, headers: request.Headers}, errors.Join(countErr, err)
}

// exchange also returns the size of the prompt, even if that is only a guess.
func (c *caseRun) exchange(ctx context.Context, round int, request scenarios.Request, asked history.Request) (history.Exchange, int, error) {
	// With an answer to wait for, a model that opens by reasoning would get a thousand more tokens, and use them all.
	if c.scenario.Unskilled {
		request.Answer, request.Exact, request.Calls = "", false, nil
	}
	exchange := history.Exchange{
		Round: round, Step: request.Step, Variant: request.Variant, Sentinel: request.Sentinel, Generated: !request.Literal, Optional: request.Optional,
		Invalid: request.Invalid, HangUp: request.HangUp != "", Secrets: request.Secrets, Verbatim: request.Verbatim,
		Answer: request.Answer, Exact: request.Exact, PaddedTo: request.PaddedTo, Request: c.target.Through(request.API).Adapt(request, asked),
		Response: history.Response{API: c.target.Through(request.API).API},
	}
	if request.Calls != nil {
		exchange.Calls = make([]history.Call, len(request.Calls))
		for i, call := range request.Calls {
			exchange.Calls[i] = history.Call(call)
		}
	}
	if c.target.scripter != nil && (c.target.Streaming || !asked.Stream) {
		if err := c.script(ctx, &exchange, request); err != nil {
			return exchange, 0, err
		}
	}
	size, counted, err := c.target.reference.CountPrompt(ctx, exchange.Request, asked.Text(), c.target.TokensPerByte)
	if counted || request.PaddedTo > 0 && c.target.TokensPerByte > 0 {
		exchange.PromptTokens = size
	}
	return exchange, size, err
}

// counter counts tokens in the form that scenarios take. It keeps its errors in failure.
func (c *caseRun) counter(ctx context.Context, failure *error) func(string) int {
	return func(text string) int {
		count, exact, err := c.target.reference.CountPadding(ctx, text, c.target.TokensPerByte)
		*failure = errors.Join(*failure, err)
		if key := history.ShortDigest([]byte(text)); exact && !c.scenario.Soak && !c.counted[key] {
			c.counts[key], c.counted[key] = count, true
		}
		return count
	}
}

func (c *caseRun) tooLong(size int, asked history.Request, invalid bool) string {
	// The reply needs room too, but a cap may be far above what the reply will take.
	needed := size + min(asked.Cap, size)
	switch declared, model := c.target.Declared.ContextLength, c.target.reference.Abilities().ContextLength; {
	case c.rules.MaxPromptTokens > 0 && size > c.rules.MaxPromptTokens:
		return fmt.Sprintf("a prompt of %d tokens is over --max-prompt-tokens %d", size, c.rules.MaxPromptTokens)
	case invalid:
	case declared > 0 && needed > declared:
		return fmt.Sprintf("a prompt of %d tokens and its reply do not fit the declared context of %d", size, declared)
	case model > 0 && needed > model:
		return fmt.Sprintf("a prompt of %d tokens does not fit the model's context of %d", size, model)
	}
	return ""
}
