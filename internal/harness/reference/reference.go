// Package reference is what a target is compared with: the bundled engine, a server that is trusted, or a baseline.
package reference

import (
	"cmp"
	"context"
	"errors"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
)

// Reference supplies the evidence that oracles ask for. Each kind embeds none for what it cannot do.
type Reference interface {
	// Describe returns what the history records of the reference, or nil for None.
	Describe() *history.Reference
	Abilities() Abilities

	// Covers reports whether Answer has a reply to a request.
	Covers(request []byte) bool
	// Answer returns the reference's own reply to a request.
	Answer(ctx context.Context, request []byte) (history.Response, error)
	// AnswerSample answers a request that a target was sent, on the date that the target had.
	AnswerSample(ctx context.Context, s *history.Sample, declared history.Declared) (history.Response, error)
	// Replay weighs the tokens of a target's reply.
	Replay(ctx context.Context, s *history.Sample, declared history.Declared) (*history.Replay, error)

	// Tokenize returns no tokens if the reference has no tokenizer.
	Tokenize(ctx context.Context, text string) ([]int32, error)
	// CountPadding counts the tokens of a text that pads a prompt. tokensPerByte is the target's, or 0, and serves for an estimate.
	CountPadding(ctx context.Context, text string, tokensPerByte float64) (count int, exact bool, err error)
	// CountPrompt counts the tokens of a request's prompt, or else those of text, which is that of its messages.
	CountPrompt(ctx context.Context, request []byte, text string, tokensPerByte float64) (count int, exact bool, err error)
	// Recount sets an exchange's count of prompt tokens to that of the date which the target seems to have.
	Recount(ctx context.Context, x *history.Exchange) error

	// WhyNoSystem is "" if the model takes system messages, for a reference that knows other than from a chat format.
	WhyNoSystem(ctx context.Context) (why string, known bool)
	// OfferTools tells what another server makes of a tool.
	OfferTools(ctx context.Context) (_ endpoint.ToolsOffer, offered bool)

	// Trim forgets what is cached, which keeps a soak's memory constant.
	Trim()
}

// Abilities is what a reference can do.
type Abilities struct {
	// Live is set if it answers any request, and not only recorded ones.
	Live bool
	// OnlyScores is set if it has no replies of its own, and each call of ReplayAll has to read all its weights.
	OnlyScores bool
	// HasModel is set if it has loaded the weights at its description's Path, and so has their tokenizer and chat template.
	HasModel bool
	// ChatFormat and ContextLength are that model's.
	ChatFormat    *history.ChatFormat
	ContextLength int
	// Puppet is the engine, if that model is a puppet.
	Puppet *engineapi.Engine
	// Features says which a target should have, and which it need not. Of the others, the reference says nothing.
	Features map[history.Feature]bool
}

// None stands where a run has no reference. It estimates counts, and knows nothing.
var None Reference = none{}

type none struct{}

var errNone = errors.New("there is no reference")

func (none) Describe() *history.Reference                      { return nil }
func (none) Abilities() Abilities                              { return Abilities{} }
func (none) Covers([]byte) bool                                { return false }
func (none) Tokenize(context.Context, string) ([]int32, error) { return nil, nil }
func (none) Recount(context.Context, *history.Exchange) error  { return nil }
func (none) WhyNoSystem(context.Context) (string, bool)        { return "", false }
func (none) Trim()                                             {}

func (none) Answer(context.Context, []byte) (history.Response, error) {
	return history.Response{}, errNone
}

func (none) AnswerSample(context.Context, *history.Sample, history.Declared) (history.Response, error) {
	return history.Response{}, errNone
}

func (none) Replay(context.Context, *history.Sample, history.Declared) (*history.Replay, error) {
	return nil, errNone
}

func (none) CountPadding(_ context.Context, text string, tokensPerByte float64) (int, bool, error) {
	return estimateTokens(text, tokensPerByte), false, nil
}

func (none) CountPrompt(_ context.Context, _ []byte, text string, tokensPerByte float64) (int, bool, error) {
	return estimateTokens(text, tokensPerByte), false, nil
}

func (none) OfferTools(context.Context) (endpoint.ToolsOffer, bool) {
	return endpoint.ToolsOffer{}, false
}

// estimateTokens stands in for a tokenizer.
func estimateTokens(text string, perByte float64) int {
	const usual = 0.25
	return int(cmp.Or(perByte, usual) * float64(len(text)))
}
