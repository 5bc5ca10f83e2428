// Package diagnosis says more of a failure: which stages of the server can be behind it, where it starts, and whether it lasts.
package diagnosis

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/markup"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Diagnosis is where the evidence puts a fault.
type Diagnosis = verdicts.Diagnosis

var suspecting = verdicts.Suspecting

var anyStage = suspecting(verdicts.Template, verdicts.Tokenizer, verdicts.Weights, verdicts.ForwardPass, verdicts.Cache, verdicts.Sampler, verdicts.StopLogic, verdicts.Parser).
	Because("nothing in the replies points to a stage")

// promises are the checks that hold whatever the model says, so that their failure points to a stage by itself.
var promises = map[string]Diagnosis{
	"no-cross-talk":    suspecting(verdicts.Cache).Because("a reply holds what only another request's keys and values could give").Surely(),
	"stop-strings":     suspecting(verdicts.StopLogic).Because("the reply is not its own text cut at the stop string").Surely(),
	"token-cap":        suspecting(verdicts.StopLogic).Because("the reply does not keep to max_tokens").Surely(),
	"finish-reason":    suspecting(verdicts.StopLogic).Because("the reason for ending does not fit the reply"),
	"sampler-settings": suspecting(verdicts.Sampler).Because("a setting does not have its effect"),
	"fits-schema":      suspecting(verdicts.Sampler).Because("the grammar did not hold the tokens to the format"),
	"tool-choice":      suspecting(verdicts.Sampler).Because("nothing held the tokens to the tool choice"),
	"sound-logprobs":   suspecting(verdicts.Sampler).Because("the logprobs are not those of the tokens that were chosen"),
	"intact-text":      suspecting(verdicts.Tokenizer).Because("characters are broken where tokens are turned into text"),
	"framing":          suspecting(verdicts.Parser).Because("the reply is put together wrongly"),
	"ordinary-client":  suspecting(verdicts.Parser).Because("the reply is put together wrongly"),
	"reaches-prompt":   suspecting(verdicts.Template).Because("the request is changed or refused before it becomes a prompt"),
	"reasoning-switch": suspecting(verdicts.Template, verdicts.Parser).Because("the switch does not reach both the template and the reasoning parser"),
	"same-rendering":   suspecting(verdicts.Template).Because("the prompt is not the one that the model's template writes"),
	"same-streamed":    suspecting(verdicts.Parser).Because("streamed and unstreamed replies make different things of the model's output"),
}

// afterTokens has the checks that fail when the model is made to say something else, each with its diagnosis if the
// tokens turn out to be the model's own.
var afterTokens = map[string]Diagnosis{
	"stops-at-eos":      suspecting(verdicts.StopLogic).Because("every token is the model's own, but the reply does not end where the turn does").Surely(),
	"no-leak":           unparsed,
	"tool-calls":        unparsed,
	"tool-agreement":    unparsed,
	"fits-distribution": suspecting(verdicts.Sampler).Because("each token is one that the model allows, but they are not drawn in its proportions"),
	"same-prefill":      suspecting(verdicts.Cache, verdicts.ForwardPass).Because("the server scores its own reply differently as a prompt"),
	"deterministic":     anyStage, "fidelity": anyStage, "no-degeneration": anyStage, "no-flat-logits": anyStage, "known-answer": anyStage, "steady-drafts": anyStage,
}

var unparsed = suspecting(verdicts.Parser).Because("every token is the model's own, but its markup is not turned into the right fields")

// AboutTokens reports whether a check fails when the model is made to say something else, so that a replay bears on it.
func AboutTokens(check string) bool {
	_, is := afterTokens[check]
	return is
}

