package scenarios

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/scenarios/internal/tasks"
)

// Round returns the requests of one round, counted from 0. They depend on nothing but the
// arguments and the case, so a case run alone sends what it sends in a full run.
// countTokens sizes padding in the model's tokens.
func (c Case) Round(seed uint64, round int, countTokens func(text string) int) []Request {
	var requests []Request
	for _, s := range c.stepsOf(seed, round) {
		request := s.withOwnTest(withDrawnSeed(c.asEarlier(s, round, c.request(s, seed, round, countTokens)), seed, round))
		for range s.repeat {
			requests = append(requests, request)
		}
	}
	return requests
}

// stepsOf leaves out the steps that lose their draw in a round.
func (c Case) stepsOf(seed uint64, round int) []step {
	return slices.DeleteFunc(slices.Clone(c.steps), func(s step) bool {
		return s.chance > 0 && random(seed, c.Name, round, s.draw, "chance").Float64() >= s.chance
	})
}

// Resized returns the request at an index of a round, with its padding brought to another length.
func (c Case) Resized(seed uint64, round, index, tokens int, countTokens func(text string) int) Request {
	steps := c.stepsOf(seed, round)
	for ; index >= steps[0].repeat; steps = steps[1:] {
		index -= steps[0].repeat
	}
	s := steps[0]
	s.pad.Tokens = max(tokens, 1) // A padded step keeps its values even if no filler fits.
	return s.withOwnTest(withDrawnSeed(c.request(s, seed, round, countTokens), seed, round))
}

// drawnSeed, as a request's seed, stands for a number of its own for each prompt and round.
const drawnSeed = "drawn"

func withDrawnSeed(request Request, seed uint64, round int) Request {
	if gjson.GetBytes(request.Body, "seed").Str == drawnSeed {
		prompt := gjson.GetBytes(request.Body, "{messages,tools}").Raw
		request.Body, _ = sjson.SetBytes(request.Body, "seed", random(seed, round, prompt).Int32()) // The path is there.
	}
	return request
}

func (c Case) request(s step, seed uint64, round int, countTokens func(string) int) Request {
	request := Request{
		Step: s.name, Variant: s.variant, Answer: s.answer, Exact: s.exact, Secrets: s.secrets, Calls: s.calls, Sentinel: s.sentinel, Optional: s.optional,
		Logprobs: s.logprobs, PaddedTo: s.pad.Tokens, Literal: s.task == nil, Delivery: s.delivery, FillsContext: s.pad.Context > 0, Cut: s.cut,
	}
	var generated []field
	if s.task != nil {
		conversation := c.converse(s, seed, round, countTokens)
		generated = append(generated, field{"messages", encode(conversation.Messages)})
		if conversation.Tools != nil {
			generated = append(generated, field{"tools", encode(conversation.Tools)})
		}
		if conversation.Tools != nil && s.calls == nil {
			request.Calls = append([]Call{}, conversation.Calls...)
		}
		request.Answer = cmp.Or(s.answer, conversation.Answer)
		request.Exact = s.exact || s.answer == "" && conversation.Exact
		request.Secrets = slices.Concat(conversation.Secrets, s.secrets)
	}
	if !s.keepsExpectation() {
		request.Answer, request.Exact, request.Calls = "", false, nil
	} else if s.isCut() {
		request.Answer, request.Exact, request.Calls = s.answer, s.exact, s.calls
	}
	request.Body = encodeObject(overlay(generated, s.fields))
	return request
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // Tasks make only strings and valid JSON.
	return data
}

