package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// roundTrip follows replies into the next request. It goes by the counts of the prompts, and so asks no skill of the model.
type roundTrip struct {
	// Reasoning skips the check unless a reply that was sent back had some.
	Reasoning bool `json:"reasoning"`
}

func namesPreviousResponse(s *history.Sample) bool {
	return samples.Field(s, "previous_response_id").Exists()
}

func (o *roundTrip) Judge(v *view.Case) Result {
	later := samples.Filter(v.Answered, func(s *history.Sample) bool { return s.Follows > v.Forgotten && s.Follows < s.Number })
	counted := samples.Filter(later, func(s *history.Sample) bool { return replies.HasUsage(s) && replies.HasUsage(v.Sample(s.Follows)) })
	var found verdicts.Findings
	for _, s := range counted {
		earlier := v.Sample(s.Follows)
		facts := []Fact{usageFact("usage", s), usageFact("the turn before", earlier)}
		if growth, least := replies.PromptCount(s)-replies.PromptCount(earlier), leastGrowth(earlier, s); growth < least {
			what := map[bool]string{true: "with previous_response_id", false: "with a reply sent back"}[namesPreviousResponse(s)]
			found.Add(s, fmt.Sprintf("%s, the prompt grows by %d tokens for turns of at least %d", what, growth, least), facts...)
		}
		i := slices.IndexFunc(counted, func(whole *history.Sample) bool {
			return whole.Follows == s.Follows && !namesPreviousResponse(whole)
		})
		// A stored turn may be rendered with or without its reasoning, and spaced otherwise.
		const slack = 8
		if i >= 0 && replies.PromptCount(s)+slack+len(earlier.Reply.Reasoning) < replies.PromptCount(counted[i]) {
			found.Add(s, "with previous_response_id, the prompt is shorter than with the whole conversation", usageFact("usage", s), usageFact("sent whole", counted[i]))
		}
	}
	switch v.RestsOn(verdicts.OnUsage); {
	case v.Served.EstimatesCounts():
		return skipEstimates()
	case found.Any():
		return found.Failure(counted)
	case len(later) == 0:
		return verdicts.Skip(history.FeatureSkill, "no reply was one to go on from")
	case len(counted) == 0:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	case o.Reasoning && !slices.ContainsFunc(counted, func(s *history.Sample) bool { return replies.HasReasoning(v.Sample(s.Follows)) }):
		return verdicts.Skip(history.FeatureReasoning, "the server shows no reasoning on /v1%s", counted[0].Response.API.Path())
	}
	return Pass.Because("%s the next prompt, with what follows", words.Plural(len(counted), "reply reaches", "replies reach"))
}

// leastGrowth counts a token for each word of the new turns, less the reasoning, which a template may leave out.
func leastGrowth(earlier, s *history.Sample) (tokens int) {
	tokens = len(strings.Fields(replies.FinalText(earlier.Reply)))
	for _, message := range s.Asked.Messages[min(len(earlier.Asked.Messages)+1, len(s.Asked.Messages)):] {
		tokens += len(strings.Fields(message.Text))
	}
	// Some tokenizers join a few words into one token.
	return tokens * 3 / 4
}
