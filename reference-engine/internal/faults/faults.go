// Package faults breaks the engine on purpose, in the ways that real servers have been broken.
//
// A fault revises the plan of each request (server.Config.Revise). It changes settings there, or hangs on the seams of
// generation (generate.Seams) and of the model (model.Seams). It damages a mechanism, and never writes a reply itself.
// Keys and values computed under a fault have a model.Mode of their own, so they never reach a request that it spares.
package faults

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
)

// Feature is a set of parts, of the engine or the model, that a fault cannot do without.
type Feature int

// The features.
const (
	Nothing     Feature = 0
	Speculation Feature = 1 << iota
	Chains
	Trees
	Q4Cache
	Compression
	// Puppet is a model that can be made to say anything.
	Puppet
	// Head is speculation with the model's MTP head.
	Head
	Recurrence
	Experts
)

// Any reports whether the two sets have a part in common.
func (f Feature) Any(parts Feature) bool { return f&parts != 0 }

// Fault is one way to be wrong.
type Fault struct {
	Name        string
	Scenario    string // the built-in scenario that must catch it
	Description string
	Needs       Feature
	arm         arm
}

// arm makes a fault's state for one engine, and returns what revises its plans.
type arm func() revise

// revise is told whether the fault is to strike this request. It may be called concurrently.
type revise func(plan *server.Plan, strikes bool)

