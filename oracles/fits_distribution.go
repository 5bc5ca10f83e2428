package oracles

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// fitsDistribution tests whether sampled tokens are as likely as the reference says, at every position of every reply.
// It ranks them within the head of each distribution, which no server's default top_k or min_p cuts.
type fitsDistribution struct{}

const (
	// headShare is the least probability, as a share of the best token's, of a token in the head.
	headShare = 0.1
	// A bias under leastBias is what rounding can give. One of largestBias must not pass.
	leastBias, largestBias = 0.025, 0.06
	// Beyond this many standard errors, chance is to blame once in 150,000 tests.
	distributionZ = 4.5
)

// rankTest sums, over positions, where the emitted token stands in its distribution: from near 0 for the least likely
// to near 1 for the likeliest. For a sound sampler the mean is exactly a half, whatever the distributions.
type rankTest struct {
	excess, variance float64
	// rounding is the excess that a sound sampler would have on the control's logprobs.
	rounding float64
}

// tailTest counts the tokens from outside the head, which have no rank. A cut or a lower temperature only makes them fewer.
type tailTest struct{ positions, seen, expected, expectedByControl, variance float64 }

func (t *tailTest) add(at grading.Token) {
	tail, controlTail, inHead := 1.0, 1.0, false
	for _, token := range headOf(at) {
		tail, controlTail = tail-math.Exp(float64(token.Logprob)), controlTail-math.Exp(float64(token.Control))
		inHead = inHead || token.ID == at.Emitted.ID
	}
	if !inHead {
		t.seen++
	}
	t.positions, t.expected, t.expectedByControl, t.variance = t.positions+1, t.expected+tail, t.expectedByControl+controlTail, t.variance+max(0, tail*(1-tail))
}

func (t tailTest) tooMany() bool {
	excess := t.seen - max(t.expected, t.expectedByControl)
	return excess > leastBias*t.positions && excess > distributionZ*math.Sqrt(t.variance+1)
}

func headOf(at grading.Token) []history.Scored {
	size := slices.IndexFunc(at.Top, func(token history.Scored) bool { return float64(token.Logprob-at.Top[0].Logprob) < math.Log(headShare) })
	if size < 0 {
		return at.Top
	}
	return at.Top[:size]
}

func (t *rankTest) add(at grading.Token, temperature float64) {
	head := headOf(at)
	emitted := slices.IndexFunc(head, func(token history.Scored) bool { return token.ID == at.Emitted.ID })
	if emitted < 0 {
		return
	}
	rounded := chances(head, temperature, func(token history.Scored) float32 { return token.Control })
	above, cubes := 0.0, 0.0
	for i, p := range chances(head, temperature, func(token history.Scored) float32 { return token.Logprob }) {
		excess := 0.5 - above - p/2
		if i == emitted {
			t.excess += excess
		}
		t.rounding, above, cubes = t.rounding+rounded[i]*excess, above+p, cubes+p*p*p
	}
	t.variance += (1 - cubes) / 12
}

// chances are those of sampling each token, if one of them is sampled.
func chances(tokens []history.Scored, temperature float64, logprob func(history.Scored) float32) []float64 {
	best := logprob(slices.MaxFunc(tokens, func(a, b history.Scored) int { return cmp.Compare(logprob(a), logprob(b)) }))
	weights, total := make([]float64, len(tokens)), 0.0
	for i, token := range tokens {
		weights[i] = math.Exp(float64(logprob(token)-best) / temperature)
		total += weights[i]
	}
	for i := range weights {
		weights[i] /= total
	}
	return weights
}

// cutsHead reports whether the request's own top_k or min_p may remove tokens of the head.
func cutsHead(s *history.Sample) bool {
	const widestHead = 16
	topK := samples.Field(s, "top_k").Int()
	return topK > 0 && topK < widestHead || samples.Field(s, "min_p").Float() > headShare
}

// choices counts positions by how much of a choice they leave.
func (t rankTest) choices() float64 { return 12 * t.variance }

func (*fitsDistribution) Judge(v *view.Case) Result {
	if !v.HasEngine() {
		return verdicts.Skip(history.FeatureReference, "it takes the bundled engine on the same weights%s", v.EngineAdvice())
	}
	if !v.SameWeights() {
		return Inconclusive.Because("the server has other weights (%s) than the reference (%s); %s", v.Target.Precision, v.Reference.Precision, view.OtherWeightsRemedy)
	}
	var all rankTest
	var tail tailTest
	lost := 0
	var judged []*history.Sample
	for _, s := range v.Answered {
		if topP := samples.Field(s, "top_p"); s.Asked.Greedy() || !samples.Field(s, "temperature").Exists() || topP.Float() != 1 || cutsHead(s) {
			continue
		}
		g := v.StrictReplay(s)
		if g == nil {
			lost++
			continue
		}
		judged = append(judged, s)
		for _, at := range g.Tokens {
			all.add(at, s.Asked.Temperature)
			if s.Asked.Temperature <= 1 {
				tail.add(at)
			}
		}
	}
	switch {
	case tail.tooMany():
		return Fail.Because("the server samples rarer tokens than it should: %.0f of %.0f are far behind the likeliest, where %.0f would be",
			tail.seen, tail.positions, tail.expected).Showing(verdicts.EvidenceOf(judged[0]))
	case len(judged) == 0 && lost > 0:
		return Inconclusive.Because("none of %s could be replayed; token ids or logprobs would allow it, in requests with no penalty or grammar", words.Replies(lost))
	case all.variance == 0:
		v.AskForAnotherTry(judged)
		return Inconclusive.Because("no sampled reply with a temperature and top_p: 1 left the model a choice")
	}
	bias, standardError := all.excess/all.choices(), math.Sqrt(all.variance)/all.choices()
	// A declared quantization blurs the distribution, so any bias from none to the control's is sound.
	allowed := all.rounding / all.choices()
	unexplained := max(0, min(0, allowed)-bias, bias-max(0, allowed))
	var result Result
	switch {
	case unexplained > leastBias && unexplained > distributionZ*standardError:
		tendency := map[bool]string{true: "likelier tokens than it should, as at a lower temperature", false: "rarer tokens than it should, as at a higher temperature"}[bias > 0]
		result = Fail.Because("the server samples %s (their mean rank is %.2f, not 0.50, over %.0f choices)", tendency, 0.5+bias, all.choices()).Showing(verdicts.EvidenceOf(judged[0]))
	case unexplained+2*standardError < largestBias && float64(lost) > grading.MostLost*float64(lost+len(judged)):
		result = Inconclusive.Because("%d of %s could not be replayed; token ids or logprobs would allow it", lost, words.Replies(lost+len(judged)))
	case unexplained+2*standardError < largestBias:
		result = Pass.Because("%.0f sampled choices fit the reference's distribution (mean rank %.2f, for 0.50)", all.choices(), 0.5+bias)
	default:
		outlook := v.Outlook()
		atLast := standardError * math.Sqrt(float64(outlook.Done)/float64(outlook.Most))
		v.Needs.Round = 2*atLast < largestBias || unexplained+2*standardError > distributionZ*atLast
		result = Inconclusive.Because("%.0f sampled choices are too few to tell (mean rank %.2f, for 0.50)", all.choices(), 0.5+bias)
	}
	result.Figures = map[string]float64{"choices": all.choices(), "mean_rank": 0.5 + bias}
	return result
}