func (c Case) converse(s step, seed uint64, round int, countTokens func(string) int) tasks.Conversation {
	values := random(seed, c.Name, round, s.draw)

	// What comes before the question is drawn apart from it, so that requests can share a prefix.
	setting, prefix := values, values
	switch {
	case s.pad.Fresh:
		setting, prefix = random(seed, c.Name, round, "setting"), random(seed, c.Name, round)
	case s.pad.Tokens > 0:
		// A later round follows up a doubt, so it must not repeat the tools that raised it.
		setting, prefix = random(seed, round, "setting"), random(seed, "padding")
	}
	conversation := s.task.Generate(tasks.Draw{Setting: setting, Question: values})
	if s.system || s.pad.In == "system" {
		conversation.AddSystem(prefix)
	}
	conversation.Pad(prefix, s.pad.Tokens, cmp.Or(s.pad.In, "user"), countTokens)
	return conversation
}

// HasTask reports whether any of the case's prompts is generated.
func (c Case) HasTask() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.task != nil })
}

// Padded reports whether any of the case's prompts is padded, and so needs its tokens counted.
func (c Case) Padded() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.pad.Tokens > 0 || s.pad.Context > 0 })
}

// Within returns the case as it runs on a server with a context of so many tokens.
func (c Case) Within(context int) Case {
	const longestPadding = 1e6
	c.steps = slices.Clone(c.steps)
	for i := range c.steps {
		if pad := &c.steps[i].pad; pad.Context > 0 {
			pad.Tokens = int(min(pad.Context*float64(context), longestPadding))
		}
	}
	return c
}

// ForbidsReasoning reports whether any of the case's requests is to be answered without reasoning.
func (c Case) ForbidsReasoning() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.delivery.NoReasoning })
}

// ForcesCall reports whether any of the case's requests demands a tool call.
func (c Case) ForcesCall() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool {
		return slices.ContainsFunc(s.fields, func(f field) bool {
			return f.key == "tool_choice" && (string(f.value) == `"required"` || f.value[0] == '{')
		})
	})
}

// Flushes reports whether any of the case's requests is to find the prefix cache cold.
func (c Case) Flushes() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.delivery.Flush })
}

// Sets reports whether any of the case's requests has a field, whether from the file or from a task.
func (c Case) Sets(key string) bool {
	return c.traffic != nil && c.traffic.Sets[key] || slices.ContainsFunc(c.steps, func(s step) bool {
		return slices.ContainsFunc(s.fields, func(f field) bool { return f.key == key }) ||
			key == "tools" && s.task != nil && s.task.Generate(tasks.Draw{Setting: random(0), Question: random(0)}).Tools != nil
	})
}

// Filler returns padding of about a thousand bytes, by which to learn how a server counts its tokens.
func Filler() string {
	const size = 1000
	sample := tasks.Conversation{Messages: []tasks.Message{{Role: "user"}}}
	sample.Pad(random(0), size, "user", func(text string) int { return len(text) })
	return sample.Messages[0].Content
}

func random(seed uint64, path ...any) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %#v", seed, path))))
}

// Digest changes whenever the case's requests, answers or choice of checks do, be it through its file or through a task.
// Baselines store it, so it must not change with anything else.
func (c Case) Digest() string {
	hash := sha256.New()
	// No padding fits beside texts this long, so a sample stands for it.
	for _, request := range c.Round(0, 0, func(string) int { return 1e7 }) {
		fmt.Fprintf(hash, "%q %q %d\n", request.Body, request.Answer, request.PaddedTo)
		hash.Write([]byte(request.API))
		for _, call := range request.Calls {
			fmt.Fprintf(hash, "%q %q\n", call.Name, call.Arguments)
		}
	}
	for _, s := range c.steps {
		if s.say != nil {
			hash.Write(encode(s.say))
		}
		if s.raw != nil || s.after != nil || s.expect != nil || s.owed != nil || s.headers != nil {
			own := s.withOwnTest(Request{})
			hash.Write(encode([]any{own.Route, own.After, own.Expect, publicHeaders(s.headers)}))
		}
	}
	if c.traffic != nil {
		hash.Write(c.traffic.Digest)
	}
	if c.Padded() {
		fmt.Fprintln(hash, Filler())
	}
	for _, check := range c.Checks[:len(c.Checks)-c.implied] {
		fmt.Fprintln(hash, check.Name)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}
