package oracles

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/compare"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// sameOnEveryAPI compares greedy replies of Responses and Messages with chat's. A server may word the prompt otherwise
// there, and then the reply may differ too, but the prompt may not lose content.
type sameOnEveryAPI struct{}

func (*sameOnEveryAPI) Judge(v *view.Case) Result {
	var found verdicts.Findings
	var judged, reworded, missed []*history.Sample
	var unsettled []Evidence
	equal, tied := 0, 0
	greedy := samples.Filter(v.Answered, samples.IsGreedy)
	for _, s := range greedy {
		i := slices.IndexFunc(greedy, func(chat *history.Sample) bool {
			return chat.Response.API == wire.Chat && bytes.Equal(history.Essentials(chat.Request), history.Essentials(s.Request))
		})
		if s.Response.API == wire.Chat || i < 0 {
			continue
		}
		chat := greedy[i]
		judged = append(judged, s)
		facts := []Fact{{Label: "through chat", Text: words.Reply(chat.Reply)}}
		if replies.HasUsage(chat) && replies.HasUsage(s) {
			facts = append(facts, usageFact("usage", s), usageFact("chat's usage", chat))
		}
		if s.Checkable() && replies.IsRight(chat, chat.Reply) && !replies.IsRight(s, s.Reply) {
			missed = append(missed, s)
		}
		switch fault := lostOnTheWay(v, chat, s); {
		case fault != "":
			found.Add(s, fault, facts...)
		case shownText(chat.Reply, s.Reply) == shownText(s.Reply, chat.Reply):
			if !replies.IsBlank(s.Reply) {
				equal++
			}
		case replies.PromptCount(chat) != replies.PromptCount(s) || chat.Reply.Reasoned() != s.Reply.Reasoned() && s.Asked.Effort != "":
			reworded = append(reworded, s)
		default:
			switch d := weighAcrossAPIs(v, chat, s); {
			case d.Verdict == Pass:
				tied++
			// The sampler's settings may have been turned off on one API alone.
			case d.Verdict == Fail && len(chat.Neutral)+len(s.Neutral) == 0:
				found.Add(s, "the reply parts from chat's by more than a near tie, though the prompts count the same", append(facts, d.Facts...)...)
			default:
				unsettled = append(unsettled, verdicts.EvidenceOf(s, append(facts, d.Facts...)...))
			}
		}
	}
	// A weak model may miss an answer once its prompt is worded otherwise, but not every one that it otherwise gives.
	const convincing = 4
	alwaysMissed := missed != nil && !slices.ContainsFunc(judged, func(s *history.Sample) bool { return s.Checkable() && replies.IsRight(s, s.Reply) })
	if prompts := len(samples.ByPrompt(missed)); alwaysMissed && prompts >= convincing {
		for _, s := range missed {
			found.Add(s, fmt.Sprintf("%d prompts get the right reply through chat, and none here", prompts), verdicts.Expectation(s.Answer, s.Calls)...)
		}
	}
	switch v.Needs.Round = alwaysMissed; {
	case found.Any():
		return found.Failure(judged)
	case len(judged) == 0:
		return Inconclusive.Because("no greedy request was answered through both chat and another API; repeat a step with again and api")
	case equal == 0 && len(reworded) == len(judged):
		return verdicts.Skip(history.FeatureRequest, "the server words these prompts otherwise on /v1%s, so their replies cannot be compared; the counts show no loss", judged[0].Response.API.Path())
	case equal == 0:
		v.AskForAnotherTry(judged)
		return Inconclusive.Because("no reply took the same path as chat's, and a near tie cannot be told from damage; verbatim steps, with logprobs on chat's, would tell").Showing(unsettled...)
	}
	return Pass.Because("%s the same as through chat", words.Plural(equal, "reply is", "replies are")).
		Noting(tied+len(unsettled) > 0, "%s at what may be a near tie", words.Plural(tied+len(unsettled), "other parts", "others part")).
		Noting(len(reworded) > 0, "%s a prompt that is worded otherwise", words.Plural(len(reworded), "other has", "others have"))
}

// shownText leaves out reasoning that the other reply lacks, as these APIs may keep it to themselves.
func shownText(reply, other wire.Reply) string {
	if other.Reasoning == "" {
		reply.Reasoning = ""
	}
	return replies.Text(reply)
}

// lostOnTheWay says what the translation has done to the prompt, or to a generation that the counts show to be chat's.
func lostOnTheWay(v *view.Case, chat, s *history.Sample) string {
	ours, theirs := s.Reply, chat.Reply
	if ours.Usage == nil || theirs.Usage == nil {
		return ""
	}
	// Definitions are encoded anew, and a template may say much more when it is to think.
	const slack, slackPerTool = 8, 12
	missing := theirs.Usage.PromptTokens - ours.Usage.PromptTokens
	if missing > slack+slackPerTool*len(replies.ToolNames(s.Asked.Tools)) && theirs.Reasoned() == ours.Reasoned() && !v.Served.EstimatesCounts() {
		return fmt.Sprintf("the prompt has %d tokens fewer than through chat", missing)
	}
	if ours.Usage.CompletionTokens != theirs.Usage.CompletionTokens || s.Asked.HitCap(ours) {
		return ""
	}
	holds := func(text, part string) bool {
		return replies.Trimmed(part) != "" && strings.Contains(replies.WithoutSpace(text), replies.WithoutSpace(part))
	}
	switch {
	case ours.Reasoning == "" && holds(ours.Content, theirs.Reasoning) && !holds(theirs.Content, theirs.Reasoning):
		return "what chat gives as reasoning arrives as text"
	case len(ours.ToolCalls) < len(theirs.ToolCalls):
		return "a call that chat gives is missing from a reply of the same length"
	case replies.Trimmed(ours.Content) == "" && replies.Trimmed(theirs.Content) != "":
		return "the text that chat gives is missing from a reply of the same length"
	}
	return ""
}

// weighAcrossAPIs falls back on chat's logprobs alone, as the other APIs seldom have any.
func weighAcrossAPIs(v *view.Case, chat, s *history.Sample) compare.Difference {
	// No cache or batch moves the gap between two tokens by as many nats.
	const widestTie = 1.5
	d := compare.Replies(v, chat, s, nil)
	ours, theirs := replies.Trimmed(s.Reply.Content), replies.Trimmed(chat.Reply.Content)
	spelled, _ := replies.LogprobText(chat.Reply)
	at := strings.LastIndex(spelled, theirs)
	if d.Verdict != Inconclusive || at < 0 || ours == theirs || chat.Reply.Reasoned() || replies.MakesCall(chat) || replies.MakesCall(s) {
		return d
	}
	for i := 0; i < min(len(ours), len(theirs)) && ours[i] == theirs[i]; i++ {
		at++
	}
	// The texts may have come by other tokens, which parted a little earlier.
	const lookBack = 3
	sure := 0
	for i, entry := range chat.Reply.Logprobs {
		if sure++; len(entry.Top) < 2 || !(entry.Logprob-entry.Top[1].Logprob > widestTie) {
			sure = 0
		}
		if at -= len(entry.Bytes); at < 0 {
			if sure >= min(lookBack, i+1) {
				return compare.Difference{Verdict: Fail, Facts: append(d.Facts, verdicts.Factf("why it counts", "by chat's logprobs, %q leads there by %.1f nats", entry.Bytes, entry.Logprob-entry.Top[1].Logprob))}
			}
			break
		}
	}
	return d
}
