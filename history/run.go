// Package history is what a run observed, as plain data: the stored form of a run folder and the
// only thing that oracles see. It does no I/O. docs/formats.md describes the files.
package history

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Format is the version of the run folder's files.
const Format = 1

// Run is what was known before the first case, and of each started server before its own first case.
type Run struct {
	Format  int       `json:"format"`
	Version string    `json:"inferdiff"`
	Started time.Time `json:"started"`
	Seed    uint64    `json:"seed"`
	// Flags are those of `inferdiff run` that it takes, with a target and a case, to repeat that case.
	Flags []string `json:"flags"`
	// Required features turn a check that is skipped for lack of them into a failure.
	Required []Feature `json:"required,omitempty"`
	// KnownFailing lists the failures that do not fail the run.
	KnownFailing []KnownFailure `json:"known_failing,omitempty"`
	// MaxPromptTokens is the length from which cases were skipped, or 0.
	MaxPromptTokens int `json:"max_prompt_tokens,omitempty"`
	// Settings is a digest of the options that a resumed run must share.
	Settings string `json:"settings,omitempty"`
	// Canary and HybridCanary are digests of those that are built into this inferdiff.
	Canary       string `json:"canary,omitempty"`
	HybridCanary string `json:"hybrid_canary,omitempty"`
	// Shard is set if Plan is only a part of the cases.
	Shard *Shard `json:"shard,omitempty"`
	// Baseline has the verdicts that this run's are compared with.
	Baseline *Baseline `json:"baseline,omitempty"`
	// Reference is that of the targets with none of their own.
	Reference *Reference `json:"reference,omitempty"`
	Targets   []Target   `json:"targets"`
	Plan      []Plan     `json:"plan"`
	// Stopped says why the cases that have not ended were left out. It is "" unless that was on purpose.
	Stopped string `json:"stopped,omitempty"`
	// Stored is set for a run that was read from its folder, and so may come from anyone.
	Stored bool `json:"-"`
}

// ReferenceOf returns the reference that a target is compared with, or nil.
func (r *Run) ReferenceOf(target Target) *Reference { return cmp.Or(target.Reference, r.Reference) }

// Shard says which part of a split run this is.
type Shard struct {
	// Index counts from 1.
	Index int `json:"index"`
	Count int `json:"count"`
	// Cases names those of all the shards, in order. Digest covers their requests and checks.
	Cases  []string `json:"cases"`
	Digest string   `json:"digest"`
}

// Baseline is what a run keeps of an earlier one.
type Baseline struct {
	Name            string `json:"name"`
	MaxPromptTokens int    `json:"max_prompt_tokens,omitempty"`
	// Verdicts are by case and oracle.
	Verdicts map[string]map[string]string `json:"verdicts"`
	// Caveats are by case.
	Caveats map[string]Caveat `json:"caveats,omitempty"`
}

// Caveat is why a case is not quite the baseline's.
type Caveat string

// The user changed the case, or inferdiff added to it. The target has another canary than the baseline had, or may have.
const (
	Edited       Caveat = "edited"
	NewSteps     Caveat = "new-steps"
	OtherCanary  Caveat = "other-canary"
	EitherCanary Caveat = "either-canary"
)

// KnownFailure is one entry of a known-failing list.
type KnownFailure struct {
	// Cases are those of the plan that the entry's glob matched.
	Cases []string `json:"cases"`
	// Oracle and Target narrow the entry, unless they are "".
	Oracle string `json:"oracle,omitempty"`
	Target string `json:"target,omitempty"`
	Reason string `json:"reason"`
}

// Plan is a case as the oracles need to know it, so that judging needs no scenario file.
type Plan struct {
	Scenario string  `json:"scenario"`
	Name     string  `json:"case"`
	Checks   []Check `json:"checks"`
	// Siblings counts the scenario's cases, which share one false-alarm budget.
	Siblings int `json:"siblings"`
	// Digest changes whenever the case's requests or checks do.
	Digest string `json:"digest,omitempty"`
	// Source is "built-in", or a digest of what the user wrote, which no change to the tasks moves.
	Source string `json:"source,omitempty"`
	// Rounds is the most times that the steps may run. Runs from before it was stored have 0.
	Rounds int `json:"rounds,omitempty"`
	// Traffic is the number of requests in the file that the case comes from, or 0 for a scenario.
	Traffic int `json:"traffic,omitempty"`
}

// OptionalSteps names the result that a case has if the server refused some of its optional requests.
const OptionalSteps = "optional-steps"

// Check names an oracle and gives its options.
type Check struct {
	Name    string          `json:"name"`
	Options json.RawMessage `json:"options,omitempty"`
	// Subject marks the check that the case is about.
	Subject bool `json:"subject,omitempty"`
	// Steps is set for a known-answer that the scenario does not list, and names the steps whose answers imply it.
	Steps []string `json:"steps,omitempty"`
}

