package view

import (
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
)

// Replay returns the sample's tokens as the reference grades them, or nil if it cannot.
func (v *Case) Replay(s *history.Sample) *grading.Reply {
	switch {
	case v.Reference == nil || s.Asked.Steered:
		return nil
	case s.Replay == nil:
		v.Needs.Replays = append(v.Needs.Replays, s.Number)
		return nil
	case s.Replay.Problem != "":
		return nil
	}
	v.RestsOn(verdicts.OnReference)
	if v.Noise == nil {
		v.Noise = grading.MeasureNoise(v.Case)
	}
	return grading.Grade(s, v.Reference, v.Noise)
}

// StrictReplay is Replay for verdicts that hang on single tokens, which other weights or another prompt would move.
func (v *Case) StrictReplay(s *history.Sample) *grading.Reply {
	if !v.SameInput(s) {
		return nil
	}
	return v.Replay(s)
}

// ReferenceReply returns the reference's own reply to the sample's request, or nil.
func (v *Case) ReferenceReply(s *history.Sample) *wire.Reply {
	switch {
	case v.Reference == nil:
		return nil
	case v.Reference.OnlyScores:
		v.LackedReply = true
		return nil
	case s.ReferenceReply == nil:
		v.Needs.ReferenceReplies = append(v.Needs.ReferenceReplies, s.Number)
		return nil
	case s.ReferenceReply.Error != nil || !s.ReferenceReply.Answered:
		return nil
	}
	v.RestsOn(verdicts.OnReference)
	return s.ReferenceReply
}

// Opinion is what the reference makes of an odd reply. The zero value is no opinion.
type Opinion struct {
	// ModelsOwn is set when the model itself writes such a thing.
	ModelsOwn bool
	// Against shows that the model would not have written it.
	Against []verdicts.Fact
}

// ReplayOpinion is what the replay of a whole reply says.
func (v *Case) ReplayOpinion(s *history.Sample) Opinion {
	g := v.Replay(s)
	switch {
	case g == nil:
		return Opinion{}
	case !v.SameInput(s):
		return Opinion{ModelsOwn: g.RoughlyAgrees()}
	}
	if against := slices.Concat(g.FirstWrong().Facts(), g.GarbledFacts()); against != nil {
		return Opinion{Against: against}
	}
	return Opinion{ModelsOwn: g.Whole() || g.RoughlyAgrees()}
}

// AskReference asks whether the model or the server is behind something odd in a reply. The replay is
// the better evidence, since the reference's own reply may take another path at any near tie.
func (v *Case) AskReference(s *history.Sample, showsTheSame func(wire.Reply) bool) Opinion {
	if verdict := v.ReplayOpinion(s); verdict.ModelsOwn || verdict.Against != nil || slices.Contains(v.Needs.Replays, s.Number) {
		return verdict
	}
	reply := v.ReferenceReply(s)
	return Opinion{ModelsOwn: reply != nil && showsTheSame(*reply)}
}

// sureLead is the lead, in nats, beyond which no rounding makes a greedy server choose another token.
const sureLead = 3.0

// ProvesMiss shows that the model would have got a request right, given that the reference did.
// A call cannot be replayed, since servers re-encode it. But if the reference is sure of every
// token of its own reply, then a healthy greedy server writes the very same.
func (v *Case) ProvesMiss(s *history.Sample, theirs wire.Reply) []verdicts.Fact {
	if !v.SameInput(s) {
		return nil
	}
	if s.Asked.Tools == "" {
		if against := v.ReplayOpinion(s).Against; against != nil {
			return against
		}
		return v.ProvesOtherText(s)
	}
	if sure := sureBy(s, theirs, sureLead); sure != nil || len(s.Reply.ToolCalls) > 0 {
		return sure
	}
	return v.ReplayOpinion(s).Against
}

// ProvesOtherText shows that the model writes another text than the server's, where a replay cannot:
// it stops at the first place where the server might have hidden a token, which for a model that reasons is the start.
func (v *Case) ProvesOtherText(s *history.Sample) []verdicts.Fact {
	theirs := v.ReferenceReply(s)
	if theirs == nil || s.Asked.Steered || !v.SameInput(s) {
		return nil
	}
	// Servers count the token limit a little differently.
	if ours := replies.FinalText(s.Reply); s.Asked.HitCap(s.Reply) && strings.HasPrefix(replies.FinalText(*theirs), ours) {
		return nil
	}
	switch g := v.Replay(s); {
	case g != nil:
		return sureBy(s, *theirs, max(sureLead, v.Noise.DecisiveLead()))
	case s.Replay == nil, v.DeclaresRounding(): // Only a replay measures how much rounding that is.
		return nil
	}
	return sureBy(s, *theirs, sureLead)
}

// DeclaresRounding reports whether the target is known to round its weights or its cache more coarsely than the reference does.
func (v *Case) DeclaresRounding() bool {
	return v.Target.Declared.Quantization != "" || v.Target.Declared.KVCache != ""
}

// sureBy says so if the request is greedy, and every token of the reference's reply leads by more than so many nats.
func sureBy(s *history.Sample, theirs wire.Reply, lead float64) []verdicts.Fact {
	narrowest := math.Inf(1)
	for _, entry := range theirs.Logprobs {
		if len(entry.Top) > 1 {
			narrowest = min(narrowest, entry.Top[0].Logprob-entry.Top[1].Logprob)
		}
	}
	if !s.Asked.Greedy() || math.IsInf(narrowest, 1) || narrowest <= lead {
		return nil
	}
	return []verdicts.Fact{verdicts.Factf("why it counts", "every token of the reference's reply leads by at least %.1f nats", narrowest)}
}
