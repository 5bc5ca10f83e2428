package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/symptoms"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// noDegeneration looks for a repeated token, loops, stray scripts, broken characters and blanks in every channel.
type noDegeneration struct {
	// TrustReference lets the reference excuse even a grave symptom that its model shows too.
	TrustReference bool `json:"trust_reference"`
}

func (o *noDegeneration) Judge(v *view.Case) Result {
	if len(v.Answered) == 0 {
		return Inconclusive.Because("there is no reply to look at")
	}
	var failing, unsettled []*history.Sample
	evidence := map[*history.Sample]Evidence{}
	described := map[*history.Sample]string{}
	excused, clean := 0, 0
	for _, s := range v.Answered {
		symptom, channel := symptoms.InReply(s, s.Reply)
		if symptom == nil {
			if !replies.IsBlank(s.Reply) {
				clean++
			}
			continue
		}
		var verdict view.Opinion
		if o.TrustReference || symptom.Mild {
			verdict = v.AskReference(s, func(reply wire.Reply) bool {
				theirs, _ := symptoms.InReply(s, reply)
				return theirs != nil && theirs.Kind == symptom.Kind
			})
			if symptom.Mild && !verdict.ModelsOwn && verdict.Against == nil && s.ReferenceReply != nil {
				verdict.Against = v.ProvesOtherText(s)
			}
		}
		switch {
		case verdict.ModelsOwn:
			excused++
			continue
		case symptom.Mild && verdict.Against == nil:
			unsettled = append(unsettled, s)
		default:
			failing = append(failing, s)
		}
		described[s] = string(symptom.Kind) + channel
		evidence[s] = verdicts.EvidenceOf(s, append([]Fact{verdicts.Factf("symptom", "%s: %s", described[s], symptom.Detail)}, verdict.Against...)...)
	}

	verdict, remark := Fail, ""
	if len(failing) == 0 {
		bad := func(s *history.Sample) bool { return slices.Contains(unsettled, s) }
		g := rates.BySentinels(v.Answered, bad)
		hard, later := g.Gaps()
		gaps := append(rates.StepGaps(v.Answered, bad, g.Control), hard, later)
		if failing = unsettled; !rates.Clear(gaps...) {
			v.Needs.Round = rates.CouldClear(v.Outlook(), gaps...)
			verdict, remark = Inconclusive, "; a weak model does that too, and a reference on the same weights would tell"
		}
	}
	switch {
	case len(failing) > 0:
	case clean == 0 && excused == 0:
		return Inconclusive.Because("no reply had text to look at, since max_tokens or a stop string ended each before any")
	case clean == 0:
		return Pass.Because("the degeneration of %s is the model's own, as the reference shows; no other had text", words.Replies(excused))
	default:
		return Pass.Because("no repeated token, loop, stray script or blank in %s", words.Replies(clean)).
			Noting(excused > 0, "the degeneration of %s is the model's own, as the reference shows", words.Replies(excused))
	}
	if verdict == Fail {
		remark = diagnosis.Spread(v.Answered, failing)
	}
	var shown []Evidence
	for _, s := range failing {
		shown = append(shown, evidence[s])
	}
	return verdict.Because("%d of %s degenerate (%s)%s", len(failing), words.Replies(len(v.Answered)), described[failing[0]], remark).Showing(shown...)
}
