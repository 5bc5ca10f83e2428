package oracles

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/scripts"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// asScripted wants back the turn that a puppet said. Where its text has no one reading, the modes must agree and no word may vanish.
type asScripted struct{}

// maskedByGrammar names what goes untested where a server keeps the model from its script.
const maskedByGrammar = "what the server's grammar forbids"

func (*asScripted) Judge(v *view.Case) Result {
	scripted := samples.Filter(v.Answered, isScripted)
	refused := len(samples.Filter(v.Samples, func(s *history.Sample) bool { return isScripted(s) && replies.RejectsInvalid(s) }))
	reader := scripts.NewReader()
	var found verdicts.Findings
	var judged []*history.Sample
	var masks []string
	var doubtful, alike int
	var cause *verdicts.Diagnosis
	for _, s := range scripted {
		fault, facts := scriptFault(reader, s, scripted)
		if fault != "" {
			departure, tokens := departureOf(v, s, scripted)
			if departure != "" && s.Script.FailedControl == "" && (s.Asked.Tools != "" || s.Asked.Steered) {
				masks = append(masks, departure)
				continue
			}
			cause = cmp.Or(cause, causeOf(s, departure != ""))
			found.Add(s, cmp.Or(s.Script.FailedControl, fault), slices.Concat(scriptFacts(reader, s), facts, []Fact{{Label: "tokens", Text: tokens}})...)
		}
		if judged = append(judged, s); reader.Doubt(s) != "" {
			doubtful++
		} else if len(reader.Readings(s)) > 0 {
			alike++
		}
	}
	result := Pass.Because("%s as scripted", words.Plural(len(judged), "reply is", "replies are"))
	switch {
	case len(v.Needs.Traces) > 0:
		return Inconclusive.Because("the server has yet to say which tokens the model said")
	case found.Any():
		result = found.Failure(judged)
		result.Diagnosis = cause
	case len(judged) == 0 && masks != nil:
		return verdicts.Skip(history.FeatureRequest, "the server's grammar forbids the reply: %s", masks[0]).Without(maskedByGrammar)
	case len(judged) == 0 && refused > 0:
		return Pass.Because("the server answers with an error, so nothing is lost silently")
	case len(judged) == 0:
		return Inconclusive.Because("no reply was scripted")
	case doubtful == len(judged):
		result = Pass.Because("the text has no one reading, and %s nothing", words.Plural(doubtful, "reply loses", "replies lose"))
	}
	if masks != nil {
		result = result.Noting(true, "the server's grammar forbids %s: %s", words.Replies(len(masks)), masks[0]).Without(maskedByGrammar)
	}
	return result.Noting(alike > 0, "the template writes a value of %s as it does another that fits the schema, so either may come", words.Replies(alike)).
		Noting(refused > 0, "the server answers %s with an error, where the text has no one reading", words.Plural(refused, "request", "requests"))
}

func causeOf(s *history.Sample, departs bool) *verdicts.Diagnosis {
	switch {
	case departs:
		return new(verdicts.Suspecting(verdicts.Template, verdicts.Tokenizer, verdicts.Weights).Because("the model does not say its script"))
	case s.Script.Then != "" || scripts.Said(s) != string(s.Script.Text):
		return new(verdicts.Suspecting(verdicts.StopLogic, verdicts.Parser).Because("the reply is not the script up to where it must end"))
	}
	return new(verdicts.Suspecting(verdicts.Parser).Because("the scripted text is not read as the turn that it stands for"))
}

func isScripted(s *history.Sample) bool { return s.Script != nil }

// scriptFault judges a reply by itself, and then a stream by the unstreamed reply.
func scriptFault(reader scripts.Reader, s *history.Sample, all []*history.Sample) (string, []Fact) {
	for _, choice := range replies.Choices(s) {
		if fault := cmp.Or(reader.Fault(s, choice), s.Script.FailedControl); fault != "" {
			return fault, nil
		}
	}
	// A stream cannot take back the start of a call that then turns out broken or cut.
	if !s.Asked.Stream || s.Script.Broken || scripts.Said(s) != string(s.Script.Text) || reader.Doubt(s) == "" && len(reader.Readings(s)) == 0 {
		return "", nil
	}
	key := samples.KeyWithout()
	i := slices.IndexFunc(all, func(other *history.Sample) bool { return !other.Asked.Stream && key(other) == key(s) })
	if i < 0 {
		return "", nil
	}
	return scripts.Disagreement(all[i].Reply, s.Reply), []Fact{{Label: "unstreamed", Text: words.Reply(all[i].Reply)}}
}

// departureOf says where the model left its script before the reply ended, or is "", and what is known of its tokens.
// One trace serves all the requests with the same script.
func departureOf(v *view.Case, s *history.Sample, all []*history.Sample) (departure, known string) {
	key := samples.KeyWithout("stop", "max_tokens", "max_completion_tokens")
	first := all[slices.IndexFunc(all, func(other *history.Sample) bool { return key(other) == key(s) })]
	if first.Trace == nil && v.End == nil && (v.Target.Logprobs || v.Target.TokenIDs) && !slices.Contains(v.Needs.Traces, first.Number) {
		v.Needs.Traces = append(v.Needs.Traces, first.Number)
	}
	at, tells := scripts.Departure(s.Script, *cmp.Or(first.Trace, new(wire.Reply)))
	if !tells {
		return "", "the server does not name them, so its grammar cannot be told from its parser"
	}
	v.RestsOn(verdicts.OnLogprobs)
	before := s.Script.Spelled(at)
	if at < 0 || len(before) > len(scripts.Said(s)) || s.Asked.Cap > 0 && at >= s.Asked.Cap {
		return "", "the model said those of its script, so the fault lies in how the server reads them"
	}
	const context = 30
	departure = fmt.Sprintf("the model does not say %q after %q", s.Script.Spelled(at + 1)[len(before):], before[max(0, len(before)-context):])
	return departure, departure + "; is this the puppet that the server has loaded?"
}

func scriptFacts(reader scripts.Reader, s *history.Sample) []Fact {
	facts := []Fact{{Label: "the model said", Text: words.Quote(scripts.Said(s))}}
	if doubt := reader.Doubt(s); doubt != "" {
		return append(facts, verdicts.Factf("expected", "any reading that keeps its words, as %s", doubt))
	}
	turn := s.Script.Turn
	expected := wire.Reply{Reasoning: turn.Reasoning, Content: turn.Content}
	for _, call := range turn.Calls {
		expected.ToolCalls = append(expected.ToolCalls, wire.ToolCall{Name: call.Name, Arguments: call.Arguments})
	}
	label := map[bool]string{true: "expected", false: "the whole turn"}[scripts.Said(s) == string(s.Script.Text)]
	return append(facts, Fact{Label: label, Text: words.Reply(expected)})
}