// Feature is something that a check needs and that a server, a model or the user may not give.
type Feature string

// The features for whose lack a check is skipped.
const (
	FeatureReference   Feature = "reference"
	FeatureLogprobs    Feature = "logprobs"
	FeatureUsage       Feature = "usage"
	FeatureStreaming   Feature = "streaming"
	FeatureLongPrompts Feature = "long-prompts"
	FeatureTools       Feature = "tools"
	FeatureReasoning   Feature = "reasoning"
	// FeatureSystem is system messages.
	FeatureSystem Feature = PartSystem
	// FeatureFiles is the target's weight files, for a check of them.
	FeatureFiles Feature = "files"
	// FeatureDrafts is speculative decoding, with counts of its tokens.
	FeatureDrafts Feature = "drafts"
	// FeatureMTP is drafts that can be seen to come from a sound MTP head.
	FeatureMTP Feature = "mtp"
	// FeatureScoring is a route that scores given tokens, with the ids to give it.
	FeatureScoring Feature = "scoring"
	// FeatureRequest stands for whatever made the server refuse a request.
	FeatureRequest Feature = "requests"
	// FeatureHangUp is a reply that takes long enough to hang up on.
	FeatureHangUp Feature = "hang-up"
	// FeatureBatching is the generating of several replies at once.
	FeatureBatching Feature = "batching"
	// FeaturePrefixCache is a cache of prompts, with counts of its hits.
	FeaturePrefixCache Feature = "prefix-cache"
	// FeatureSkill is the model's ability to do a task.
	FeatureSkill Feature = "skill"
	// FeaturePuppet is a model that says what it is told, and FeatureTemplate its chat template's having a way to write a turn.
	FeaturePuppet   Feature = "puppet"
	FeatureTemplate Feature = "template"
	// FeatureResponses and FeatureMessages are those APIs.
	FeatureResponses = Feature(wire.Responses)
	FeatureMessages  = Feature(wire.Messages)
	// FeaturePreviousResponse is going on from a stored response, and FeatureCounting a route that counts a prompt.
	FeaturePreviousResponse Feature = "previous_response_id"
	FeatureCounting         Feature = "count_tokens"
)

// Features lists every feature.
func Features() []Feature {
	return []Feature{
		FeatureReference, FeatureFiles, FeatureLogprobs, FeatureUsage, FeatureStreaming, FeatureLongPrompts,
		FeatureTools, FeatureReasoning, FeatureSystem, FeatureDrafts, FeatureMTP, FeatureScoring, FeatureRequest, FeatureHangUp, FeatureBatching, FeaturePrefixCache, FeatureSkill,
		FeaturePuppet, FeatureTemplate, FeatureResponses, FeatureMessages, FeaturePreviousResponse, FeatureCounting,
	}
}

