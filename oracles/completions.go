package oracles

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/compare"
	"github.com/inferdiff/inferdiff/oracles/internal/judge"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// completions holds /v1/completions to the rules of chat replies, and expects one greedy text from a prompt however it is sent.
type completions struct{}

// textComparison gathers how texts that should be the same turn out.
type textComparison struct {
	plain       *view.Case
	found       verdicts.Findings
	unsettled   []Evidence
	equal, tied int
}

func (*completions) Judge(v *view.Case) Result {
	c := textComparison{plain: completionsOf(v)}
	for _, s := range c.plain.Samples {
		if s.Reply.Error != nil {
			c.found.Add(s, "an error in place of the reply: "+words.Quote(s.Reply.Error.Message))
		} else if !s.Reply.Answered {
			c.found.Add(s, strings.Join(s.Reply.Defects, "; "), verdicts.BodyFacts(s)...)
		}
		c.found.Add(s, misframed(s), verdicts.BodyFacts(s)...)
	}
	findLapses(&c.found, v, c.plain.Samples)
	for _, s := range samples.Filter(c.plain.Answered, samples.IsGreedy) {
		if !c.found.Has(s) {
			c.withAlone(s)
		}
	}
	for _, chat := range v.Answered {
		c.withChat(chat)
	}
	if c.found.Any() {
		return c.found.Failure(v.Samples)
	}
	single := *c.plain
	single.Answered = samples.Filter(single.Answered, func(s *history.Sample) bool { return !isBatch(s) && !echoes(s) })
	for _, check := range []judge.Oracle{&finishReason{}, &tokenCap{}} {
		if result := check.Judge(&single); result.Verdict == Fail {
			return result
		}
	}
	if slices.ContainsFunc(single.Answered, func(s *history.Sample) bool { return stopsOf(s) != nil }) {
		return (&stopStrings{}).Judge(&single)
	}
	return c.result(v)
}

func (c *textComparison) result(v *view.Case) Result {
	switch {
	case c.unsettled != nil:
		return Inconclusive.Because("%s from the same prompt's, and only logprobs could tell a near tie from damage",
			words.Plural(len(c.unsettled), "text parts", "texts part")).Showing(c.unsettled...)
	case c.equal > 0:
		return Pass.Because("%s the same however the prompt is sent", words.Plural(c.equal, "text is", "texts are")).
			Noting(c.tied > 0, "%s at what may be a near tie", words.Plural(c.tied, "other parts", "others part"))
	case c.tied == 0 && len(v.Answered) > 0 && !v.HasEngine():
		return verdicts.Skip(history.FeatureReference, "only the bundled engine can render a chat request as a prompt")
	case c.tied == 0 && slices.ContainsFunc(v.Samples, func(s *history.Sample) bool { return s.Reply.Error != nil }):
		return verdicts.Skip(history.FeatureRequest, "the server refuses the completions that there were to compare")
	case c.tied == 0 && !v.Target.Streaming:
		return verdicts.Skip(history.FeatureStreaming, "the server does not stream")
	}
	return Inconclusive.Because("no prompt got the same text twice, blank ones aside")
}

// withAlone compares a stream, an echo or each choice of a batch with the plain reply to its prompt.
func (c *textComparison) withAlone(s *history.Sample) {
	prompts := promptsOf(s, "prompt")
	if prompt := gjson.Parse(prompts[0]); echoes(s) && !isBatch(s) && prompt.Type == gjson.String {
		// A server may show the BOS that it added.
		if strings.Contains(s.Reply.Content, prompt.Str) {
			c.equal++
		} else {
			c.found.Add(s, "echo is ignored")
		}
		return
	}
	if !s.Asked.Stream && !isBatch(s) || stopsOf(s) != nil || s.Asked.Choices != len(prompts) {
		return
	}
	for i, choice := range replies.Choices(s) {
		alone := aloneFor(c.plain.Answered, s, prompts[i])
		if alone == nil {
			continue
		}
		fault := ""
		if choice.Content != alone.Reply.Content && s.Asked.Stream && replies.Text(choice) != replies.Text(alone.Reply) {
			fault = misreported(nil, alone.Reply, choice)
		}
		for j, prompt := range prompts {
			if other := aloneFor(c.plain.Answered, s, prompt); other != nil && choice.Content == other.Reply.Content && choice.Content != alone.Reply.Content && !replies.IsBlank(choice) {
				fault = fmt.Sprintf("choice %d has the text of prompt %d", i, j)
			}
		}
		c.found.Add(s, fault, Fact{Label: "alone", Text: words.Reply(alone.Reply)})
		c.weigh(s, choice.Content, alone, alone.Reply.Content, "alone and unstreamed")
	}
}

