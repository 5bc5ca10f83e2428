package oracles

import (
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// countTokens holds the route that counts a prompt to the usage of the same request. Agents decide by it when to compact a conversation.
type countTokens struct{}

func (*countTokens) Judge(v *view.Case) Result {
	asked := samples.Filter(v.Answered, func(s *history.Sample) bool { return s.Count != nil })
	offered := samples.Filter(asked, func(s *history.Sample) bool { return !s.Count.LacksRoute() })
	switch {
	case len(asked) == 0:
		return verdicts.Skip(history.FeatureCounting, "only /v1/responses and /v1/messages have a route that counts a prompt")
	case len(offered) == 0:
		return verdicts.Skip(history.FeatureCounting, "the server has no /v1%s (HTTP %d)", asked[0].Response.API.CountPath(), asked[0].Count.Status)
	}
	var found verdicts.Findings
	compared, widest := 0, 0
	for _, s := range offered {
		count, used := gjson.GetBytes(s.Count.Body, "input_tokens"), replies.PromptCount(s)
		route, gap := "/v1"+s.Response.API.CountPath(), max(int(count.Int())-used, used-int(count.Int()))
		facts := []Fact{{Label: "sent to be counted", Text: words.Quote(string(s.Count.Sent))}, {Label: "answer", Text: words.Quote(string(s.Count.Body))}}
		switch failure := s.Count.Failure; {
		case failure != nil && !failure.ByServer:
			return Error.Because("%s: %s", route, failure.Message)
		case s.Count.Status != http.StatusOK || count.Type != gjson.Number:
			found.Add(s, fmt.Sprintf("%s gives no input_tokens for a request that is served (HTTP %d)", route, s.Count.Status), facts...)
		case used == 0:
		// Anthropic calls the count an estimate, which may be off by a little.
		case gap > 4+used/10:
			found.Add(s, fmt.Sprintf("%s counts %d tokens in a prompt whose usage is %d", route, count.Int(), used), facts...)
		default:
			compared, widest = compared+1, max(widest, gap)
		}
	}
	switch v.RestsOn(verdicts.OnUsage); {
	case found.Any():
		return found.Failure(offered)
	case compared == 0:
		return verdicts.Skip(history.FeatureUsage, "the replies have no usage to compare a count with")
	}
	return Pass.Because("%s counted as in the usage", words.Plural(compared, "prompt is", "prompts are")).Noting(widest > 0, "a count is off by %d", widest)
}
