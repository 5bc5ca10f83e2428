package probe

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/scenarios"
)

// learnLacks tells what the model cannot do, or the user has declared, from what the server has lost.
func (p *prober) learnLacks(ctx context.Context) error {
	due := p.reference.Abilities().Features
	switch streams, known := due[history.FeatureStreaming]; {
	case p.Streaming:
	case streams:
		p.miss(history.FeatureStreaming, "the reference streams")
	case !known:
		p.miss(history.FeatureStreaming, "")
	}
	// These are optional, so only a server that is known to be good can make them due.
	if due[history.FeatureLogprobs] && !p.Logprobs && p.API == "" {
		p.miss(history.FeatureLogprobs, "the reference gives them")
	}
	if due[history.FeatureUsage] && !p.Usage {
		p.miss(history.FeatureUsage, "the reference gives them")
	}
	if slices.ContainsFunc(p.cases, mayHaveSystem) {
		p.NoSystem = p.whyNoSystem(ctx)
	}
	if p.anyCaseSets("tools") && !p.Declared.Lacks(string(history.FeatureTools)) {
		p.NoTools = p.whyNoTools(ctx)
	}
	if !p.Reasons && p.anyCaseSets("reasoning_effort") && p.reference.Abilities().Puppet == nil {
		return p.learnLostReasoning(ctx)
	}
	return nil
}

// miss notes a feature that only a declaration can excuse.
func (p *prober) miss(feature history.Feature, shown string) {
	if p.Declared.Lacks(string(feature)) {
		return
	}
	if p.Missing == nil {
		p.Missing = map[history.Feature]string{}
	}
	p.Missing[feature] = shown
}

// learnLostReasoning takes two questions, since whether to reason on one may be a near tie.
func (p *prober) learnLostReasoning(ctx context.Context) error {
	can := p.reference.Abilities()
	if !can.Live || can.OnlyScores {
		return nil
	}
	for _, prompt := range []string{"Hi", "What is 7+8?"} {
		request := endpoint.Question(prompt, endpoint.RoomToReason, lowEffort)
		theirs, err := p.reference.Answer(ctx, request)
		if err != nil || !p.ChatFormat.Read(theirs).Reasoned() {
			return err
		}
		// The effort is an optional field, which the bundled engine's taking does not make due.
		if ours := p.Ask(ctx, request); p.ChatFormat.Read(ours).Reasoned() || ours.Refused() && can.HasModel {
			return nil
		}
	}
	p.miss(history.FeatureReasoning, "the model reasons on the reference")
	return nil
}

func mayHaveSystem(c scenarios.Case) bool {
	return c.HasTask() || c.Traffic() > 0 || slices.ContainsFunc(c.Round(0, 0, nil), func(request scenarios.Request) bool {
		return slices.Contains(history.PartsOf(request.Body), history.Part{Name: history.PartSystem})
	})
}

// How the templates of Gemma and of Mistral refuse a system message.
var blamesSystemRole = regexp.MustCompile(`(?i)\bsystem\b.{0,40}(not (supported|allowed)|unsupported)|(not support|unsupported).{0,40}\bsystem\b|roles must alternate|only user and assistant roles`)

// whyNoSystem is "" unless the model is known to take no system message. A server that refuses one for no such reason is still sent them.
func (p *prober) whyNoSystem(ctx context.Context) string {
	switch {
	case p.Declared.Lacks(history.PartSystem):
		return "system messages are declared unsupported"
	case p.ChatFormat != nil && p.ChatFormat.System != nil:
		if !*p.ChatFormat.System {
			return "the model's chat template has no place for system messages"
		}
	default:
		if why, known := p.reference.WhyNoSystem(ctx); known {
			return why
		}
		if message := p.OfferSystem(ctx); blamesSystemRole.MatchString(message) {
			return fmt.Sprintf("the model refuses system messages: %.200q", message)
		}
	}
	return ""
}

// asksForFlag matches how vLLM without a tool parser, and llama.cpp without --jinja, refuse tools.
var asksForFlag = regexp.MustCompile(`\b(requires?|needs?) --[a-z]`)

// whyNoTools is "" if requests with tools are worth sending. It notes a lack that is not the model's.
func (p *prober) whyNoTools(ctx context.Context) string {
	const noPlace = "the model cannot call tools: its chat template has no place for them"
	can, known := p.reference.Abilities(), p.ChatFormat != nil && p.ChatFormat.Tools != nil
	// The engine could not judge what a server makes of them with a template of its own. A puppet makes calls without being shown any.
	if known && !*p.ChatFormat.Tools && can.HasModel && can.Puppet == nil {
		return noPlace
	}
	if p.ToolsOff {
		return "the server was started without --tool-call-parser, so it cannot call tools"
	}
	ours := p.OfferTools(ctx, can.HasModel)
	switch p.ToolsOff = asksForFlag.MatchString(ours.Refusal); {
	case p.ToolsOff:
		return fmt.Sprintf("the server was started without the flags for tools: %.200q", ours.Refusal)
	case ours.Refusal == "" && !ours.Dropped:
		return ""
	case known && *p.ChatFormat.Tools:
		p.miss(history.FeatureTools, "the model's chat template has them")
		return ours.String()
	}
	switch theirs, offered := p.reference.OfferTools(ctx); {
	case offered:
		if theirs.Refusal != "" || theirs.Dropped {
			return ours.String() + ", and the reference has none either"
		}
		if theirs.Seen || ours.Refusal != "" {
			p.miss(history.FeatureTools, "the reference takes them")
		}
	case known || p.Template != "" && !strings.Contains(p.Template, "tools"):
		return noPlace
	case p.Template != "" || ours.Refusal != "" && !p.blamesModel(ours.Refusal):
		p.miss(history.FeatureTools, "")
	case ours.Dropped && p.FilesGiven:
		return ours.String() + ", as for a model that cannot call them; the given files do not tell if this one can"
	case ours.Dropped:
		return ours.String() + ", as for a model that cannot call them; --files would tell if this one can"
	}
	return ours.String()
}

// blamesModel reports whether a refusal of tools says, as Ollama's does, that it is this model which has none.
func (p *prober) blamesModel(refusal string) bool {
	subject, _, found := strings.Cut(strings.ToLower(refusal), " does not support tools")
	return found && (strings.HasSuffix(subject, "model") || p.Model != "" && strings.Contains(subject, strings.ToLower(p.Model)))
}
