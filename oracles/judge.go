// Package oracles judges recorded cases. An oracle is a pure function of one case's history: it
// does no I/O, and where it lacks evidence it says what it needs, for the runner to fetch.
// docs/oracles.md explains each one.
package oracles

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/inferdiff/inferdiff/runner/history"
	"github.com/inferdiff/inferdiff/scenarios"
)

// oracle is a check. Its exported fields are the options that a scenario sets.
type oracle interface {
	judge(q *inquiry) Result
}

// Oracle describes a check that scenarios can name.
type Oracle struct {
	Name        string
	Description string
	build       func() oracle
}

// List returns every oracle.
func List() []Oracle {
	return []Oracle{
		{"fidelity", "greedy tokens and logprobs match the reference's, within rounding noise", func() oracle { return &fidelity{} }},
		{"deterministic", "repeats of a greedy request get the same reply, near ties aside", func() oracle { return &deterministic{} }},
		{"stops-at-eos", "no reply runs on past the end of its turn", func() oracle { return &stopsAtEOS{} }},
		{"no-leak", "no control marker, mangled marker or bare role line shows in a reply; runs on every case", func() oracle { return &noLeak{} }},
		{"no-degeneration", "no reply is a wall of one token, a loop, stray script or blank", func() oracle { return &noDegeneration{TrustReference: true} }},
		{"no-flat-logits", "logprobs are finite, and neither uniform nor frozen", func() oracle { return &noFlatLogits{} }},
		{filesOrEngineName, "the weight files are sound; and if other checks fail, whether the files or the engine are at fault", func() oracle { return &filesOrEngine{} }},
		{"known-answer", "replies hold the right answer, unless the model itself misses it", func() oracle { return &knownAnswer{AtLeast: 1, TrustReference: true, TrustSentinels: true} }},
		{"tool-calls", "tool calls fit their schema, and are those expected, the reference's and the other streaming mode's", func() oracle { return &toolCalls{AtLeast: 0.75} }},
		{"tool-agreement", "over many requests, tools are called as often as on the reference, and as validly", func() oracle { return &toolAgreement{} }},
		{"steady-drafts", "speculation still has its drafts accepted after the hard requests", func() oracle { return &steadyDrafts{} }},
		{"batched", "streams that were sent at once were generated at once", func() oracle { return &batched{} }},
		{"cache-hit", "a repeated prompt came from the prefix cache", func() oracle { return &cacheHit{} }},
		{"whole-prompt", "the server counts the whole prompt, and cuts nothing silently", func() oracle { return &wholePrompt{} }},
		{"framing", "chunks, choices and the ids of tool calls keep to the protocol; runs on every case", func() oracle { return &framing{} }},
		{"ordinary-client", "go-openai reads every reply as it was sent; runs on every case", func() oracle { return &ordinaryClient{} }},
		{"finish-reason", "the finish reason fits the body, the count and the cap; runs on every case", func() oracle { return &finishReason{} }},
		{"usage", "token counts add up, and are the same on a repeat; runs on every case", func() oracle { return &usage{} }},
		{"no-cross-talk", "no reply holds a random value from another request; runs on every case", func() oracle { return &noCrossTalk{} }},
		{"same-streamed", "a stream shows the same text in the same channels as the unstreamed reply", func() oracle { return &sameStreamed{} }},
		{"token-cap", "no reply passes its cap, or falls short of one that it claims", func() oracle { return &tokenCap{} }},
		{"stop-strings", "a reply ends just before its first stop string, and loses nothing else", func() oracle { return &stopStrings{} }},
		{"intact-text", "characters of several bytes arrive whole", func() oracle { return &intactText{} }},
		{"sound-logprobs", "logprobs are probabilities, spell the text, and have a greedy token on top", func() oracle { return &soundLogprobs{} }},
		{"same-prefill", "the server gives its own reply the same logprobs when it reads it as a prompt", func() oracle { return &samePrefill{} }},
		{"tool-choice", "tool_choice and parallel_tool_calls are obeyed", func() oracle { return &toolChoice{} }},
		{"fits-schema", "content is JSON of the response_format asked for", func() oracle { return &fitsSchema{} }},
		{"sampler-settings", "temperature, filters, seeds, bans and penalties have their effect", func() oracle { return &samplerSettings{} }},
		{"fits-distribution", "sampled tokens fit the reference's distribution", func() oracle { return &fitsDistribution{} }},
		{"same-prompt", "the server's count of a prompt is the reference's, and grows with its text", func() oracle { return &samePrompt{} }},
		{wellFormedName, "every request gets a complete, readable reply; runs on every case", func() oracle { return &wellFormed{} }},
	}
}

// standing names the checks that hold for every reply. They run on every case, and show only when they fail.
var standing = []string{"framing", "ordinary-client", "finish-reason", "usage", "no-leak", "no-cross-talk"}

// Checks returns the oracles as the scenario loader needs them.
func Checks() scenarios.Checks {
	checks := scenarios.Checks{}
	for _, o := range List() {
		checks[o.Name] = func() any { return o.build() }
	}
	return checks
}

