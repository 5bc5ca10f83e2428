package server

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
)

const (
	maxTopLogprobs = 20
	maxTemperature = 100
	maxChoices     = 32
	maxStops       = 64
	maxStopBytes   = 1024
)

// job is a completion request of either kind, checked and ready to run.
type job struct {
	generate.Request
	api          API
	inherited    [2]int // see Plan, as for the next two
	batch        [][]int32
	place        int
	text         *string // of a plain prompt, unless it was given as ids
	echo         *echo   // nil unless the reply starts with the prompt
	chat         []byte  // the body, if it is a chat request or has been translated to one
	choices      int
	stream       bool
	includeUsage bool
	tokenIDs     bool
}

// readJob reads the parameters that both completion routes share.
func (s *server) readJob(f *fields, defaultCap, lowestCap int) job {
	refuseUnsupported(f)
	choices := f.integer("n", 1, 1, maxChoices)
	refuseUnless(f, "best_of", strconv.Itoa(choices))
	maxTokens := f.integer("max_tokens", defaultCap, lowestCap, math.MaxInt)
	return job{
		Request: generate.Request{
			MaxTokens: f.integer("max_completion_tokens", maxTokens, lowestCap, math.MaxInt),
			Sampling: sample.Settings{
				Temperature: f.number("temperature", 1, 0, maxTemperature),
				TopK:        max(0, f.integer("top_k", 0, -1, math.MaxInt)), // vLLM's "off" is -1
				TopP:        f.number("top_p", 1, 0, 1),
				MinP:        f.number("min_p", 0, 0, 1),
				Seed:        readSeed(f),
			},
			Adjustments: readAdjustments(f, s.Info.VocabSize),
			Constraint:  constrain.Rules{JSON: readResponseFormat(f)},
			Stops:       readStops(f),
			IgnoreEOS:   f.boolean("ignore_eos"),
		},
		choices:      choices,
		stream:       f.boolean("stream"),
		includeUsage: f.boolean("stream_options.include_usage"),
		tokenIDs:     f.boolean("return_token_ids"),
	}
}

// setPrompt takes the prompt from the named field, and lowers the cap to the room that it leaves.
func (j *job) setPrompt(name string, prompt []int32, model Info) error {
	if len(prompt) == 0 {
		return badField(name, "invalid_value", "%s must give at least one token", name)
	}
	if needed := len(prompt) + min(j.MaxTokens, 1); needed > model.ContextLength {
		return contextExceeded(name, needed, model.ContextLength)
	}
	// Some tokenizers have a few added tokens for which the model was never given rows.
	if id := slices.Max(prompt); int(id) >= model.VocabSize {
		return badField(name, "invalid_value", "%s gives token %d, but the model has only %d tokens", name, id, model.VocabSize)
	}
	j.Prompt = prompt
	j.MaxTokens = min(j.MaxTokens, model.ContextLength-len(prompt))
	return nil
}

func readSeed(f *fields) int64 {
	value := f.get("seed")
	if value.Type == gjson.Null {
		return rand.Int64()
	}
	seed, ok := wholeNumber(value)
	if !ok {
		f.reject("seed", "a signed 64-bit integer", value)
	}
	return seed
}

func readStops(f *fields) []string {
	value := f.get("stop")
	if value.Type == gjson.Null {
		return nil
	}
	if value.IsObject() || value.Get("#").Int() > maxStops {
		f.reject("stop", fmt.Sprintf("a string or a list of at most %d strings", maxStops), value)
		return nil
	}
	var stops []string
	for _, stop := range value.Array() {
		if stop.Type != gjson.String || stop.Str == "" || len(stop.Str) > maxStopBytes {
			f.reject("stop", fmt.Sprintf("made of strings of 1 to %d bytes", maxStopBytes), stop)
		}
		stops = append(stops, stop.Str)
	}
	return stops
}

// refuseUnsupported rejects the well-known parameters that would change the reply and that the
// engine does not implement. Ignoring one would make the reference silently wrong.
func refuseUnsupported(f *fields) {
	for _, parameter := range []struct {
		name    string
		neutral []string // values that change nothing, as compact JSON
	}{
		{"functions", []string{`[]`}},
		{"function_call", []string{`"none"`, `"auto"`}},
		{"modalities", []string{`["text"]`}},
		{"web_search_options", nil},
		{"suffix", []string{`""`}},
		{"min_tokens", []string{`0`}},
		{"stop_token_ids", []string{`[]`}},
		{"include_stop_str_in_output", []string{`false`}},
		{"skip_special_tokens", []string{`true`}},
		{"use_beam_search", []string{`false`}},
		{"typical_p", []string{`1`}},
		{"mirostat", []string{`0`}},
		{"bad_words", []string{`[]`}},
		{"grammar", []string{`""`}},
		{"allowed_token_ids", nil},
		{"truncate_prompt_tokens", nil},
		{"prompt_logprobs", nil},
		{"json_schema", nil},
		{"structured_outputs", nil},
		{"guided_json", nil},
		{"guided_regex", nil},
		{"guided_choice", nil},
		{"guided_grammar", nil},
	} {
		refuseUnless(f, parameter.name, parameter.neutral...)
	}
}

// refuseUnless rejects a parameter that is present with any but the given values.
func refuseUnless(f *fields, name string, neutral ...string) {
	value := f.get(name)
	same := func(text string) bool {
		if other := gjson.Parse(text); other.Type == gjson.Number {
			return value.Type == gjson.Number && value.Num == other.Num
		}
		return value.Get("@ugly").Raw == text
	}
	if value.Type == gjson.Null || slices.ContainsFunc(neutral, same) {
		return
	}
	remedy := "leave it out"
	if len(neutral) > 0 {
		remedy += " or send " + neutral[0]
	}
	f.fail(badField(name, "unsupported_parameter", "the engine does not support %s: %s", name, remedy))
}
