// Package oracles judges recorded cases. An oracle is a pure function of one case's history: it
// does no I/O, and where it lacks evidence it says what it needs, for the runner to fetch.
// Each file is one oracle, and List names them all. What they share is in the packages under internal.
package oracles

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/judge"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Oracle describes a check that scenarios can name.
type Oracle struct {
	Name        string
	Description string
	build       func() judge.Oracle
}

// List returns every oracle.
func List() []Oracle {
	return []Oracle{
		{"fidelity", "greedy tokens and logprobs match the reference's, within rounding noise", func() judge.Oracle { return &fidelity{} }},
		{"deterministic", "repeats of a greedy request get the same reply, near ties aside", func() judge.Oracle { return &deterministic{} }},
		{"stops-at-eos", "no reply runs on past the end of its turn", func() judge.Oracle { return &stopsAtEOS{} }},
		{"no-leak", "no control marker, mangled marker or bare role line shows in a reply; runs on every case", func() judge.Oracle { return &noLeak{} }},
		{"no-degeneration", "no reply is one repeated token, a loop, stray script or blank", func() judge.Oracle { return &noDegeneration{TrustReference: true} }},
		{"no-flat-logits", "logprobs are finite, and neither uniform nor frozen", func() judge.Oracle { return &noFlatLogits{} }},
		{filesOrEngineName, "the weight files are sound; and if other checks fail, whether the files or the engine are at fault", func() judge.Oracle { return &filesOrEngine{} }},
		{scenarios.Expect, "a step's own assertions hold", func() judge.Oracle { return &expect{} }},
		{"known-answer", "replies hold the right answer, unless the model itself misses it", func() judge.Oracle { return &knownAnswer{AtLeast: 1, TrustReference: true, TrustSentinels: true} }},
		{"tool-calls", "tool calls fit their schema, and are those expected, the reference's and the other streaming mode's", func() judge.Oracle { return &toolCalls{AtLeast: 0.75} }},
		{"tool-agreement", "over many requests, tools are called as often as on the reference, and as validly", func() judge.Oracle { return &toolAgreement{} }},
		{"steady-drafts", "speculation still has its drafts accepted after the hard requests", func() judge.Oracle { return &steadyDrafts{} }},
		{HeadDrafts, "drafts are accepted as often as those of the model's own MTP head would be", func() judge.Oracle { return &headDrafts{} }},
		{"batched", "streams that were sent at once were generated at once", func() judge.Oracle { return &batched{} }},
		{"cache-hit", "a repeated prompt came from the prefix cache", func() judge.Oracle { return &cacheHit{} }},
		{"whole-prompt", "the server counts the whole prompt, and cuts nothing silently", func() judge.Oracle { return &wholePrompt{} }},
		{"framing", "chunks, events, choices and the ids of tool calls keep to the protocol; runs on every case", func() judge.Oracle { return &framing{} }},
		{"ordinary-client", "go-openai and the makers' SDKs read every reply as it was sent; runs on every case", func() judge.Oracle { return &ordinaryClient{} }},
		{"finish-reason", "the finish reason fits the body, the count and max_tokens; runs on every case", func() judge.Oracle { return &finishReason{} }},
		{"usage", "token counts add up, and are the same on a repeat; runs on every case", func() judge.Oracle { return &usage{} }},
		{"no-cross-talk", "no reply holds a random value from another request; runs on every case", func() judge.Oracle { return &noCrossTalk{} }},
		{"same-streamed", "a stream shows the same text in the same channels as the unstreamed reply", func() judge.Oracle { return &sameStreamed{} }},
		{"token-cap", "no reply passes max_tokens, or claims to have reached it too soon", func() judge.Oracle { return &tokenCap{} }},
		{"stop-strings", "a reply ends just before its first stop string, and loses nothing else", func() judge.Oracle { return &stopStrings{} }},
		{"intact-text", "characters of several bytes arrive whole", func() judge.Oracle { return &intactText{} }},
		{"sound-logprobs", "logprobs are probabilities, spell the text, and have a greedy token on top", func() judge.Oracle { return &soundLogprobs{} }},
		{"same-prefill", "the server gives its own reply the same logprobs when it reads it as a prompt", func() judge.Oracle { return &samePrefill{} }},
		{"tool-choice", "tool_choice and parallel_tool_calls are obeyed", func() judge.Oracle { return &toolChoice{} }},
		{"fits-schema", "content is JSON of the response_format asked for", func() judge.Oracle { return &fitsSchema{} }},
		{"sampler-settings", "temperature, filters, seeds, bans and penalties have their effect", func() judge.Oracle { return &samplerSettings{} }},
		{"fits-distribution", "sampled tokens fit the reference's distribution", func() judge.Oracle { return &fitsDistribution{} }},
		{"same-prompt", "the server's count of a prompt is the reference's, and grows with its text", func() judge.Oracle { return &samePrompt{} }},
		{"reaches-prompt", "another form of a request counts the same, and each part that is added to it counts", func() judge.Oracle { return &reachesPrompt{} }},
		{"reasoning-switch", "a request that turns reasoning off gets none, and its answer in the content", func() judge.Oracle { return &reasoningSwitch{} }},
		{"same-on-every-api", "a greedy request gets the same reply through Responses and Messages as through chat", func() judge.Oracle { return &sameOnEveryAPI{} }},
		{"round-trip", "a reply that is sent back, or named by previous_response_id, reaches the next prompt", func() judge.Oracle { return &roundTrip{} }},
		{scenarios.CountTokens, "the route that counts a prompt agrees with the usage of its reply", func() judge.Oracle { return &countTokens{} }},
		{"completions", "/v1/completions keeps to the protocol, and a prompt gets one text streamed, in a batch, as ids and as chat", func() judge.Oracle { return &completions{} }},
		{"completion-usage", "the token counts of /v1/completions add up, over a batch too", func() judge.Oracle { return &completionUsage{} }},
		{"embeddings", "an input gets the same vector alone, again and in a batch, within rounding", func() judge.Oracle { return &embeddings{} }},
		{scenarios.AsScripted, "what a puppet says comes back as the turn that its template writes so", func() judge.Oracle { return &asScripted{} }},
		{"same-rendering", "a puppet's prompts end as its template has it, and gain the same text with each turn", func() judge.Oracle { return &sameRendering{} }},
		{WellFormed, "every request gets a complete, readable reply; runs on every case", func() judge.Oracle { return &wellFormed{} }},
	}
}