// Needs is the evidence that oracles ask for. Exchanges are given by their numbers.
type Needs struct {
	// Round asks for the case's steps again, on fresh values.
	Round bool
	// Replays asks the reference to score these exchanges' replies.
	Replays []int
	// ReferenceReplies asks the reference to answer these exchanges' requests.
	ReferenceReplies []int
	// Rescores asks the target itself to score these exchanges' tokens.
	Rescores []int
	// Resize, if set, asks for one request again at another length.
	Resize *Resize
}

// Resize names an exchange, and the number of tokens to pad its prompt to.
type Resize struct{ Exchange, Tokens int }

// FromReference reports whether anything is asked of the reference.
func (n Needs) FromReference() bool { return len(n.Replays)+len(n.ReferenceReplies) > 0 }

// Judge returns the verdicts on a case as it stands, and what could still change them.
// A check that lacks a feature fails if that is required.
func Judge(c *history.Case, required []history.Feature) ([]Result, Needs) {
	var results []Result
	delivery, needs, cutShort := whyCutShort(c)
	if cutShort {
		results = append(results, delivery)
	}
	for _, check := range c.Plan.Checks {
		result, wanted := judgeCheck(c, check, false)
		// A case that was cut short can still prove a fault, but not the absence of one.
		// A file's requests are summed up later, the unanswered ones too.
		if !cutShort || result.Verdict == Fail && check.Name != wellFormedName || c.Plan.Traffic > 0 && result.agreement != nil && result.agreement.sent > 0 {
			results = append(results, result)
		}
		needs.Round = needs.Round || wanted.Round
		if !cutShort {
			needs.Resize = cmp.Or(needs.Resize, wanted.Resize)
			needs.Rescores = append(needs.Rescores, wanted.Rescores...)
		}
		needs.Replays = append(needs.Replays, wanted.Replays...)
		needs.ReferenceReplies = append(needs.ReferenceReplies, wanted.ReferenceReplies...)
	}
	for _, name := range standing {
		if !slices.ContainsFunc(c.Plan.Checks, func(check history.Check) bool { return check.Name == name }) {
			result, wanted := judgeCheck(c, history.Check{Name: name}, true)
			if result.Verdict == Fail {
				results = append(results, result)
			}
			needs.Replays, needs.ReferenceReplies = append(needs.Replays, wanted.Replays...), append(needs.ReferenceReplies, wanted.ReferenceReplies...)
		}
	}
	results = withoutSidePasses(results, c)
	if !cutShort && len(results) > 0 {
		if results[0].Oracle != wellFormedName {
			results[0].Notes = append(results[0].Notes, delivery.Notes...)
		}
		if len(delivery.Untested) > 0 {
			left := skippedf(history.FeatureRequest, "%s", delivery.Notes[0]).without(delivery.Untested...)
			left.Oracle = history.OptionalSteps
			results = append(results, left)
		}
		results = addLeftOut(results, c, required)
	}
	label(results, c, required)
	needs.Round = needs.Round && !cutShort && !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict == Fail })
	needs.Replays = slices.Compact(slices.Sorted(slices.Values(needs.Replays)))
	needs.ReferenceReplies = slices.Compact(slices.Sorted(slices.Values(needs.ReferenceReplies)))
	return results, needs
}

// whyCutShort explains a case whose steps did not all get a usable reply.
func whyCutShort(c *history.Case) (_ Result, _ Needs, cutShort bool) {
	result, needs := judgeCheck(c, history.Check{Name: wellFormedName}, true)
	switch {
	case result.Verdict != Pass && len(c.Samples) > 0:
	case c.End == nil || c.End.Reason == "":
		return result, needs, false
	case c.End.Declared != "":
		result = skippedf(c.End.Lacks, "%s", c.End.Reason).without(c.End.Declared)
	case c.End.Lacks != "":
		result = skippedf(c.End.Lacks, "%s", c.End.Reason)
	default:
		result = verdictf(Error, "%s", c.End.Reason)
	}
	result.Oracle = wellFormedName
	return result, needs, true
}

// judgeSafely keeps a reply that no oracle's author foresaw from ending the run.
func judgeSafely(o oracle, q *inquiry) (result Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result, q.needs = verdictf(Error, "the check crashed, which is a bug in inferdiff: %v", cause), Needs{}
		}
	}()
	return o.judge(q)
}

func judgeCheck(c *history.Case, check history.Check, unasked bool) (Result, Needs) {
	q := newInquiry(c)
	q.unasked = unasked
	result := verdictf(Error, "this inferdiff has no check named %q", check.Name)
	if i := slices.IndexFunc(List(), func(o Oracle) bool { return o.Name == check.Name }); i >= 0 {
		o := List()[i].build()
		if err := json.Unmarshal(check.Options, o); err != nil && len(check.Options) > 0 {
			result = verdictf(Error, "the check's options cannot be read: %v", err)
		} else {
			result = judgeSafely(o, q)
		}
	}
	if q.needs.FromReference() {
		result = verdictf(Inconclusive, "the reference has yet to weigh in")
	}
	result.Oracle = check.Name
	if result.Verdict != Skipped && result.Verdict != Error {
		result.Basis = q.basis
	}
	return result, q.needs
}