// List returns every fault.
func List() []Fault {
	list := []Fault{
		{"spec-skips-parser", "tool-leakage", "Tokens speculated past a tool call reach the content unparsed", Speculation, stateless(skipParser)},
		{"kv-quant-broken", "tool-leakage", "A q4_0 cache loses so much that the model never reaches a tool call", Q4Cache, stateless(losePackedBlocks)},
		{"think-leak", "tool-leakage", "Streams have no reasoning parser, so think tags show in the content", Nothing, stateless(leakThinking)},
		{"eos-in-draft", "eos-overrun", "A stop token that was accepted from a draft does not stop the reply", Speculation, missStop(speculate.Accepted, printed)},
		{"eos-in-bonus", "eos-overrun", "A stop token that follows a wholly accepted draft does not stop the reply", Speculation, missStop(speculate.Bonus, stripped)},
		{"eos-on-reject", "eos-overrun", "A stop token that replaces a rejected draft does not stop the reply", Speculation, missStop(speculate.Correction, stripped)},
		{"eos-in-output", "eos-overrun", "A stop token from a step with no draft does not stop the reply", Speculation, missStop(speculate.Plain, printed)},
		{"stale-kv", "greedy-determinism", "The cache is not rolled back between requests, so each reads the last one's end", Nothing, staleCache},
		{"nan-long-prompt", "degeneration", "Attention overflows in prompts of over 1,536 tokens", Nothing, overflowBeyond(overflowsAfter)},
		{"poison-after-long-prompt", "degeneration", "After a prompt of over 4,096 tokens, every request gets NaN until a restart", Speculation, poison},
		{"reasoning-runaway", "degeneration", "An unknown reasoning effort, such as medium, becomes the maximum", Nothing, stateless(maximizeEffort)},
		{"tree-mask", "tool-loss", "The tree mask is wrong for unstreamed greedy requests with two or more tools", Trees, wrongTreeMask},
		{"attention-window", "tool-loss", "A model trained with full attention gets a window of 2,048 tokens", Nothing, stateless(narrowWindow)},
		{"compress-drops-tools", "tool-loss", "Prompt compression leaves out the tool definitions", Compression, stateless(dropTools)},
		{"compress-ignores-threshold", "tool-loss", "Crude prompt compression starts at 1,024 tokens, whatever the threshold", Compression, stateless(ignoreThreshold)},
		{"nan-weights", "corrupted-weights", "One weight is NaN", Nothing, nanWeight},
		{"rope-base", "fidelity", "The RoPE base is a tenth of the model's", Nothing, wrongRopeBase},
		{"hidden-penalty", "fidelity", "The sampler applies a repetition penalty that nobody asked for", Nothing, stateless(penalize)},

		{"empty-choices", "frame", "A stream with several choices has text only in the first", Nothing, stateless(streamOneChoice)},
		{"no-stop-token", "leak", "The end-of-turn token is missing from the stop tokens", Nothing, stateless(forgetStopTokens)},
		{"merged-calls", "tool-delta", "Every streamed call has the index 0", Nothing, stateless(mergeCalls)},
		{"trimmed-arguments", "tool-args", "The streaming parser trims the strings in a call's arguments", Nothing, stateless(trimArguments)},
		{"tool-controls-ignored", "tool-choice", "tool_choice and parallel_tool_calls are accepted and ignored", Nothing, stateless(ignoreToolControls)},
		{"length-as-stop", "finish", "A stream that the cap cuts ends with stop", Nothing, stateless(callLengthStop)},
		{"reasoning-as-content", "channel", "After a tool's result, streamed reasoning arrives as content", Nothing, stateless(misfileReasoning)},
		{"stop-not-held", "stop", "Streams hold nothing back, and so send the start of a stop string", Nothing, stateless(holdNothingBack)},
		{"cap-per-block", "budget", "The cap is checked only after each block of drafted tokens", Speculation, stateless(capPerBlock)},
		{"split-characters", "detok", "Streams decode each token by itself", Nothing, stateless(decodeEachToken)},
		{"cached-not-counted", "usage", "Tokens from the prefix cache are left out of the prompt's count", Nothing, stateless(leaveOutCached)},
		{"draft-logprobs", "logprobs", "Accepted drafts have a logprob of 0 and no alternatives", Speculation, stateless(blankDraftLogprobs)},
		{"top-k-ignored", "sampler", "top_k is accepted and ignored", Nothing, stateless(ignoreTopK)},
		{"greedy-after-first", "sampler-distribution", "Only a reply's first token is sampled", Nothing, stateless(verifyGreedily)},
		{"grammar-never-starts", "schema", "With reasoning on, response_format is never enforced", Nothing, stateless(dropGrammar)},
		{"squeezed-spaces", "prompt", "The tokenizer makes one space of any run of white space", Nothing, stateless(squeezeSpaces)},
		{"middle-dropped", "input-loss", "Only the first and the last 512 tokens of a prompt are read", Nothing, stateless(dropMiddle)},
		{"block-boundary", "length", "Attention overflows if a prompt ends exactly on a block of 32", Nothing, overflowOnBoundary},
		{"match-rounded-up", "cache", "A hit in the prefix cache runs on to the end of its block", Nothing, roundMatchUp},
		{"neighbours-slot", "cross-talk", "A request that joins a batch reads the cache of the one before it", Nothing, amongOthers(readNeighboursSlot)},
		{"third-seat", "batch", "Attention overflows for the third request of a batch, and later ones", Nothing, overflowThirdSeat},
		{"poison-after-hang-up", "poison", "After a client hangs up, every request gets NaN until a restart", Nothing, poisonOnHangUp},
		{"lenient-drafts", "spec", "A drafted token is accepted if it is among the model's best three", Speculation, stateless(acceptLeniently)},
		{"kv-scale-overflow", "kv-quant", "A q4_0 cache overflows beyond 4,096 positions", Q4Cache, overflowBeyond(4096)},

		{"keep-alive-id", "frame", "A stream begins with an empty chunk that has another id", Nothing, on(server.Chat, keepAliveWithOwnID)},
		{"thinking-in-text-block", "messages-round-trip", "A Messages stream sends thinking in a block that it opened as text", Nothing, on(server.Messages, openThinkingAsText)},
		{"end-turn-after-call", "messages", "A message with a call has the stop reason end_turn", Nothing, on(server.Messages, endTurnAfterCall)},
		{"tools-not-counted", "messages-count", "count_tokens leaves out the tools", Nothing, on(server.CountTokens, countWithoutTools)},
		{"call-as-output-text", "responses", "A Responses stream has no tool parser, so a call's markup arrives as text", Nothing, on(server.Responses, streamWithoutToolParser)},
		{"final-ids-differ", "responses", "The final response gives its calls other ids than its stream did", Nothing, on(server.Responses, parseAgainAtEnd)},
		{"previous-response-lost", "responses-previous-id", "previous_response_id is accepted, and the earlier turns never reach the prompt", Nothing, on(server.Responses, forgetPreviousResponse)},
		{"instructions-lost", "same-on-every-api", "The system prompt is lost on the Responses API alone", Nothing, on(server.Responses, dropInstructions)},
		{"last-chunk-empty", "completions", "A streamed plain completion loses the text of its last token", Nothing, on(server.Completions, emptyLastChunk)},
		{"prompts-left-sorted", "completions-batch", "A batch of prompts is answered in order of length", Nothing, on(server.Completions, leaveSorted)},
		{"padding-pooled", "embeddings", "The padding of a batch gets into its shorter inputs' vectors", Nothing, on(server.Embeddings, poolPadding)},
		{"vectors-left-sorted", "embeddings", "A batch's vectors come in order of their inputs' lengths", Nothing, on(server.Embeddings, leaveSorted)},

		{"stripped-values", "values", "The tool parser strips the white space around each value", Puppet, misreadValues(stripSpace)},
		{"guessed-types", "values", "The tool parser reads a string as JSON if it can, whatever the schema says", Puppet, misreadValues(guessType)},
		{"float-numbers", "values", "The tool parser takes every number through a float", Puppet, misreadValues(throughFloat)},
		{"ref-not-followed", "schemas", "The tool parser makes a string of a value whose type is behind $ref", Puppet, misreadValues(ignoreRef)},
		{"name-as-word", "tool-names", "The tool parser ends a name at a hyphen", Puppet, stateless(cutNameAtHyphen)},
		{"held-text-lost", "turns", "Text that might have become a call is lost when the turn ends", Puppet, stateless(dropHeldText)},
		{"past-text-dropped", "way-in", "The text beside an earlier call is left out of the prompt", Puppet, stateless(dropTextBesideCalls)},

		{"collapse-after-decoding", "soak", "After 20,000 decoded tokens in all, every request gets NaN until a restart", Nothing, collapse},

		{"state-not-rolled-back", "spec-rollback", "Recurrent layers remember the tokens of a rejected draft, of up to 64", Recurrence | Head | Chains, keepRejected},
		{"state-past-fork", "state-forks", "A cached prefix resumes from recurrent state that has read on beyond it", Recurrence, inModel(model.Seams{Rewind: resumePastFork})},
		{"state-inherited", "state-slots", "A request with nothing cached starts from another's recurrent state", Recurrence, inModel(model.Seams{Rewind: inheritState})},
		{"mtp-nan", "spec-head", "One weight of the MTP head is NaN, so the text is right and no draft is", Head, inModel(model.Seams{Head: withNaNWeight()})},
		{"mtp-norms", "spec-head", "The MTP head's norms multiply by their weights, and not by 1 + those", Head, inModel(model.Seams{Head: withNorms(withoutOnePlus)})},
		{"wrong-expert", "fidelity", "A token's best expert is passed over for the first that was left out", Experts, inModel(model.Seams{Routing: skipBestExpert})},
		{"unweighted-experts", "fidelity", "A token's experts are added up without the router's weights", Experts, inModel(model.Seams{Routing: sumUnweighted})},
	}
	head := func(name string) Fault { return throughHead(list[indexOf(list, name)]) }
	return append(list, head("spec-skips-parser"), head("eos-in-draft"), head("eos-in-bonus"),
		withDrafts(head("eos-on-reject"), " of all but stop tokens", neverDraftStop), withDrafts(head("eos-in-output"), " in every other step", restEveryOtherStep))
}

func indexOf(list []Fault, name string) int {
	return slices.IndexFunc(list, func(f Fault) bool { return f.Name == name })
}

// Find returns the fault of a name.
func Find(name string) (Fault, bool) {
	all := List()
	if index := indexOf(all, name); index >= 0 {
		return all[index], true
	}
	return Fault{}, false
}

// Arm returns the fault as a server.Config.Revise. The seed decides which requests it strikes, by order of arrival.
func (f Fault) Arm(rate float64, seed int64) func(*server.Plan) {
	var mutex sync.Mutex
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	random, revise := rand.New(rand.NewChaCha8(key)), f.arm()
	return func(plan *server.Plan) {
		mutex.Lock()
		strikes := random.Float64() < rate
		mutex.Unlock()
		revise(plan, strikes)
	}
}

// whenStriking leaves the other requests alone.
func whenStriking(change func(*server.Plan)) revise {
	return func(plan *server.Plan, strikes bool) {
		if strikes {
			change(plan)
		}
	}
}

func stateless(change func(*server.Plan)) arm {
	return func() revise { return whenStriking(change) }
}
