package oracles_test

import (
	"math"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

func streamed(t turn) turn {
	t.request = merged(object{"stream": true}, t.request)
	return t
}

func withBytes(piece string, logprob float64, top ...any) object {
	return merged(entry(strings.ToValidUTF8(piece, "\uFFFD"), logprob, top...), object{"bytes": times(len(piece), func(i int) int { return int(piece[i]) })})
}

var _ = Describe("token-cap", func() {
	const check = "token-cap"
	capped := func(name string, size int, text string, usage object) turn {
		return turn{content: text, finish: "length", usage: usage, request: object{"max_tokens": nil, name: size}}
	}
	for _, name := range []string{"max_tokens", "max_completion_tokens"} {
		twins("holds the count to "+name+", whatever the text", check,
			told(capped(name, 3, "", counts(9, 3))), told(capped(name, 3, "a b", counts(9, 4))), "4 tokens for a "+name+" of 3")
	}
	twins("counts words where there is no usage", check,
		told(capped("max_tokens", 3, "unbelievably long words", nil)), told(capped("max_tokens", 3, "a b c d", nil)), "4 words")
	twins("wants no less of a text for a higher cap, near ties aside", check,
		told(capped("max_tokens", 3, "a b c", nil), capped("max_tokens", 4, "a x", nil)),
		told(capped("max_tokens", 3, "a b c", nil), capped("max_tokens", 4, "a b", nil)), "got less of the same text")
	It("is no pass if no cap was reached", func() {
		Expect(alone(turn{content: "Four."}).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("stop-strings", func() {
	const check, whole = "stop-strings", "Hello! How can I help?"
	stopped := func(stop, text, finish string, more ...string) func() story {
		request := object{"stop": []string{"#@", stop}}
		for _, option := range more {
			request[option] = true
		}
		return told(turn{content: whole, finish: "length"}, turn{content: text, finish: finish, request: request})
	}
	sound := stopped("How can", "Hello! ", "stop")
	twins("fails a stop string that stays", check, sound, stopped("How can", "Hello! How can", "stop"), "holds a stop string")
	twins("fails its start", check, stopped("How can", "Hello!", "stop"), stopped("How can", "Hello! How", "stop"), "the start of the stop")
	twins("fails one that is only deleted", check, sound, stopped("How", "Hello!  can I help?", "length"), "is deleted")
	twins("fails the wrong reason", check, sound, stopped("How can", "Hello! ", "length"), "the finish reason is length")
	twins("wants a partial match released at the end", check,
		stopped("help?!", whole, "length"), stopped("help?!", "Hello! How can I ", "length"), "text is lost")
	It("neither passes nor fails a reply that took another path, or was asked to keep the string", func() {
		Expect(stopped("How", "Hi there.", "stop")().result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(stopped("How", "Hello! How", "stop", "include_stop_str_in_output")().result(check).Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("same-streamed", func() {
	const check = "same-streamed"
	both := func(whole, stream turn) func() story { return told(whole, streamed(stream)) }
	parted, inline := turn{reasoning: "I add.", content: "4"}, turn{content: "<think>I add.</think>4"}
	twins("takes either name for the reasoning, but not the content for it", check,
		both(parted, turn{message: object{"reasoning": "I add.\n"}, content: "\n4"}), both(parted, turn{content: "I add.4"}), "other channels")
	twins("lets both modes keep the tags, but not one", check, both(inline, inline), both(parted, inline), "other channels")
	cut := func(text string) turn { return turn{content: text, finish: "length"} }
	twins("allows a broken character at the cap, but no lost text", check,
		both(cut("Hi 🦄\uFFFD"), cut("Hi 🦄")), both(cut("Hello!"), cut("Hello")), "loses the end")
	twins("fails wide characters that vanish", check,
		both(turn{content: "a 你好 b"}, turn{content: "a 你好 b"}), both(turn{content: "a 你好 b"}, turn{content: "a  b"}), "several bytes")
	choosing := func(text string, lead float64) turn {
		return turn{content: text, logprobs: []object{entry(text, -0.5, text, -0.5, map[string]string{"A": "B", "B": "A"}[text], -0.5-lead)}}
	}
	twins("weighs streams that take another path", check,
		told(choosing("A", 0.1), streamed(choosing("B", 0.1)), streamed(choosing("A", 0.1))), both(choosing("A", 3), choosing("B", 3)), "more than a near tie")
})

var _ = Describe("intact-text", func() {
	const check = "intact-text"
	pieces := []object{withBytes("a \xe4\xbd", -1), withBytes("\xa0 b", -1)}
	twins("takes parts of characters in entries, but not in the text that they spell", check,
		told(turn{content: "a 你 b", logprobs: pieces}), told(turn{content: "a \uFFFD\uFFFD b", logprobs: pieces}), "are broken")
	raw := func(text, finish string) func() story {
		return told(streamOf(chunk("a", `{"content":"`+text+`"}`, finish)))
	}
	twins("allows one broken character at the cap, but no invalid UTF-8", check, raw("你\uFFFD", "length"), raw("你\xe4\xbd b", "stop"), "not valid UTF-8")
	twins("leaves invalid UTF-8 in any other case to framing", "framing", raw("café", "stop"), raw("caf\xe9", "stop"), "not valid UTF-8")
	It("does not blame the server for what may be the model's, or pass with nothing wide to see", func() {
		Expect(alone(turn{content: "a \uFFFD b"}).result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(alone(turn{content: "a b"}).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("sound-logprobs", func() {
	const check = "sound-logprobs"
	first := withBytes("Hi", -0.1, "Hi", -0.1, "Yo", -3.4e38, "Ho", nil)
	saying := func(text string, entries ...object) turn {
		return turn{content: text, request: object{"logprobs": true}, logprobs: entries}
	}
	then := func(second object) func() story { return told(saying("Hi!", first, second)) }
	sound := then(withBytes("!", 0, "!", 0))
	twins("takes masked alternatives and a forced token, but no placeholder", check, sound, then(withBytes("!", 0)), "no alternatives")
	twins("fails a value above 0", check, sound, then(withBytes("!", 0.7, "!", 0.7)), "at most 0")
	twins("fails too much mass", check, sound, then(withBytes("!", -0.1, "!", -0.1, "?", math.Log(0.4))), "add up to 1.30")
	twins("fails a greedy token that is not on top", check,
		then(withBytes("!", -0.8, "?", -0.7, "!", -0.8)), then(withBytes("!", -4, "?", -0.1, "!", -4)), "behind the best")
	twins("wants true bytes to spell the text, where token text need not", check,
		told(saying("a 你", entry("Ġa", -1), entry("\uFFFD", -1), entry("", -1))),
		told(saying("a 你", withBytes("a ", -1), withBytes("\uFFFD", -1), withBytes("\uFFFD", -1))), "do not spell")
	twins("wants them in both modes", check,
		told(saying("Hi", first), streamed(saying("Hi", first))), told(saying("Hi", first), streamed(saying("Hi"))), "are missing")
})

var _ = Describe("fits-schema", func() {
	const check = "fits-schema"
	schema := object{"type": "object", "properties": object{"a": object{"type": "integer"}, "b": object{}}, "required": []string{"a"}}
	strict := object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": schema}}}
	replying := func(texts ...string) func() story {
		return told(times(len(texts), func(i int) turn { return turn{content: texts[i], request: strict} })...)
	}
	sound := replying("\n{ \"b\": 1,\n \"a\": 2 } ")
	twins("takes any spacing and order, but nothing around the JSON", check, sound, replying(`.{"a": 2}`), "not JSON")
	twins("validates", check, sound, replying(`{"a": "2"}`), "breaks its schema")
	twins("wants it in the content", check, sound, told(turn{reasoning: `{"a": 2}`, request: strict}), "in the reasoning")
	cut := func(text string) func() story {
		return told(slices.Concat(sound().turns, []turn{{content: text, finish: "length", request: strict}})...)
	}
	twins("lets the cap cut JSON, but not prose", check, cut(`{"a": `), cut("Sure, here"), "not JSON")
	loose := func(text string) func() story {
		return told(turn{content: text, request: object{"response_format": object{"type": "json_object"}}})
	}
	twins("takes any keys for json_object, but only an object", check, loose(`{"x": []}`), loose("[]"), "not a JSON object")
})

var _ = Describe("tool-choice", func() {
	const check = "tool-choice"
	tools := []object{{"type": "function", "function": object{"name": "a"}}, {"type": "function", "function": object{"name": "b"}}}
	calling := func(control object, names ...string) turn {
		calls := times(len(names), func(i int) object {
			return object{"id": names[i], "function": object{"name": names[i], "arguments": "{}"}}
		})
		return turn{content: "Well.", request: merged(object{"tools": tools}, control), message: object{"tool_calls": calls}}
	}
	free := calling(nil, "a", "b")
	none, required, single := object{"tool_choice": "none"}, object{"tool_choice": "required"}, object{"parallel_tool_calls": false}
	named := object{"tool_choice": object{"type": "function", "function": object{"name": "b"}}}
	twins("none", check, told(free, calling(none)), told(free, calling(none, "a")), "tool_choice is none")
	twins("required", check, told(calling(nil), calling(required, "a")), told(calling(required)), "no tool is called")
	twins("a named tool", check, told(free, calling(named, "b")), told(calling(named, "a")), "another tool")
	twins("one call", check, told(free, calling(single, "a")), told(free, calling(single, "a", "b")), "several tools")
	It("is no pass if the prompt did not pull the other way, or the cap came first", func() {
		Expect(alone(calling(nil), calling(none)).result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(alone(calling(required).but(func(t *turn) { t.finish = "length" })).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("same-prompt", func() {
	const check = "same-prompt"
	counted := func(counts ...int) func() story {
		return func() story {
			return refereed(times(len(counts), func(i int) turn {
				return turn{prompt: []string{"Hi", "It's", "a = b"}[i], promptTokens: 10 + i, usage: object{"prompt_tokens": counts[i]}}
			})...)
		}
	}
	twins("lets no one count be off", check, counted(10, 11, 12), counted(10, 12, 12), "differs from the model's")
	grown := func(count int) func() story {
		return told(turn{prompt: "Hi", usage: counts(10, 1)}, turn{prompt: "Hi, tell me a little about the river valley", usage: counts(count, 1)})
	}
	twins("wants more text to count for more, with no reference", check, grown(19), grown(10), "does not lengthen")
})