// Of is the diagnosis of one check's failure, from its case alone. wrong are the replies that show it.
func Of(c *history.Case, failure verdicts.Result, wrong []*history.Sample) Diagnosis {
	v := view.Of(c)
	promise, promised := promises[failure.Oracle]
	switch {
	case failure.Diagnosis != nil:
		return *failure.Diagnosis
	case c.Inspection != nil && c.Inspection.Damage.Count > 0 && !promised:
		return suspecting(verdicts.Weights).Because("the files are damaged: %s", c.Inspection.Damage.First[0].Text).Surely()
	case failure.Oracle == "no-flat-logits", len(wrong) > 0 && most(wrong, isWall):
		return notNumbers
	case failure.Oracle == "same-prompt":
		return ofMiscounted(v)
	case failure.Oracle == "usage" && slices.ContainsFunc(samples.Repeats(v.Answered), countChanges):
		return suspecting(verdicts.Cache).Because("the counts change when a prompt is sent again")
	case failure.Oracle == "usage":
		return suspecting(verdicts.Parser).Because("the counts in the reply do not add up")
	case failure.Oracle == "tool-choice":
		return firstOf(ofCounts(v, wrong), promise)
	case promised:
		return promise
	case AboutTokens(failure.Oracle):
		return ofReplies(v, failure.Oracle, wrong)
	}
	return anyStage
}

func countChanges(repeats []*history.Sample) bool {
	counted := samples.Filter(repeats, replies.HasUsage)
	return slices.ContainsFunc(counted, func(s *history.Sample) bool { return replies.PromptCount(s) != replies.PromptCount(counted[0]) })
}

// ofReplies asks first whether the tokens are the model's, since anything can follow from those that are not.
func ofReplies(v *view.Case, check string, wrong []*history.Sample) Diagnosis {
	var strays []*history.Sample
	replays, whole := graded(v, wrong), 0
	for _, g := range replays {
		ratio, _ := g.VariationRatio()
		switch {
		// Other weights, or tools in another spelling, move every margin a little.
		case !v.SameInput(g.Sample) && g.RoughlyAgrees():
			whole++
		case ratio > grading.SuspectVariation, g.FirstWrong() != nil, g.Sample.Asked.Greedy() && (g.FirstSuspect() != nil || oftenFarOff(g)):
			strays = append(strays, g.Sample)
		case g.Whole() || g.RoughlyAgrees():
			whole++
		}
	}
	switch {
	case len(replays) > 0 && most(replays, func(g *grading.Reply) bool { return passesEnd(v, g) }):
		return suspecting(verdicts.StopLogic).Because("the model ends its turn, and the replies go on")
	// Of two repeats that differ, one may well be right.
	case 2*len(strays) > len(replays), check == "deterministic" && len(strays) > 0:
		return OfStrays(v, strays).Refine(ofSoundTwin(v, strays))
	case 2*whole > len(wrong) && afterTokens[check].Settled() && ofCounts(v, wrong).Stages == nil:
		own := afterTokens[check]
		own.Confirmed = (own.Confirmed || own.Allows(verdicts.Parser)) && v.HasEngine()
		return own
	}
	return firstOf(ofCounts(v, wrong), ofSymptoms(v, check, wrong))
}

// oftenFarOff looks at the ambiguous positions too. What a server hides upsets only the next few.
func oftenFarOff(g *grading.Reply) bool {
	const farOff, fewest = 3, 6
	return len(slices.DeleteFunc(slices.Clone(g.Sample.Replay.Positions), func(p history.Position) bool { return grading.Margin(p) < farOff })) >= fewest
}

// ofSymptoms is for replies of which no reference has said whether their tokens are the model's.
func ofSymptoms(v *view.Case, check string, wrong []*history.Sample) Diagnosis {
	if own := firstOf(ofRepeats(v), ofOwnLogprobs(v, wrong)); own.Stages != nil {
		return own
	}
	switch {
	case slices.ContainsFunc(wrong, spellsMarker):
		return suspecting(verdicts.Template).Because("the model spells out a marker that it has no token for, as if its prompt had another model's")
	case most(wrong, func(s *history.Sample) bool { return showsOwnEnd(v, s) }):
		return suspecting(verdicts.StopLogic).Because("the replies stop on the model's end-of-turn token, but show it")
	case afterTokens[check].Allows(verdicts.Parser) && afterTokens[check].Settled() && most(wrong, func(s *history.Sample) bool { return leftUnparsed(v, s) }):
		return suspecting(verdicts.Parser).Because("the model's reasoning or call is whole, but not in its field")
	case most(wrong, outlastsReference):
		return suspecting(verdicts.StopLogic).Because("the replies are the reference's up to where it ends its turn, and then go on")
	// Logprobs would have shown the markers of another template.
	case check == "stops-at-eos" && most(wrong, func(s *history.Sample) bool { return len(s.Reply.Logprobs) > 0 && answersRightly(s) }):
		return suspecting(verdicts.StopLogic).Because("the replies give the right answer, and then go on")
	case check == "same-prefill":
		return afterTokens[check]
	}
	return anyStage.Because("the replies are wrong, and no reference has shown whether their tokens are the model's")
}