// Target is a server under test, as a probe found it.
type Target struct {
	// Name is how the command line names it.
	Name string `json:"name"`
	// ChatURL is where requests went, or "" for a server that lived only as long as the run.
	ChatURL string `json:"chat_url,omitempty"`
	// API is the one through which requests went, unless their steps named another. The features below are its own.
	API wire.API `json:"api,omitempty"`
	// KeyVariable is the environment variable that held the API key, if one was sent.
	KeyVariable string `json:"key_variable,omitempty"`
	// Headers are those that it was sent, with variables in place of their values.
	Headers []string `json:"headers,omitempty"`
	Model   string   `json:"model,omitempty"`
	Server  string   `json:"server,omitempty"`
	Version string   `json:"version,omitempty"`

	// LaunchDigest changes with a launched server's command and the files that it names.
	LaunchDigest string `json:"launch_digest,omitempty"`

	// TemplateDigest is that of the chat template that the server says it uses, or "".
	TemplateDigest string `json:"template_digest,omitempty"`

	// Unprobed marks a server that the run was to start and never got an answer from. Nothing is known of its features.
	Unprobed bool `json:"unprobed,omitempty"`

	Streaming      bool `json:"streaming"`
	Usage          bool `json:"usage"`
	StreamUsage    bool `json:"stream_usage"`
	Logprobs       bool `json:"logprobs"`
	StreamLogprobs bool `json:"stream_logprobs"`
	TopLogprobs    int  `json:"top_logprobs"`
	TokenIDs       bool `json:"token_ids"`
	// MetaInfo is set when return_meta_info brings the counts of drafts, and DraftCounters when /metrics has them.
	MetaInfo      bool `json:"meta_info,omitempty"`
	DraftCounters bool `json:"draft_counters,omitempty"`
	// LogprobsRefusal is what the server said when it turned down every request for logprobs.
	LogprobsRefusal string `json:"logprobs_refusal,omitempty"`
	// Reasons is set when the model thinks before it answers.
	Reasons bool `json:"reasons"`
	// ReasoningField is set when the server has shown that it parts reasoning from content.
	ReasoningField bool `json:"reasoning_field,omitempty"`
	ContextLength  int  `json:"context_length,omitempty"`
	// Neutral has the values that turn the sampler's settings off and that the server takes, such as "top_k=0". It is nil if none were offered.
	Neutral []string `json:"neutral,omitzero"`
	// Dated is set if the chat template was seen to print the date. Only a run against a baseline or another server looks.
	Dated bool `json:"dated,omitempty"`
	// NoSystem says why system messages are not sent, or is "".
	NoSystem string `json:"no_system,omitempty"`
	// Missing has the features that the server lacks with nothing to excuse it. With each goes what shows that it
	// should have the feature, such as "the reference streams", or "" if nothing does.
	Missing map[Feature]string `json:"missing,omitempty"`
	// TokensPerByte is how the server counts filler, or 0 if that was not measured.
	TokensPerByte float64 `json:"tokens_per_byte,omitempty"`

	Precision Precision       `json:"precision"`
	Settings  json.RawMessage `json:"settings,omitempty"`
	Declared  Declared        `json:"declared,omitzero"`
	// ChatFormat is nil if neither a reference engine nor the target's files gave it.
	ChatFormat *ChatFormat `json:"chat_format,omitempty"`
	// Reference is set for a target with weights of its own.
	Reference *Reference `json:"reference,omitempty"`
	// ReferenceRefusal says why the target has no reference, though it has weights.
	ReferenceRefusal string `json:"reference_refusal,omitempty"`
	// FilesGiven is set if the model's files were named by --files, or by --weights that were refused as damaged.
	FilesGiven bool `json:"files_given,omitempty"`
}

// ReferenceServer is a reference that is another server.
type ReferenceServer struct {
	// Name has its version too, as far as known.
	Name     string `json:"server,omitempty"`
	Recorded bool   `json:"recorded,omitempty"`
	Logprobs bool   `json:"logprobs"`
	// DayEnds is the midnight after a recording, if that is known. Dated says that its prompts had the date.
	DayEnds time.Time `json:"day_ends,omitzero"`
	Dated   bool      `json:"dated,omitempty"`
	// EarlierCanary marks a recording of another canary than the one that is built in.
	EarlierCanary bool `json:"earlier_canary,omitempty"`
	Loaded
}

// Loaded is what a server says that it computes with. Zero values are unknown.
type Loaded struct {
	TemplateDigest string `json:"template_digest,omitempty"`
	// GGUF is named by its path, or in a saved baseline by its base name and its hash.
	GGUF File `json:"gguf,omitzero"`
}

// Reference is the bundled engine and the model that it loaded, unless Server is set. Path then names the server or the baseline.
type Reference struct {
	Server        *ReferenceServer `json:"peer,omitempty"`
	Path          string           `json:"path"`
	Files         []File           `json:"files"`
	Architecture  string           `json:"architecture"`
	Precision     Precision        `json:"precision"`
	Backend       string           `json:"backend"`
	VocabSize     int              `json:"vocab_size"`
	ContextLength int              `json:"context_length"`
	// RopeBase is 0 for a model that rotates nothing. NormEpsilon is 0 for a reference that cannot be nudged.
	RopeBase    float64 `json:"rope_base,omitempty"`
	NormEpsilon float64 `json:"norm_epsilon,omitempty"`
	// Recurrent is set if some layers carry a state from token to token, which a server must clear, restore and roll back.
	Recurrent bool `json:"recurrent,omitempty"`
	// Experts is set if the model sends each token to a few of its experts, so that rounding can flip a near tie between them.
	Experts bool `json:"experts,omitempty"`
	// Head is set if the model has an MTP head that the engine can run.
	Head bool `json:"mtp_head,omitempty"`
	// OnlyScores is set if the model did not fit the memory. The engine then replays, but writes no reply of its own.
	OnlyScores bool `json:"only_scores,omitempty"`
	// Control is the rounding that a healthy server is allowed: int8, bf16 or activations.
	Control    string  `json:"control"`
	StopTokens []Token `json:"stop_tokens"`
	// Markers and Roles come from the model's own tokenizer and template.
	Markers []string `json:"markers"`
	Roles   []string `json:"roles"`
}

// File is one file of the weights.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// DigestTemplate is "" for no template. It leaves out the white space at the ends, which servers trim.
func DigestTemplate(source string) string {
	if source == "" {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.TrimSpace(source))))
}
