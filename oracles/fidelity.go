package oracles

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// fidelity has the reference replay the target's greedy tokens, flags each prompt that strays beyond
// rounding noise, and decides over prompts with a sequential test. It then asks whether the logprobs lean as with a
// wrong setting. See docs/checks.md.
type fidelity struct{}

// trial is one prompt's part in the test.
type trial struct {
	*grading.Reply
	badToken *grading.Token
	// furthest is where the logprobs stray most. It is nil without logprobs.
	furthest *grading.Token
	ratio    float64
	// prompts is more than 1 for replies that are too short to count singly.
	prompts int
}

func newTrial(g *grading.Reply, prompts int) trial {
	t := trial{Reply: g, prompts: prompts}
	t.ratio, t.furthest = g.VariationRatio()
	return t
}

func (t trial) flagged() bool {
	return t.badToken != nil || t.badLogprobs() || t.Sample.Replay.Garbled || t.Sample.Replay.Redated
}

func (t trial) badLogprobs() bool { return t.ratio > grading.SuspectVariation }

func (*fidelity) Judge(v *view.Case) Result {
	if v.Reference == nil {
		return verdicts.Skip(history.FeatureReference, "there is no reference to compare with; pass %s", v.BetterReference())
	}
	if server := v.Reference.Server; server != nil && !server.Logprobs {
		return verdicts.Skip(history.FeatureReference, "the reference gives no logprobs, so a difference from it cannot be told from a near tie")
	}
	trials, lost, unusable := gatherTrials(v)
	if len(trials)+lost == 0 && slices.ContainsFunc(v.Answered, v.MayCompress) {
		return v.SkipCompressed()
	}
	v.Needs.Shifts = grading.WantedShifts(v.Case)
	test := stats.OfPrompts(v.Plan.Siblings)
	decision, read := decide(test, trials)
	sum := summarize(read, !v.Served.EstimatesCounts())
	wrong, tested := testSettings(v, trials, decision)

	var result Result
	switch {
	case wrong != nil:
		result = wrongSetting(wrong, tested)
	// The replies that could not be scored may be the very ones that are wrong.
	case decision == stats.Healthy && float64(lost) > grading.MostLost*float64(lost+sum.prompts):
		result = Inconclusive.Because("%d of %s could not be scored", lost, words.Replies(lost+sum.prompts))
	case decision == stats.Healthy:
		result = Pass.Because("%d of %d prompts within noise (%d tokens, %.1f%% the reference's first choice)",
			sum.prompts-sum.flagged, sum.prompts, sum.tokens, 100*float64(sum.agreeing)/float64(sum.tokens))
		result.Notes = []string{fmt.Sprintf("rules out, with %.0f%% confidence, a fault that shows in %.0f%% of such prompts", 100*(1-test.Miss), 100*test.FaultyRate)}
		declared := history.Declared{KVCache: v.Target.Declared.KVCache, Quantization: v.Target.Declared.Quantization}.String()
		if tested == nil {
			why := whyNoDirection(v, trials)
			result = result.Noting(why != "", "a setting that is a little wrong, such as the RoPE base, passes, since %s", why)
		}
		result = result.Noting(declared != "" && v.HasEngine(), "with what is declared (%s), a token may be %.1f nats behind the best, so a smaller fault passes", declared, grading.SuspectZ*v.Noise.Margin).
			Noting(!v.HasEngine() && !v.Target.Declared.BitDeterministic, "healthy servers differ, so a fault passes that moves a token by under %.1f nats and the probabilities by under %.2g%%; --weights measures the noise instead",
				grading.SuspectZ*v.Noise.Margin, 100*v.Noise.AllowedVariation())
	case decision == stats.Faulty && v.StaleBaseline() != "":
		result = Inconclusive.Because("%d of %d prompts stray, but %s", sum.flagged, sum.prompts, v.StaleBaseline()).Showing(sum.evidence...)
	case decision == stats.Faulty && !v.SameWeights():
		result = Inconclusive.Because("%d of %d prompts stray, but the server has other weights (%s) than the reference (%s); %s",
			sum.flagged, sum.prompts, v.Target.Precision, v.Reference.Precision, view.OtherWeightsRemedy).Showing(sum.evidence...)
	case decision == stats.Faulty:
		var cause verdicts.Diagnosis
		cause, wrong = diagnoseStrays(v, read, sum)
		result = Fail.Because("%d of %d prompts stray from the reference", sum.flagged, sum.prompts).Diagnosed(cause).Showing(sum.evidence...).
			Noting(v.Target.Precision == history.Precision{}, "the server does not say what it loaded; make sure that it is these very weights, not quantized anew")
		result = result.Noting(v.Noise.Systematic, "the differences recur when a prompt is shifted by a token, as those of rounding do not").
			Noting(!v.HasEngine() && !result.Diagnosis.Settled(), "%s", WeightsAdvice)
	case len(read) == 0:
		v.Needs.Round = len(v.Answered) < test.FewestToPass()
		return Inconclusive.Because("no reply could be replayed: %s", cmp.Or(unusable, "there is none"))
	default:
		v.Needs.Round = true
		result = Inconclusive.Because("%d of %s stray from the reference, which settles nothing; it takes more distinct prompts, at least %d",
			sum.flagged, words.Plural(sum.prompts, "prompt", "prompts"), test.FewestToPass()).Showing(sum.evidence...).
			Noting(sum.prompts > len(read), "short replies count as one until they have %d tokens between them", grading.FewestPositions)
	}
	result.Figures = map[string]float64{
		"prompts": float64(sum.prompts), "flagged": float64(sum.flagged),
		"tokens": float64(sum.tokens), "first_choices": float64(sum.agreeing), "largest_z": sum.largestZ,
	}
	if sum.withLogprobs > 0 {
		result.Figures["variation_ratio"] = sum.ratios / float64(sum.withLogprobs)
	}
	if tested != nil {
		result.Figures["direction_prompts"] = float64(len(tested))
	}
	if wrong != nil {
		for _, estimate := range wrong.Wrong {
			result.Figures[string(estimate.Name)] = estimate.Value
		}
	}
	return result.
		Noting(sum.flipped > 0, "%s put down to a near tie between experts, so a fault that is as rare passes", words.Plural(sum.flipped, "stray token", "stray tokens")).
		Noting(sum.leftOut > 0, "%s left out, where the text allows more than one token", words.Plural(sum.leftOut, "position", "positions")).
		Noting(lost > 0, "%s not scored: %s", words.Replies(lost), unusable)
}

