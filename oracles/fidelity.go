package oracles

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// suspectVariation flags a reply whose logprobs are this many times further from the reference than the control's.
const suspectVariation = 2.0

// mostLost is the share of replies that may go unscored in a pass.
const mostLost = 0.25

const otherWeightsRemedy = "give the reference the server's own file, or --declare quantization=int8, fp8 or int4 if it quantizes on load"

// fidelity has the reference replay the target's greedy tokens, flags each prompt that strays beyond
// rounding noise, and decides over prompts with a sequential test. See docs/fidelity.md.
type fidelity struct{}

// trial is one prompt's part in the test.
type trial struct {
	*graded
	badToken *step
	// furthest is where the logprobs stray most. It is nil without logprobs.
	furthest *step
	ratio    float64
	// prompts is more than 1 for replies that are too short to count singly.
	prompts int
}

func newTrial(g *graded, prompts int) trial {
	t := trial{graded: g, prompts: prompts}
	t.ratio, t.furthest = g.variationRatio()
	return t
}

func (t trial) flagged() bool {
	return t.badToken != nil || t.badLogprobs() || t.sample.Replay.Garbled || t.sample.Replay.Redated
}

func (t trial) badLogprobs() bool { return t.ratio > suspectVariation }

func (*fidelity) judge(q *inquiry) Result {
	if q.Reference == nil {
		return skippedf(history.FeatureReference, "there is no reference to compare with; pass --weights")
	}
	if peer := q.Reference.Peer; peer != nil && !peer.Logprobs {
		return skippedf(history.FeatureReference, "the reference gives no logprobs, so a difference from it cannot be told from a near tie")
	}
	trials, lost, unusable := gatherTrials(q)
	if len(trials)+lost == 0 && slices.ContainsFunc(q.answered, q.mayCompress) {
		return q.aboveThreshold()
	}
	test := stats.Sequential{HealthyRate: 0.05, FaultyRate: 0.3, FalseAlarm: 0.001 / float64(max(1, q.Plan.Siblings)), Miss: 0.01}
	decision, read := decide(test, trials)
	sum := summarize(read)

	var result Result
	switch {
	// The replies that could not be scored may be the very ones that are wrong.
	case decision == stats.Healthy && float64(lost) > mostLost*float64(lost+sum.prompts):
		result = verdictf(Inconclusive, "%d of %s could not be scored", lost, replies(lost+sum.prompts))
	case decision == stats.Healthy:
		result = verdictf(Pass, "%d of %d prompts within noise (%d tokens, %.1f%% the reference's first choice)",
			sum.prompts-sum.flagged, sum.prompts, sum.tokens, 100*float64(sum.agreeing)/float64(sum.tokens))
		result.Notes = []string{fmt.Sprintf("rules out, with %.0f%% confidence, a fault that shows in %.0f%% of such prompts", 100*(1-test.Miss), 100*test.FaultyRate)}
		declared := history.Declared{KVCache: q.Target.Declared.KVCache, Quantization: q.Target.Declared.Quantization}.String()
		result = result.noting(declared != "" && q.hasEngine(), "with what is declared (%s), a token may be %.1f nats behind the best, so a smaller fault passes", declared, suspectZ*q.noise.margin)
	case decision == stats.Faulty && !q.sameWeights():
		result = verdictf(Inconclusive, "%d of %d prompts stray, but the server has other weights (%s) than the reference (%s); %s",
			sum.flagged, sum.prompts, q.Target.Precision, q.Reference.Precision, otherWeightsRemedy).showing(sum.evidence...)
	case decision == stats.Faulty:
		result = verdictf(Fail, "%d of %d prompts stray from the reference; %s", sum.flagged, sum.prompts, sum.diagnosis(q, read)).showing(sum.evidence...).
			noting(q.Target.Precision == history.Precision{}, "the server does not say what it loaded; make sure that it is these very weights, not quantized anew")
	case len(read) == 0:
		q.needs.Round = len(q.answered) < test.FewestToPass()
		return verdictf(Inconclusive, "no reply could be replayed: %s", cmp.Or(unusable, "there is none"))
	default:
		q.needs.Round = true
		result = verdictf(Inconclusive, "%d of %s stray from the reference, which settles nothing; it takes more distinct prompts, at least %d",
			sum.flagged, plural(sum.prompts, "prompt", "prompts"), test.FewestToPass()).showing(sum.evidence...).
			noting(sum.prompts > len(read), "short replies count as one until they have %d tokens between them", fewestPositions)
	}
	result.Figures = map[string]float64{
		"prompts": float64(sum.prompts), "flagged": float64(sum.flagged),
		"tokens": float64(sum.tokens), "first_choices": float64(sum.agreeing), "largest_z": sum.largestZ,
	}
	if sum.withLogprobs > 0 {
		result.Figures["variation_ratio"] = sum.ratios / float64(sum.withLogprobs)
	}
	return result.
		noting(sum.leftOut > 0, "%s left out, where the text allows more than one token", plural(sum.leftOut, "position", "positions")).
		noting(lost > 0, "%s not scored: %s", replies(lost), unusable)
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
func gatherTrials(q *inquiry) (trials []trial, lost int, unusable string) {
	seen := map[string]bool{}
	var short []*graded
	for _, s := range q.answered {
		switch {
		case !s.Asked.Greedy() || s.Asked.Steered:
			unusable = "fidelity needs temperature 0, with no penalty, bias or grammar"
			continue
		case q.mayCompress(s):
			continue
		case seen[s.Asked.Text()]:
			continue // A repeated prompt adds nothing.
		}
		seen[s.Asked.Text()] = true
		switch g := q.replay(s); {
		case g == nil && s.Replay == nil:
			lost++
		case g == nil:
			lost, unusable = lost+1, s.Replay.Problem
		case len(g.steps) >= fewestPositions || g.suspect() != nil || s.Replay.Garbled || s.Replay.Redated || s.Replay.Partial && g.leftOut == 0:
			t := newTrial(g, 1)
			t.badToken = g.suspect()
			trials = append(trials, t)
		// A reply that is in doubt almost from its start must not count as a clean one.
		case g.leftOut > 0:
			lost, unusable = lost+1, "the text leaves nearly every token in doubt; logprobs or token ids would settle them"
		// Nor must a token or two, whose logprobs are too few to weigh.
		default:
			if short = append(short, g); len(pool(short).steps) >= fewestPositions {
				trials, short = append(trials, newTrial(pool(short), len(short))), nil
			}
		}
	}
	if len(short) > 0 && len(trials) == 0 {
		unusable = fmt.Sprintf("the replies have under %d tokens between them", fewestPositions)
	}
	return trials, lost, unusable
}

type fidelitySummary struct {
	tokens, agreeing, leftOut            int
	withLogprobs, badTokens, badLogprobs int
	otherPrompts, garbled, redated       int
	trials, prompts, flagged             int
	largestZ, ratios                     float64
	evidence                             []Evidence
}

func summarize(trials []trial) fidelitySummary {
	sum := fidelitySummary{trials: len(trials)}
	var logprobsOnly []Evidence
	for _, t := range trials {
		sum.prompts += t.prompts
		if t.flagged() {
			sum.flagged += t.prompts
		}
		sum.tokens, sum.leftOut = sum.tokens+len(t.steps), sum.leftOut+t.leftOut
		for _, s := range t.steps {
			sum.largestZ = max(sum.largestZ, s.z)
			if s.margin == 0 {
				sum.agreeing++
			}
		}
		if t.furthest != nil {
			sum.withLogprobs, sum.ratios = sum.withLogprobs+1, sum.ratios+t.ratio
		}
		facts := append(t.badToken.facts(), t.garbling()...)
		if t.badLogprobs() {
			sum.badLogprobs++
			claim := t.furthest.Claims[0]
			facts = append(facts, factf("logprobs", "%.1f times further off than rounding takes them; %s, %q has %.2f against the reference's %.2f",
				t.ratio, t.furthest.where(), claim.Bytes, claim.Claimed, claim.Logprob))
		}
		if usage, ours := t.sample.Reply.Usage, t.sample.Replay.PromptTokens; usage != nil && ours > 0 && usage.PromptTokens != ours {
			sum.otherPrompts++
			facts = append(facts, factf("prompt tokens", "the server counts %d, the reference %d", usage.PromptTokens, ours))
		}
		switch {
		case t.badToken != nil:
			sum.badTokens++
			sum.evidence = append(sum.evidence, exhibit(t.sample, facts...))
		case t.sample.Replay.Garbled:
			sum.garbled++
			sum.evidence = append(sum.evidence, exhibit(t.sample, facts...))
		case t.sample.Replay.Redated:
			sum.redated++
			logprobsOnly = append(logprobsOnly, exhibit(t.sample, Fact{"date", "the tokens fit only a prompt with another date than the last reply's"}))
		case t.badLogprobs():
			logprobsOnly = append(logprobsOnly, exhibit(t.sample, facts...))
		}
	}
	// A wrong token is the plainer evidence, so it comes first.
	sum.evidence = append(sum.evidence, logprobsOnly...)
	return sum
}

// diagnosis uses the two scores to say where to look.
func (sum fidelitySummary) diagnosis(q *inquiry, trials []trial) string {
	switch {
	case 2*sum.garbled > len(sum.evidence):
		return "the tokens are right but the text is not, so look at the detokenizer and the output parser"
	case 2*sum.withLogprobs > sum.trials && 2*sum.badLogprobs < sum.badTokens:
		return "the logprobs are right, so look at the sampler (a penalty or a temperature)"
	case 2*sum.otherPrompts > sum.trials:
		return "the prompts differ in length, so look at the chat template and the tokenizer"
	case 2*sum.redated > len(sum.evidence):
		return "they fit other dates in turn, which only servers in several time zones explain; logprobs would tell that from a fault"
	case shunsRepeats(trials):
		return "the wrong tokens avoid repeats, so look at the sampler (a penalty)"
	}
	if cause := q.likelyCause(trials); cause != "" {
		return cause
	}
	if 2*sum.withLogprobs > sum.trials {
		return "the logprobs are off, so look at the forward pass (RoPE, cache, weights) and the prompt"
	}
	return "with logprobs we could tell the sampler from the forward pass"
}