func all() judge.Set {
	everyCase := []string{"framing", "ordinary-client", "finish-reason", "usage", "no-leak", "no-cross-talk"}
	set := judge.Set{Build: map[string]func() judge.Oracle{}, EveryCase: everyCase}
	for _, o := range List() {
		set.Build[o.Name] = o.build
	}
	return set
}

// Checks returns the oracles as the scenario loader needs them.
func Checks() scenarios.Checks {
	checks := scenarios.Checks{}
	for _, o := range List() {
		checks[o.Name] = func() any { return o.build() }
	}
	return checks
}

type (
	// Result is one oracle's verdict on one case on one target.
	Result = verdicts.Result
	// Verdict is the outcome of a check, a case or a run.
	Verdict = verdicts.Verdict
	// Evidence is one exchange that bears out a verdict.
	Evidence = verdicts.Evidence
	// Fact is one labelled line of evidence.
	Fact = verdicts.Fact
	// Needs is the evidence that oracles ask for.
	Needs = view.Needs
	// Outcome is how one request fared by itself.
	Outcome = judge.Outcome
	// Fit is how well a reply fits the model that replayed it.
	Fit = grading.Fit
)

// The five verdicts.
const (
	Pass         = verdicts.Pass
	Fail         = verdicts.Fail
	Inconclusive = verdicts.Inconclusive
	Skipped      = verdicts.Skipped
	Error        = verdicts.Error
)

// WellFormed is the check that says why a case was cut short, if it was.
const WellFormed = judge.WellFormed

// Judge returns the verdicts on a case as it stands, and what could still change them.
// A check that lacks a feature fails if that is required.
func Judge(c *history.Case, required []history.Feature) ([]Result, Needs) {
	return all().Judge(c, required)
}

// Overall returns the verdict that speaks for a group of results.
func Overall(results []Result) Verdict { return verdicts.Overall(results) }

// Outcomes says how each of a case's requests fared by itself.
func Outcomes(c *history.Case) []Outcome { return judge.Outcomes(c) }

// MeasureFits returns the Fit of each of a case's samples, all of which must have a replay with positions.
func MeasureFits(c *history.Case) []Fit { return grading.MeasureFits(c) }

// Soak sums up a case whose rounds are judged one by one and then forgotten. Its zero value has seen no round.
type Soak struct{ judge.Soak }

// Add judges the round that the case now holds, and returns its results.
func (s *Soak) Add(c *history.Case) []Result { return s.Soak.Add(all(), c) }

// Results returns each check's verdict on all the rounds. The case gives the names, and why it ended.
func (s *Soak) Results(c *history.Case, required []history.Feature) []Result {
	return s.Soak.Results(all(), c, required)
}
