package oracles

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// servedOn returns the raw requests to an OpenAI route that got a reply with no error status.
func servedOn(v *view.Case, route string) []*history.Sample {
	return samples.Filter(v.Samples, func(s *history.Sample) bool {
		return s.Route != nil && strings.HasSuffix(s.Route.Path, "/v1"+route) && s.Response.Failure == nil && s.Reply.Error == nil
	})
}

// findLapses keeps an error from passing for a missing feature, where the server has served that very request.
func findLapses(found *verdicts.Findings, v *view.Case, served []*history.Sample) {
	for _, s := range v.Samples {
		if s.Reply.Error != nil && (s.Response.Refused() || s.Response.Status == http.StatusNotFound) &&
			slices.ContainsFunc(served, func(other *history.Sample) bool { return bytes.Equal(other.Request, s.Request) }) {
			found.Add(s, "the server turns down a request that it also served: "+words.Quote(s.Reply.Error.Message))
		}
	}
}

// promptsOf returns the JSON of each prompt in a field, which holds a string or a list of ids, or a batch of those.
func promptsOf(s *history.Sample, field string) (prompts []string) {
	value := samples.Field(s, field)
	if !value.IsArray() || value.Get("0").Type == gjson.Number {
		return []string{value.Raw}
	}
	for _, prompt := range value.Array() {
		prompts = append(prompts, prompt.Raw)
	}
	return prompts
}

// completionsOf returns the case with its plain completions for samples, read as chat replies are, so that the checks
// of those apply. A batch asks for a choice for each prompt.
func completionsOf(v *view.Case) *view.Case {
	plain := history.Case{Plan: v.Plan, Target: v.Target, Served: v.Served}
	for _, raw := range servedOn(v, "/completions") {
		s := *raw
		s.Asked, s.Reply = history.ReadRequest(s.Request), wire.ParseCompletion(s.Response.Status, s.Response.ContentType, s.Response.Body)
		if s.Asked.Choices *= len(promptsOf(&s, "prompt")); !s.Asked.Stream || v.Target.Streaming {
			plain.Samples = append(plain.Samples, &s)
		}
	}
	within := view.Of(&plain)
	within.Implicit = true
	return within
}

func isBatch(s *history.Sample) bool { return len(promptsOf(s, "prompt")) > 1 }

func echoes(s *history.Sample) bool { return samples.Field(s, "echo").Bool() }

// aloneFor returns the first unstreamed request that is like another, but for having only the given prompt, or nil.
func aloneFor(list []*history.Sample, s *history.Sample, prompt string) *history.Sample {
	key := samples.KeyWithout("prompt")
	for _, other := range list {
		if !other.Asked.Stream && samples.Field(other, "prompt").Raw == prompt && key(other) == key(s) {
			return other
		}
	}
	return nil
}
