package oracles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// HeadDrafts is the check that needs the reference's MTP head.
const HeadDrafts = "head-drafts"

// WhyNoHead is "" for a reference that can run the model's MTP head.
func WhyNoHead(reference *history.Reference) string {
	switch {
	case reference == nil || reference.Server != nil:
		return "only the bundled engine can run the model's MTP head; pass --weights"
	case reference.OnlyScores:
		return "the reference runs layer by layer, and so without any MTP head"
	case !reference.Head:
		return "the weights have no MTP head that the engine can run"
	}
	return ""
}

// headDrafts compares the tokens that a server has accepted for each draft with how often the reference's MTP head
// guesses those tokens. A sound head gets about that many, whatever the draft's length or threshold.
//
// Servers do not say what drafts for them. But n-grams are right on a copy, and a model of any kind on prose. So only a
// drafter that keeps guessing, and fails at both, is known to be broken.
type headDrafts struct{}

const (
	// These are shares of what the reference's head gets. docs/results.md has what sound and damaged heads reach.
	soundShare, brokenShare = 0.6, 0.25
	// uselessRate is too few accepted tokens for a draft, whatever that head gets, and uselessHead too few for that head.
	uselessRate, uselessHead = 0.1, 0.25
	// enoughDrafted is the tokens of each kind of text that a verdict takes, and fewestAccepted what a pass does.
	enoughDrafted, fewestAccepted = 96, 16
)

// draftYield is what speculation came to in the replies of one kind.
type draftYield struct {
	replies []*history.Sample
	// drafts is an estimate, since servers count only their tokens.
	tokens, drafts, proposed, accepted int
	// idle is set if most steps of some reply went without a draft.
	idle bool
	head history.Guesses
}

func (y *draftYield) add(s *history.Sample, mostDrafts int) {
	tally := draftTally(s.Reply.Drafts)
	accepted, tokens := tally.Total-tally.Bad, s.Reply.Usage.CompletionTokens
	// The first token comes from the prompt's pass, and each later pass gives one of its own.
	steps := max(1, tokens-1-accepted)
	y.replies, y.idle = append(y.replies, s), y.idle || 2*tally.Total < steps-1
	y.tokens, y.drafts = y.tokens+tokens, y.drafts+min(tally.Total, steps, mostDrafts)
	y.proposed, y.accepted = y.proposed+tally.Total, y.accepted+accepted
	if g := s.Guesses; g != nil {
		y.head = history.Guesses{Tokens: y.head.Tokens + g.Tokens, Right: y.head.Right + g.Right, Problem: cmp.Or(y.head.Problem, g.Problem)}
	}
}

func (y *draftYield) rate() float64 { return float64(y.accepted) / float64(max(1, y.drafts)) }

func (y *draftYield) headRate() float64 {
	return float64(y.head.Right) / float64(max(1, y.head.Tokens))
}

func (y *draftYield) broken() bool {
	return !y.idle && y.rate() < max(brokenShare*y.headRate(), uselessRate)
}

func (y *draftYield) sound() bool {
	// N-grams are right about the few stock phrases that they draft at all.
	const tokensPerAccepted = 6
	return y.accepted >= max(fewestAccepted, y.tokens/tokensPerAccepted) && y.headRate() >= uselessHead && y.rate() >= soundShare*y.headRate()
}

func (*headDrafts) Judge(v *view.Case) Result {
	if why := WhyNoHead(v.Reference); why != "" {
		return verdicts.Skip(history.FeatureMTP, "%s", why)
	}
	copies, prose := draftYields(v)
	if copies.drafts+prose.drafts == 0 {
		return verdicts.Skip(history.FeatureDrafts, "the server reports no drafted tokens for a greedy request")
	}
	if min(copies.tokens, prose.tokens) < enoughDrafted {
		v.Needs.Round = true
		return verdicts.Skip(history.FeatureSkill, "it takes %d tokens that copy the prompt and %[1]d that do not, and the replies have %d and %d", enoughDrafted, copies.tokens, prose.tokens)
	}
	for _, s := range slices.Concat(copies.replies, prose.replies) {
		if s.Guesses == nil {
			v.Needs.Guesses = append(v.Needs.Guesses, s.Number)
		}
	}
	v.RestsOn(verdicts.OnReference)
	result := weighYields(copies, prose)
	result.Figures = map[string]float64{
		"accepted_in_copies": min(1, copies.rate()), "accepted_in_prose": min(1, prose.rate()),
		"head_in_copies": copies.headRate(), "head_in_prose": prose.headRate(),
	}
	return result
}

func weighYields(copies, prose *draftYield) Result {
	ours := fmt.Sprintf("%d of %d drafted tokens are accepted in copies and %d of %d in prose", copies.accepted, copies.proposed, prose.accepted, prose.proposed)
	theirs := fmt.Sprintf("the reference's MTP head guesses %.0f%% and %.0f%% of those replies", 100*copies.headRate(), 100*prose.headRate())
	cause := verdicts.Suspecting(verdicts.Weights, verdicts.ForwardPass).Because("the server's drafter is damaged or wrongly computed")
	switch {
	case copies.head.Tokens == 0 || prose.head.Tokens == 0:
		theirs = "the reference's MTP head could not guess: " + cmp.Or(copies.head.Problem, prose.head.Problem, "the replies show no token")
	case max(copies.headRate(), prose.headRate()) < uselessHead:
		cause = verdicts.Suspecting(verdicts.Weights).Because("the head fails in the reference too")
	}
	switch {
	case copies.broken() && prose.broken():
		return Fail.Because("%s, and %s", ours, theirs).Diagnosed(cause).Showing(draftEvidence(copies.replies[0]), draftEvidence(prose.replies[0]))
	case copies.sound() && prose.sound():
		return Pass.Because("%s, and %s", ours, theirs)
	}
	return verdicts.Skip(history.FeatureMTP, "%s, and %s; that shows no sound head, but the server may have another drafter", ours, theirs)
}

func draftYields(v *view.Case) (copies, prose *draftYield) {
	// Reasoning around a copy must not drown what n-grams get in it.
	const bytesPerToken = 3
	copies, prose = new(draftYield), new(draftYield)
	for _, s := range v.Answered {
		unread := s.Reply.Drafts == nil && v.Target.DraftCounters
		switch copied := copiedBytes(s); {
		case !s.Asked.Greedy() || s.Asked.Steered || s.Reply.Usage == nil || unread:
		case copied > 0 && 2*copied >= len(s.Reply.Content):
			copies.add(s, copied/bytesPerToken)
		default:
			prose.add(s, s.Reply.Usage.CompletionTokens)
		}
	}
	return copies, prose
}

// copiedBytes is how much of a reply's content lies in long passages of its prompt.
func copiedBytes(s *history.Sample) (count int) {
	const passage = 48
	prompt := s.Asked.Text()
	for rest := s.Reply.Content; len(rest) >= passage; rest = rest[passage:] {
		if strings.Contains(prompt, rest[:passage]) {
			count += passage
		}
	}
	return count
}

func draftEvidence(s *history.Sample) Evidence {
	tally := draftTally(s.Reply.Drafts)
	facts := []Fact{verdicts.Factf("drafts accepted", "%d of %d tokens", tally.Total-tally.Bad, tally.Total)}
	if g := s.Guesses; g != nil && g.Problem == "" {
		facts = append(facts, verdicts.Factf("the reference's head", "guesses %d of %d tokens", g.Right, g.Tokens))
	}
	return verdicts.EvidenceOf(s, facts...)
}