// decide returns the trials behind its decision. A pass does not end the test while there are more, since a server can go wrong late.
func decide(test stats.Sequential, trials []trial) (stats.Decision, []trial) {
	flags := make([]bool, len(trials))
	for i, t := range trials {
		flags[i] = t.flagged()
	}
	decision, read := test.Decide(flags)
	if decision != stats.Healthy {
		return decision, trials[:read]
	}
	test.FalseAlarm /= float64(len(trials))
	for read < len(trials) {
		later, more := test.Decide(flags[read:])
		if read += more; later == stats.Faulty {
			return later, trials[read-more : read]
		}
	}
	return decision, trials
}

// gatherTrials also counts the distinct greedy prompts that it lost, and says why it passed over the last reply.
func gatherTrials(v *view.Case) (trials []trial, lost int, unusable string) {
	seen := map[string]bool{}
	var short []*grading.Reply
	for _, s := range v.Answered {
		switch {
		case !s.Asked.Greedy() || s.Asked.Steered:
			unusable = "fidelity needs temperature 0, with no penalty, bias or grammar"
			continue
		case v.MayCompress(s):
			continue
		case seen[s.Asked.Text()]:
			continue // A repeated prompt adds nothing.
		}
		seen[s.Asked.Text()] = true
		switch g := v.Replay(s); {
		case g == nil && s.Replay == nil:
			lost++
		case g == nil:
			lost, unusable = lost+1, s.Replay.Problem
		case len(g.Tokens) >= grading.FewestPositions || g.FirstSuspect() != nil || s.Replay.Garbled || s.Replay.Redated || s.Replay.Partial && g.LeftOut == 0:
			t := newTrial(g, 1)
			t.badToken = g.FirstSuspect()
			trials = append(trials, t)
		// A reply that is ambiguous almost from its start must not count as a clean one.
		case g.LeftOut > 0:
			lost, unusable = lost+1, "the text leaves nearly every token in doubt; logprobs or token ids would settle them"
		// Nor must a token or two, whose logprobs are too few to weigh.
		default:
			if short = append(short, g); len(grading.Pool(short).Tokens) >= grading.FewestPositions {
				trials, short = append(trials, newTrial(grading.Pool(short), len(short))), nil
			}
		}
	}
	if len(short) > 0 && len(trials) == 0 {
		unusable = fmt.Sprintf("the replies have under %d tokens between them", grading.FewestPositions)
	}
	return trials, lost, unusable
}

type fidelitySummary struct {
	tokens, agreeing, leftOut, flipped int
	withLogprobs, prompts, flagged     int
	largestZ, ratios                   float64
	evidence                           []Evidence
	// strays are the flagged replies.
	strays []*history.Sample
}

func summarize(trials []trial, trustCounts bool) fidelitySummary {
	var sum fidelitySummary
	var logprobsOnly []Evidence
	for _, t := range trials {
		sum.prompts += t.prompts
		if t.flagged() {
			sum.flagged, sum.strays = sum.flagged+t.prompts, append(sum.strays, t.Sample)
		}
		sum.tokens, sum.leftOut = sum.tokens+len(t.Tokens), sum.leftOut+t.LeftOut
		for _, s := range t.Tokens {
			sum.largestZ = max(sum.largestZ, s.Z)
			if s.Margin == 0 {
				sum.agreeing++
			}
			if s.Flipped {
				sum.flipped++
			}
		}
		if t.furthest != nil {
			sum.withLogprobs, sum.ratios = sum.withLogprobs+1, sum.ratios+t.ratio
		}
		facts := append(t.badToken.Facts(), t.GarbledFacts()...)
		if t.badLogprobs() {
			claim := t.furthest.Claims[0]
			facts = append(facts, verdicts.Factf("logprobs", "%.1f times further off than rounding takes them; %s, %q has %.2f against the reference's %.2f",
				t.ratio, t.furthest.Where(), claim.Bytes, claim.Claimed, claim.Logprob))
		}
		if usage, ours := t.Sample.Reply.Usage, t.Sample.Replay.PromptTokens; trustCounts && usage != nil && ours > 0 && usage.PromptTokens != ours {
			facts = append(facts, verdicts.Factf("prompt tokens", "the server counts %d, the reference %d", usage.PromptTokens, ours))
		}
		switch {
		case t.badToken != nil, t.Sample.Replay.Garbled:
			sum.evidence = append(sum.evidence, verdicts.EvidenceOf(t.Sample, facts...))
		case t.Sample.Replay.Redated:
			logprobsOnly = append(logprobsOnly, verdicts.EvidenceOf(t.Sample, Fact{Label: "date", Text: "the tokens fit only a prompt with another date than the last reply's"}))
		case t.badLogprobs():
			logprobsOnly = append(logprobsOnly, verdicts.EvidenceOf(t.Sample, facts...))
		}
	}
	// A wrong token is the plainer evidence, so it comes first.
	sum.evidence = append(sum.evidence, logprobsOnly...)
	return sum
}
