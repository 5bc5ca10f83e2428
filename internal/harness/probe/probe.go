// Package probe finds out, before the first case, what a target and its model can do, and what they should be able to.
package probe

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// prober asks one target its questions.
type prober struct {
	*endpoint.Endpoint
	reference reference.Reference
	cases     []scenarios.Case
}

// Target fills in what is known of a running server. model is the name to send, or "" to find out whether it needs one.
func Target(ctx context.Context, target *endpoint.Endpoint, model string, ref reference.Reference, cases []scenarios.Case) error {
	err := target.Identify(ctx, model)
	if err != nil && goesWithoutChat(target, model, cases) {
		return nil
	}
	if errors.Is(err, client.ErrChooseModel) {
		return runerr.Input(err)
	}
	if err == nil {
		err = (&prober{target, ref, cases}).learnAbilities(ctx)
	}
	target.Unprobed = err != nil
	return err
}

// Some models reason only when asked to.
const lowEffort = `,"reasoning_effort":"low"`

// learnAbilities finds out what the target's model can do, as far as the cases depend on it.
func (p *prober) learnAbilities(ctx context.Context) error {
	// A puppet reasons only if its script does.
	thinks := p.reference.Abilities().Puppet == nil
	if thinks && (slices.ContainsFunc(p.cases, scenarios.Case.HasTask) || slices.ContainsFunc(p.cases, scenarios.Case.ForbidsReasoning)) {
		p.learnReasoning(ctx, "")
	}
	if thinks && !p.Reasons && p.anyCaseSets("reasoning_effort") {
		p.learnReasoning(ctx, lowEffort)
	}
	if p.Reasons && slices.ContainsFunc(p.cases, scenarios.Case.ForbidsReasoning) {
		p.learnToSilence(ctx)
	}
	if !p.reference.Abilities().HasModel && p.Usage && slices.ContainsFunc(p.cases, scenarios.Case.Padded) {
		p.measureTokens(ctx)
	}
	if p.Usage && slices.ContainsFunc(p.cases, scenarios.Case.Flushes) {
		p.learnToBypass(ctx)
	}
	return p.learnLacks(ctx)
}

func (p *prober) anyCaseSets(key string) bool {
	return slices.ContainsFunc(p.cases, func(c scenarios.Case) bool { return c.Sets(key) })
}

// learnReasoning finds out whether the model thinks before it answers.
func (p *prober) learnReasoning(ctx context.Context, more string) {
	reply := p.ChatFormat.Read(p.Ask(ctx, endpoint.Question("Hi", endpoint.RoomToReason, more)))
	p.Reasons, p.ReasoningField = reply.Reasoned(), reply.Reasoning != ""
}

// learnToSilence tries the ways in which servers let a request turn reasoning off.
func (p *prober) learnToSilence(ctx context.Context) {
	const markupTokens = 8
	for _, field := range [][2]string{
		{"chat_template_kwargs", `{"enable_thinking":false}`}, {"chat_template_kwargs", `{"thinking":false}`}, {"reasoning_effort", `"none"`},
	} {
		reply := p.ChatFormat.Read(p.Ask(ctx, endpoint.Question("Hi", endpoint.RoomToReason, fmt.Sprintf(",%q:%s", field[0], field[1]))))
		// A server may only hide the reasoning, which then still uses up the cap. A token is at least a byte.
		hidden := reply.Usage != nil && reply.Usage.CompletionTokens > len(reply.Content)+markupTokens
		if reply.Content != "" && !reply.Reasoned() && !hidden {
			p.NoReasoning = field
			p.LearnWhoRefusesNoReasoning(ctx)
			return
		}
	}
}

// measureTokens learns from the server's usage how it counts our filler.
func (p *prober) measureTokens(ctx context.Context) {
	filler := scenarios.Filler()
	short := p.CountPrompt(ctx, "Hi")
	// No tokenizer is outside these bounds, but a server that makes its usage up may be.
	if measured := float64(p.CountPrompt(ctx, filler+"Hi")-short) / float64(len(filler)); short > 0 && measured > 0.1 && measured < 1.1 {
		p.TokensPerByte = measured
	}
}

var bypasses = []endpoint.Bypass{
	{Key: "cache_prompt", Value: func() string { return "false" }},
	{Key: "cache_salt", Value: func() string { return strconv.Quote(rand.Text()) }},
}

// learnToBypass looks for a field that turns a warm prompt cold. Servers ignore those that they
// do not know, so only the count of cached tokens can tell.
func (p *prober) learnToBypass(ctx context.Context) {
	request := endpoint.Question(scenarios.Filler(), endpoint.Glance, "")
	p.Ask(ctx, request)
	if warm := p.Ask(ctx, request).Read().Usage; warm == nil || warm.CachedTokens == 0 {
		return
	}
	for _, b := range bypasses {
		if usage := p.Ask(ctx, b.AddTo(request)).Read().Usage; usage != nil && usage.CachedTokens == 0 {
			p.Bypass = &b
			return
		}
	}
}