// withChat compares the completions of a chat request's rendered prompt, as text or ids, with each other and its reply.
func (c *textComparison) withChat(chat *history.Sample) {
	var first *history.Sample
	for _, s := range c.plain.Answered {
		if s.Round != chat.Round || s.Variant != chat.Variant || asksLogprobs(s) || first != nil && bytes.Equal(s.Request, first.Request) {
			continue
		}
		// Where the counts of chat differ too, it is the server's template or tokenizer, which same-prompt reports.
		counted, asIDs := replies.PromptCount(s), samples.Field(s, "prompt").IsArray()
		if extra := counted - chat.PromptTokens; counted > 0 && extra != 0 {
			// One more is a BOS of the server's own.
			if extra != 1 && (asIDs || replies.PromptCount(chat) == chat.PromptTokens) {
				c.found.Add(s, fmt.Sprintf("a prompt of %d tokens counts %d, so it does not reach the model as it was sent", chat.PromptTokens, counted))
			}
			continue
		}
		if first != nil {
			c.weigh(s, s.Reply.Content, first, first.Reply.Content, "in its other form")
			continue
		}
		first = s
		// Chat takes markup and the white space around it out of a reply, and may hold back its end.
		text, samePrompt := s.Reply.Content, !chat.Dated && slices.Contains([]int{0, chat.PromptTokens}, replies.PromptCount(chat))
		if replies.Trimmed(text) == replies.Trimmed(chat.Reply.Content) || samePrompt && !chat.Reply.Reasoned() && !anyTag.MatchString(text) && chat.Reply.FinishReason == "stop" {
			indent := text[:len(text)-len(strings.TrimLeft(text, " \n"))]
			c.weigh(s, indent+strings.TrimSpace(text), s, indent+strings.TrimSpace(chat.Reply.Content), "as chat")
		}
	}
}

func asksLogprobs(s *history.Sample) bool { return samples.Field(s, "logprobs").Int() > 0 }

// weigh compares the text of s with another, by the logprobs of any request with the prompt of like.
func (c *textComparison) weigh(s *history.Sample, text string, like *history.Sample, other, how string) {
	if text == other {
		if strings.TrimSpace(text) != "" {
			c.equal++
		}
		return
	}
	facts := []Fact{{Label: "its text", Text: words.Quote(text)}, {Label: how, Text: words.Quote(other)}, compare.FirstDifference(text, other)}
	i := slices.IndexFunc(c.plain.Answered, func(scored *history.Sample) bool {
		return len(scored.Reply.Logprobs) > 0 && samples.Field(scored, "prompt").Raw == samples.Field(like, "prompt").Raw
	})
	switch {
	case i < 0:
		c.unsettled = append(c.unsettled, verdicts.EvidenceOf(s, facts...))
	case sureUntilParting(c.plain.Answered[i].Reply, text, other):
		c.found.Add(s, "a prompt gets another text than "+how+", where the server's own logprobs show no near tie", facts...)
	default:
		c.tied++
	}
}

// sureUntilParting reports whether a reply is far ahead with every token, up to and with that at which two texts part.
func sureUntilParting(scored wire.Reply, a, b string) bool {
	// A default penalty, which logprobs need not show, can close a smaller lead.
	const sureLead = 3
	spelled := ""
	for _, entry := range scored.Logprobs {
		if len(entry.Top) < 2 || !replies.SameToken(entry.Top[0], entry.Candidate) || !(entry.Top[0].Logprob-entry.Top[1].Logprob > sureLead) {
			return false
		}
		// An entry past the text is its end, and any other that the text does not spell is a token that it hides.
		if spelled == scored.Content {
			return (a == spelled) != (b == spelled)
		}
		if spelled += string(entry.Bytes); !strings.HasPrefix(scored.Content, spelled) {
			return false
		}
		if inA, inB := strings.HasPrefix(a, spelled), strings.HasPrefix(b, spelled); !inA || !inB {
			return inA || inB
		}
	}
	return false
}
