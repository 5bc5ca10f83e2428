package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/symptoms"
)

// noDegeneration looks for walls, loops, stray scripts, broken characters and blanks in every channel.
type noDegeneration struct {
	// TrustReference lets the reference excuse even a grave symptom that its model shows too.
	TrustReference bool `json:"trust_reference"`
}

func (o *noDegeneration) judge(q *inquiry) Result {
	if len(q.answered) == 0 {
		return verdictf(Inconclusive, "there is no reply to look at")
	}
	var guilty, unsettled []*history.Sample
	evidence := map[*history.Sample]Evidence{}
	described := map[*history.Sample]string{}
	excused, clean := 0, 0
	for _, s := range q.answered {
		symptom, channel := findSymptom(s, s.Reply)
		if symptom == nil {
			if len(channels(s.Reply)) > 0 {
				clean++
			}
			continue
		}
		var verdict opinion
		if o.TrustReference || symptom.Mild {
			verdict = q.consult(s, func(reply wire.Reply) bool {
				theirs, _ := findSymptom(s, reply)
				return theirs != nil && theirs.Kind == symptom.Kind
			})
		}
		switch {
		case verdict.vouches:
			excused++
			continue
		case symptom.Mild && verdict.against == nil:
			unsettled = append(unsettled, s)
		default:
			guilty = append(guilty, s)
		}
		described[s] = string(symptom.Kind) + channel
		evidence[s] = exhibit(s, append([]Fact{factf("symptom", "%s: %s", described[s], symptom.Detail)}, verdict.against...)...)
	}

	verdict, remark := Fail, ""
	if len(guilty) == 0 {
		bad := func(s *history.Sample) bool { return slices.Contains(unsettled, s) }
		g := measureGap(q.answered, bad)
		if guilty = unsettled; g.clear() == nil && !oneCellTrails(q.answered, bad, g.control) {
			q.needs.Round = g.couldClear()
			verdict, remark = Inconclusive, "; a weak model does that too, and a reference on the same weights would tell"
		}
	}
	switch {
	case len(guilty) > 0:
	case clean == 0 && excused == 0:
		return verdictf(Inconclusive, "no reply had text to look at, since max_tokens or a stop string ended each before any")
	case clean == 0:
		return verdictf(Pass, "the degeneration of %s is the model's own, as the reference shows; no other had text", replies(excused))
	default:
		return verdictf(Pass, "no wall, loop, stray script or blank in %s", replies(clean)).
			noting(excused > 0, "the degeneration of %s is the model's own, as the reference shows", replies(excused))
	}
	if verdict == Fail {
		remark = course(q.answered, guilty)
	}
	var shown []Evidence
	for _, s := range guilty {
		shown = append(shown, evidence[s])
	}
	return verdictf(verdict, "%d of %s degenerate (%s)%s", len(guilty), replies(len(q.answered)), described[guilty[0]], remark).showing(shown...)
}

// findSymptom returns a reply's gravest symptom, and the words for where it is.
func findSymptom(s *history.Sample, reply wire.Reply) (gravest *symptoms.Symptom, where string) {
	all, capped := channels(reply), s.Asked.HitCap(reply) || reply.FinishReason == ""
	if finalText(reply) == "" && len(reply.ToolCalls) == 0 {
		if gravest = noAnswer(s, reply, capped); gravest != nil && !gravest.Mild {
			return gravest, ""
		}
	}
	for i, c := range all {
		cut := capped && i == len(all)-1
		symptom := symptoms.Find(symptoms.Text{Body: c.text, Prompt: s.Asked.Text() + s.Answer, Cut: cut})
		if symptom != nil && (gravest == nil || gravest.Mild && !symptom.Mild) {
			gravest, where = symptom, " in "+c.name
		}
	}
	return gravest, where
}

// noAnswer judges a reply with neither content nor a call. A tiny cap or a stop string can end a
// healthy reply before any text, and a modest cap can end it while it reasons.
func noAnswer(s *history.Sample, reply wire.Reply, capped bool) *symptoms.Symptom {
	const tinyCap, generousCap = 4, 256
	switch {
	case s.Asked.StopStrings || s.Asked.Cap > 0 && s.Asked.Cap <= tinyCap:
		return nil
	// Without usage, a server that always says "stop" may have met the cap in the middle of inline reasoning.
	case reply.Reasoned() && (capped || reply.Usage == nil && reply.StillReasoning):
		if !s.Checkable() || s.Asked.Cap < generousCap {
			return nil
		}
		return &symptoms.Symptom{Kind: symptoms.Runaway, Mild: true, Detail: fmt.Sprintf("no answer in %d tokens", s.Asked.Cap)}
	case reply.Usage != nil:
		return &symptoms.Symptom{Kind: symptoms.Blank, Detail: "no text and no tool call, for " + plural(reply.Usage.CompletionTokens, "token", "tokens")}
	}
	return &symptoms.Symptom{Kind: symptoms.Blank, Detail: "no text and no tool call"}
}
