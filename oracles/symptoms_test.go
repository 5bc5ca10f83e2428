package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("Symptoms that are easy to overlook", func() {
	choices := func(texts ...string) turn {
		list := times(len(texts), func(i int) object {
			return object{"index": i, "message": object{"content": texts[i]}, "finish_reason": "stop"}
		})
		return turn{request: object{"n": len(texts)}, reply: object{"choices": list}}
	}
	twins("an empty first choice", "framing", told(choices("4", "4")), told(choices("", "4")), "a choice is empty")
	twins("choices that are all empty, where one alone is not", "framing",
		told(choices(""), choices("", "")), told(choices("4"), choices("", "")), "every choice is empty")

	nameOnly := calling("track", "").but(func(t *turn) { t.usage = counts(9, 40) })
	twins("a call that the cap cut just after its name", "finish-reason",
		told(nameOnly.asking(orderTool(object{"type": "object"}))), told(nameOnly), "the cap cut the call")
	cut := func(finish string) turn { return calling("track", `{"key`).but(func(t *turn) { t.finish = finish }) }
	twins("a cut call in a stream that has no usage", "finish-reason",
		told(cut("length"), streamed(cut("length"))), told(cut("length"), streamed(cut("tool_calls"))), "the cap cut the call")

	listing := func(size int, pieces ...string) turn {
		return cappedAt(size, strings.Join(pieces, ""), "length", size).but(func(t *turn) {
			t.logprobs = times(len(pieces), func(i int) object { return entry(pieces[i], -1) })
		})
	}
	twins("fewer entries than tokens, unless a character took several", "token-cap",
		told(listing(4, "a", " 你")), told(listing(4, "a", " b")), "4 tokens are counted and 2 have")
	reasoner := func(turns ...turn) func() story {
		return func() story { return alone(turns...).on(func(t *history.Target) { t.Reasons = true }) }
	}
	twins("the same from a model that may hide an empty thought", "token-cap",
		reasoner(listing(4, "a", " b")), reasoner(listing(1, "a"), listing(4, "a", " b")), "4 tokens are counted")

	for _, tags := range [][2]string{{"<mm:think>", "</mm:think>"}, {"[THINK]", "[/THINK]"}} {
		parted, inline := turn{reasoning: "I add.", content: "4"}, turn{content: tags[0] + "I add." + tags[1] + "4"}
		twins("reasoning streamed as content after "+tags[0], "same-streamed", told(inline, streamed(inline)), told(parted, streamed(inline)), "other channels")
	}

	scored := func(entries ...object) turn {
		return turn{content: "Hi!", request: object{"logprobs": true, "top_logprobs": 2}, logprobs: entries}
	}
	hi, mark := entry("Hi", -1, "Hi", -1, "Yo", -2), entry("!", -0.1, "!", -0.1, "?", -3)
	sound, zeros := scored(hi, mark), scored(entry("Hi", 0), entry("!", 0))
	twins("a logprob of 0 for every token", "sound-logprobs", told(sound), told(zeros), "every token has a logprob of 0")
	twins("the same in one reply of two", "sound-logprobs", told(sound, zeros.asking(object{"top_logprobs": 0})), told(sound, zeros), "every token")
	twins("a mark that has no entry", "sound-logprobs", told(sound), told(scored(hi)), "do not spell")
	twins("a top list from the position before", "sound-logprobs", told(sound), told(scored(hi, entry("!", -0.1, "Hi", -1, "Yo", -2))), "another position's")

	asJSON := turn{content: "{}", request: object{"response_format": object{"type": "json_object"}}}
	cutJSON := func(text string) func() story {
		return told(asJSON, asJSON.but(func(t *turn) { t.content, t.finish = text, "length" }))
	}
	for _, text := range []string{`{{"a": 1`, "the answer is", `{"a": 1} and so`} {
		twins("content at the cap that no ending makes JSON: "+text, "fits-schema", cutJSON("{\"a\": \"b\uFFFD"), cutJSON(text), "not JSON")
	}

	blank, two := turn{}, calling("track", rightArguments, "track", rightArguments)
	sure := turn{content: "Once", logprobs: []object{entry("Once", -0.01)}}
	DescribeTable("are no pass where nothing was exercised", func(check string, verdict oracles.Verdict, turns ...turn) {
		Expect(alone(turns...).on(func(t *history.Target) { t.Streaming = true }).result(check).Verdict).To(Equal(verdict))
	},
		Entry("two blank replies", "same-streamed", oracles.Inconclusive, blank, streamed(blank)),
		Entry("no text to stop", "stop-strings", oracles.Inconclusive, blank, blank.asking(object{"stop": "a"})),
		Entry("no text to search", "no-cross-talk", oracles.Inconclusive, turn{secrets: []string{"RCZ4S", "X4S6C"}}),
		Entry("zeros that may be real", "sound-logprobs", oracles.Inconclusive, zeros.but(func(t *turn) { t.answer = "Hi" })),
		Entry("a schema that does not compile", "fits-schema", oracles.Inconclusive,
			asJSON.asking(object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": object{"$ref": "#/nowhere"}}}})),
		Entry("no call under a limit of one", "tool-choice", oracles.Inconclusive, two, calling().asking(object{"parallel_tool_calls": false})),
		Entry("reasoning that never came to the choice", "tool-choice", oracles.Inconclusive, two,
			calling().asking(object{"tool_choice": "none"}).but(func(t *turn) { t.content, t.reasoning, t.finish = "", "Hm", "length" })),
		Entry("a filter with nothing to filter", "sampler-settings", oracles.Skipped,
			sure, sure.asking(object{"temperature": 1.5, "top_k": 40}), sure.asking(object{"temperature": 1.5, "top_k": 1})),
	)

	It("make no check panic, however odd the reply", func() {
		odd := []turn{
			{}, {content: "\uFFFD", finish: "length"}, {content: "</think>", finish: "tool_calls", usage: counts(-1, -1)},
			{content: "a", logprobs: []object{{}, entry("", nil, "", nil), entry("a", 9)}, choice: object{"token_ids": []int{-1}, "prompt_token_ids": []int{}}},
			{message: object{"tool_calls": []object{{}, {"index": -5, "function": object{"arguments": " "}}}}, finish: "tool_calls", usage: counts(1, 99)},
			{reply: object{"choices": []object{{"index": 7}, {"index": 0}}}},
		}
		requests := []object{
			nil, {"n": 2, "stop": ""}, {"logprobs": true, "top_logprobs": 2, "stop": []any{nil, "a"}}, {"temperature": 1, "top_p": 1, "seed": 1, "messages": nil},
			{"tools": []any{nil, object{"function": 1}}, "tool_choice": "required", "response_format": object{"type": "json_schema"}},
		}
		var turns []turn
		for _, request := range requests {
			for _, t := range odd {
				turns = append(turns, t.asking(request), streamed(t.asking(request)))
			}
		}
		for _, o := range oracles.List() {
			for _, s := range []story{alone(turns...), refereed(turns...)} {
				results, _ := s.judgedInFull(o.Name)
				Expect(results).NotTo(ContainElement(HaveField("Summary", ContainSubstring("crashed"))), o.Name)
			}
		}
	})

	It("make an error of a check that crashes all the same", func() {
		c := refereed(turn{content: "Four."}).record("fidelity")
		c.Samples[0].Replay = &history.Replay{Positions: []history.Position{{}}}
		results, _ := oracles.Judge(c, nil)
		Expect(results[0]).To(haveVerdict(oracles.Error, "the check crashed"))
	})
})
