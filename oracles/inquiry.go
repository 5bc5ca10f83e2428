package oracles

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// inquiry is one oracle's view of a case. It notes the evidence that the oracle reaches for and
// does not find, so that the reference is put to work only when a verdict hangs on it.
type inquiry struct {
	*history.Case
	// answered are the samples with a reply to judge.
	answered []*history.Sample
	// unasked is set when the case does not name the check, which then looks for faults and not for proof of their absence.
	unasked bool
	needs   Needs
	basis   Basis
	noise   *noiseFloor
}

func newInquiry(c *history.Case) *inquiry {
	q := &inquiry{Case: c, basis: OnText}
	for _, s := range c.Samples {
		if hasReply(s) && s.Resizes == 0 {
			q.answered = append(q.answered, s)
		}
	}
	return q
}

func hasReply(s *history.Sample) bool {
	return !s.Abandoned && s.Response.Failure == nil && s.Reply.Error == nil && s.Reply.Answered
}

// using records that the verdict rests on this kind of evidence, or better.
func (q *inquiry) using(basis Basis) {
	order := []Basis{OnText, OnUsage, OnLogprobs, OnReference}
	if slices.Index(order, basis) > slices.Index(order, q.basis) {
		q.basis = basis
	}
}

// sameWeights reports whether there is a reference that the target can be held to token by token.
func (q *inquiry) sameWeights() bool {
	theirs := q.Target.Precision
	if q.Target.Declared.Quantization != "" && q.hasEngine() { // The control then rounds the weights too.
		theirs = history.Precision{Parameters: theirs.Parameters}
	}
	return q.Reference != nil && !q.Reference.Precision.Differs(theirs)
}

// hasEngine reports whether the reference is the bundled engine, which alone knows the model's tokenizer and template.
func (q *inquiry) hasEngine() bool { return q.Reference != nil && q.Reference.Peer == nil }

// referenceCount is the length of a prompt as the reference has it, or 0.
func (q *inquiry) referenceCount(s *history.Sample) int {
	if q.hasEngine() {
		return s.PromptTokens
	}
	if theirs := q.referenceReply(s); theirs != nil && theirs.Usage != nil {
		return theirs.Usage.PromptTokens
	}
	return 0
}

// sameInput reports whether the reference also computes on the prompt that the target had, as far as shows.
func (q *inquiry) sameInput(s *history.Sample) bool {
	if !q.sameWeights() || q.mayCompress(s) {
		return false
	}
	if !s.Asked.RendersFreely() || s.Reply.Usage == nil {
		return true
	}
	theirs := q.referenceCount(s)
	return theirs == s.Reply.Usage.PromptTokens || theirs == 0 && !q.hasEngine()
}

// mayCompress reports whether the user has accepted that the target drops part of this prompt.
func (q *inquiry) mayCompress(s *history.Sample) bool {
	threshold := q.Target.Declared.CompressionThreshold
	return threshold > 0 && q.promptSize(s) > threshold
}

// promptSize is the best count of what was sent: the reference's, or the server's unless it seems to have cut the prompt.
func (q *inquiry) promptSize(s *history.Sample) int {
	const leastShare = 0.8
	ours := cmp.Or(s.PromptTokens, s.PaddedTo)
	if usage := s.Reply.Usage; usage != nil && (!q.hasEngine() || s.PromptTokens == 0) && float64(usage.PromptTokens) > leastShare*float64(ours) {
		return usage.PromptTokens
	}
	return ours
}

// aboveThreshold is the verdict of a check that needs whole prompts, and has none.
func (q *inquiry) aboveThreshold() Result {
	return skippedf(history.FeatureLongPrompts, "the prompts are above the declared compression threshold of %d tokens", q.Target.Declared.CompressionThreshold)
}

// replay returns the sample's tokens as the reference grades them, or nil if it cannot.
func (q *inquiry) replay(s *history.Sample) *graded {
	switch {
	case q.Reference == nil || s.Asked.Steered:
		return nil
	case s.Replay == nil:
		q.needs.Replays = append(q.needs.Replays, s.Number)
		return nil
	case s.Replay.Problem != "":
		return nil
	}
	q.using(OnReference)
	if q.noise == nil {
		q.noise = measureNoise(q.Case)
	}
	return grade(s, q.Reference, q.noise)
}

// strictReplay is replay for verdicts that hang on single tokens, which other weights or another prompt would move.
func (q *inquiry) strictReplay(s *history.Sample) *graded {
	if !q.sameInput(s) {
		return nil
	}
	return q.replay(s)
}

// referenceReply returns the reference's own reply to the sample's request, or nil.
func (q *inquiry) referenceReply(s *history.Sample) *wire.Reply {
	switch {
	case q.Reference == nil:
		return nil
	case s.ReferenceReply == nil:
		q.needs.ReferenceReplies = append(q.needs.ReferenceReplies, s.Number)
		return nil
	case s.ReferenceReply.Error != nil || !s.ReferenceReply.Answered:
		return nil
	}
	q.using(OnReference)
	return s.ReferenceReply
}

// opinion is what the reference makes of an odd reply. The zero value is no opinion.
type opinion struct {
	// vouches is set when the model itself writes such a thing.
	vouches bool
	// against shows that the model would not have written it.
	against []Fact
}

// replayOpinion is what the replay of a whole reply says.
func (q *inquiry) replayOpinion(s *history.Sample) opinion {
	g := q.replay(s)
	switch {
	case g == nil:
		return opinion{}
	case !q.sameInput(s):
		return opinion{vouches: g.roughlyAgrees()}
	}
	if against := slices.Concat(g.objection().facts(), g.garbling()); against != nil {
		return opinion{against: against}
	}
	return opinion{vouches: g.whole() || g.roughlyAgrees()}
}

// consult asks whether the model or the server is behind something odd in a reply. The replay is
// the better witness, since the reference's own reply may take another path at any near tie.
func (q *inquiry) consult(s *history.Sample, showsTheSame func(wire.Reply) bool) opinion {
	if verdict := q.replayOpinion(s); verdict.vouches || verdict.against != nil || slices.Contains(q.needs.Replays, s.Number) {
		return verdict
	}
	reply := q.referenceReply(s)
	return opinion{vouches: reply != nil && showsTheSame(*reply)}
}