func outlastsReference(s *history.Sample) bool {
	theirs := s.ReferenceReply
	return theirs != nil && theirs.FinishReason == "stop" && len(s.Reply.ToolCalls) == 0 && s.Asked.HitCap(s.Reply) &&
		strings.TrimSpace(theirs.Content) != "" && len(s.Reply.Content) > len(theirs.Content) && strings.HasPrefix(s.Reply.Content, theirs.Content)
}

func answersRightly(s *history.Sample) bool {
	return s.Answer != "" && strings.Contains(s.Reply.Content, s.Answer)
}

// leftUnparsed reports whether a reply shows that the model wrote the right thing, which did not reach its field.
func leftUnparsed(v *view.Case, s *history.Sample) bool {
	inContent := s.Reply.InlineReasoning != "" && !s.Reply.StillReasoning && markup.HasReasoningParser(v) || holdsSoundCall(v, s)
	besideRightCalls := len(s.Calls) > 0 && replies.SameCalls(s.Calls, replies.Calls(s.Reply)) && !s.Asked.HitCap(s.Reply)
	return inContent || besideRightCalls || slices.ContainsFunc(v.Answered, func(other *history.Sample) bool { return parsedOtherwise(s, other) })
}

// holdsSoundCall reports whether the content has a call that a parser could have read. It hands on debris as it is.
func holdsSoundCall(v *view.Case, s *history.Sample) bool {
	call := markup.CallIn(v, s)
	text := call.Text[call.Start:]
	if brace := strings.Index(text, "{"); call.Open || brace >= 0 && json.NewDecoder(strings.NewReader(text[brace:])).Decode(new(any)) != nil {
		return false
	}
	return slices.ContainsFunc(replies.ToolNames(s.Asked.Tools), func(name string) bool { return strings.Contains(text, name) })
}

// parsedOtherwise reports whether the other streaming mode makes another reply of what seems the same output.
func parsedOtherwise(s, other *history.Sample) bool {
	if !s.Asked.Greedy() || other.Asked.Stream == s.Asked.Stream || replies.Text(other.Reply) == replies.Text(s.Reply) || samples.RepeatKey(other) != samples.RepeatKey(s) {
		return false
	}
	if s.Reply.Usage != nil && other.Reply.Usage != nil {
		return s.Reply.Usage.CompletionTokens == other.Reply.Usage.CompletionTokens && !s.Asked.HitCap(s.Reply)
	}
	return s.Asked.Stream && replies.MakesCall(s) && replies.IsRight(other, other.Reply)
}

// ofSoundTwin is the diagnosis if a request that got a plainly wrong reply also got the model's own.
func ofSoundTwin(v *view.Case, strays []*history.Sample) Diagnosis {
	for _, stray := range graded(v, strays) {
		twins := samples.Filter(v.Answered, func(s *history.Sample) bool {
			return s.Asked.Greedy() && s.Asked.Stream == stray.Sample.Asked.Stream && samples.RepeatKey(s) == samples.RepeatKey(stray.Sample)
		})
		switch {
		case stray.FirstWrong() == nil || !slices.ContainsFunc(graded(v, twins), isSound):
		case stray.Sample.HadCompany() && v.Reference.Recurrent:
			return suspecting(verdicts.ForwardPass, verdicts.Cache).Because("the same request gets the model's reply alone, and another in a batch, where it may get another's recurrent state")
		case stray.Sample.HadCompany():
			return suspecting(verdicts.ForwardPass).Because("the same request gets the model's reply alone, and another in a batch")
		case len(stray.Sample.Reply.Logprobs) == 0 && stray.RoughlyAgrees():
			return suspecting(verdicts.Cache, verdicts.Sampler).Because("the same request gets the model's reply only at times")
		default:
			return suspecting(verdicts.Cache).Because("what a request gets depends on the requests before it")
		}
	}
	return Diagnosis{}
}

func isSound(g *grading.Reply) bool {
	ratio, _ := g.VariationRatio()
	return g.Whole() && g.FirstSuspect() == nil && ratio <= grading.SuspectVariation
}
