package explain

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/modelfiles"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// servedTensors compares the file that the target named with the reference's, once, as that may read all of both.
func (l *lab) servedTensors(ctx context.Context, f *failure) history.Relation {
	if l.tensors == nil {
		l.status("comparing the server's file with the reference's")
		reference := l.Description
		if f.Reference != nil && f.Reference.Server == nil {
			reference.Files = f.Reference.Files
		}
		l.tensors = new(modelfiles.Tensors(ctx, f.Target, f.started(), reference))
	}
	return *l.tensors
}

// eliminate goes on from a search in which no hypothesis matched, by the file that the server loaded.
func (s *search) eliminate(ctx context.Context, found oracles.Diagnosis) (oracles.Diagnosis, error) {
	if found.Leaves(oracles.Template, oracles.Tokenizer) && s.noAddedToken && s.failure.offByOne {
		return diagnosis(oracles.Template, "every prompt is off by one token, and no BOS or EOS accounts for the replies"), nil
	}
	if s.match != "" || found.Confirmed || !s.open.Allows(oracles.Weights) || s.open.Allows(oracles.Parser) {
		return found, nil
	}
	switch relation := s.servedTensors(ctx, s.failure); {
	case relation == history.OtherFiles && found.Allows(oracles.Weights):
		return diagnosis(oracles.Weights, "%s, and the server has loaded other tensors than the reference", found.Reason), nil
	case relation != history.SameFiles:
		return found, nil
	case found.Settled() && found.Allows(oracles.Weights):
		found = s.open
	}
	left := slices.DeleteFunc(slices.Clone(found.Stages), func(stage oracles.Stage) bool { return stage == oracles.Weights })
	found = found.Refine(oracles.Diagnosis{Stages: left}.Because("%s, though the server has loaded the reference's tensors", found.Reason))
	if !found.Leaves(oracles.ForwardPass, oracles.Cache) || !s.byLogprobs {
		return found, nil
	}
	// Another template may well have as many tokens.
	if shown := s.failure.Target.TemplateDigest; shown == "" || shown != s.failure.referenceTemplate() {
		found.Stages = append(found.Stages, oracles.Template)
		return found, nil
	}
	if beyond, err := s.beyondCache(ctx); !beyond {
		return found, err
	}
	return diagnosis(oracles.ForwardPass, "%s; they are off from the start of a short prompt with nothing cached, by far more than a 4-bit cache takes them", found.Reason), nil
}

// clearWeights takes the weights out of a diagnosis of logits that are not numbers, if the same tensors give the engine numbers.
func (l *lab) clearWeights(ctx context.Context, f *failure) {
	if !oracles.NotNumbers(f.Diagnosis) || !f.Leaves(oracles.Weights) || l.servedTensors(ctx, f) != history.SameFiles {
		return
	}
	replayed, _ := l.replayAll(ctx, f.wrong(), hypothesis{}) // Tensors that break the engine too stay under suspicion.
	if slices.ContainsFunc(positionsOf(replayed), func(p history.Position) bool { return p.Top[0].Logprob > p.Top[len(p.Top)-1].Logprob }) {
		f.Diagnosis = oracles.Diagnosis{Stages: []oracles.Stage{oracles.ForwardPass, oracles.Cache}}.
			Because("the logits are flat or not numbers, though the server has loaded tensors that are sound on the reference")
	}
}

// beyondCache reports whether a reply that no earlier request bears on starts further off than any cache would round it.
func (s *search) beyondCache(ctx context.Context) (bool, error) {
	const shortPrompt, opening, mostRounding = 256, 16, 1.0 / 3
	// Recurrent state can be left from another request, or from a rejected draft, with nothing cached.
	if agree, repeated := oracles.RepeatsAgree(s.failure.whole); repeated && !agree || s.Description.Recurrent {
		return false, nil
	}
	i := slices.IndexFunc(s.failure.whole.Samples, func(one *history.Sample) bool {
		usage := one.Reply.Usage
		return usage != nil && usage.CachedTokens == 0 && usage.PromptTokens < shortPrompt && !one.HadCompany() && !one.Asked.RendersFreely() && len(one.Reply.Logprobs) > 0
	})
	if i < 0 {
		return false, nil
	}
	cold := s.failure.whole.Samples[i : i+1]
	exact, err := s.replayAll(ctx, cold, hypothesis{})
	if len(exact) == 0 || !exact[0].WrongLogprobs() {
		return false, err
	}
	rounded, err := s.replayAll(ctx, cold, hypothesis{variation: engineapi.Variation{KV: "q4_0", NoControl: true}})
	if len(rounded) == 0 {
		return false, err
	}
	start := s.measure([]replayedSample{{Sample: withReplay(exact[0].Sample, firstOf(exact[0].Replay, opening))}})
	return start[0].WrongLogprobs() && sizeOf(positionsOf(exact), positionsOf(rounded)) < mostRounding, nil
}

func firstOf(replay *history.Replay, positions int) *history.Replay {
	start := *replay
	start.Positions, start.Partial = start.Positions[:min(len(start.Positions), positions)], true
	return &start
}

// withProbes returns the target's replies and its probes, whose prompts the engine counts. A case that ends at its
// first failure may have only a few prompts, all of one shape. replayed is that case with the engine as its reference.
func (l *lab) withProbes(ctx context.Context, f *failure, replayed *history.Case) (*history.Case, error) {
	whole := *f.whole
	// Another server's counts do not mix with the engine's.
	if f.peer() != nil {
		whole = *replayed
	}
	whole.Samples = slices.Clone(whole.Samples)
	for _, probe := range f.probes {
		s := probe.Sample()
		prompt, err := l.Render(ctx, s.Request)
		if isRefusal(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		s.PromptTokens = len(prompt.Tokens)
		whole.Samples = append(whole.Samples, s)
	}
	return &whole, nil
}
