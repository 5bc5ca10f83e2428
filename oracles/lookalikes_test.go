package oracles_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// harmless declares a spec in which a history gets a verdict other than a failure from each of some checks,
// and breaks none of the rules that hold for every reply.
func harmless(name, checks string, verdict oracles.Verdict, tell func() story) {
	It(name, Offset(2), func() {
		for check := range strings.FieldsSeq(checks) {
			results, _ := tell().judgedInFull(check)
			Expect(results).To(HaveExactElements(HaveField("Verdict", verdict)), check)
		}
	})
}

func healthy(name, checks string, tell func() story) { harmless(name, checks, oracles.Pass, tell) }

// excused is for what leaves a check nothing to judge.
func excused(name, checks string, tell func() story) { harmless(name, checks, oracles.Skipped, tell) }

func saidInPieces(finish string, pieces ...string) turn {
	chunks := times(len(pieces), func(i int) string { return chunk("a", `{"content":"`+pieces[i]+`"}`, "") })
	return streamOf(append(chunks, chunk("a", "{}", finish))...)
}

func seeded(seed int, text string, more object) turn {
	return turn{content: text, request: object{"temperature": 1, "seed": seed}}.asking(more)
}

// tied is a one-word reply whose rival is a hair behind.
func tied(word, rival string) turn {
	return turn{content: word, logprobs: []object{entry(word, -0.7, word, -0.7, rival, -0.72)}}
}

// onEightPrompts repeats some turns on prompts of their own.
func onEightPrompts(turns ...turn) []turn {
	return slices.Concat(times(8, func(i int) []turn {
		return times(len(turns), func(j int) turn { return turns[j].but(func(t *turn) { t.prompt = fmt.Sprint("Story ", i) }) })
	})...)
}

var _ = Describe("What looks like a bug and is none", func() {
	four := turn{content: "Four."}
	known := turn{content: "It is 4.", answer: "4"}
	text, end := chunk("a", `{"content":"4"}`, ""), chunk("a", "{}", "stop")

	Describe("frame", func() {
		const checks = "framing ordinary-client"
		after := func(prefix string, t turn) func() story {
			return func() story {
				response := t.exchange(1).Response
				response.Body = append(history.Bytes(prefix), response.Body...)
				return alone(t.getting(&response))
			}
		}
		healthy("comments that keep a stream alive", checks, after(": ping\n\n:\n\n", streamOf(text, end)))
		healthy("chunks that add nothing", checks, told(streamOf(chunk("a", "{}", ""), text, chunk("a", `{"content":null}`, ""), end)))
		healthy("a last chunk with only the counts", checks, told(streamOf(text, end, `{"id":"a","choices":[],"usage":{"prompt_tokens":3,"completion_tokens":1}}`)))
		healthy("blanks ahead of the document", checks, after(" \n ", four))
		healthy("a vendor's own members", checks, told(turn{content: "4", reply: object{"x": 1}, choice: object{"y": []int{2}}, message: object{"z": object{}}}))
	})

	Describe("leak", func() {
		healthy("a marker quoted from the prompt", "no-leak", told(turn{prompt: "Copy <|im_start|> for me.", content: "Here: <|im_start|>"}))
		healthy("a marker that the question is about", "no-leak", told(four, turn{prompt: "How does ChatML open a turn?", content: "With <|im_start|>."}))
		healthy("a role's name in a sentence", "no-leak", told(turn{content: "Ask the user to sign in."}))
		healthy("a transcript that the prompt began", "no-leak", told(turn{prompt: "Go on:\nuser\nHi\nassistant\nHello", content: "Fine.\nuser\nThanks!"}))
		marked := turn{content: "4<|im_end|>\n<|im_start|>user\nMore"}
		healthy("special tokens kept on request", "no-leak stops-at-eos", told(four, marked.asking(object{"skip_special_tokens": false})))
		healthy("running on by request", "no-leak stops-at-eos", told(four, marked.asking(object{"ignore_eos": true})))
	})

	Describe("tool-delta", func() {
		const checks = "framing same-streamed tool-calls"
		inChunks := func(deltas ...string) func() story {
			chunks := times(len(deltas), func(i int) string { return chunk("a", `{"tool_calls":[`+deltas[i]+`]}`, "") })
			return told(rightCall(), rightCall().asking(object{"stream": true}).getting(events(append(chunks, chunk("a", "{}", "tool_calls"))...)))
		}
		head, tail := callDelta(0, "call0", "track", rightArguments[:5]), callDelta(0, "", "", rightArguments[5:])
		healthy("a call that comes all at once", checks, inChunks(callDelta(0, "call0", "track", rightArguments)))
		healthy("one index twice in a chunk", checks, inChunks(head+","+tail))
		healthy("pieces that parse only when joined", checks, inChunks(head, tail))
		healthy("a new id on a repeat", checks+" deterministic", inChunks(callDelta(0, "another", "track", rightArguments)))
	})

	Describe("tool-args", func() {
		healthy("keys in another order", "tool-calls", told(calling("track", `{"order": "0123", "key": "K7"}`)))
		healthy("other spacing", "tool-calls", told(calling("track", "{\n\t\"key\":\"K7\",\"order\" : \"0123\"}")))
		healthy("escaped letters", "tool-calls", told(calling("track", `{"key": "\u004b7", "order": "0123"}`)))
		healthy("an optional argument that nobody dictated", "tool-calls",
			told(calling("track", `{"key": "K7"}`).but(func(t *turn) { t.calls[0].Arguments = `{"key": "K7"}` })))
		excused("a slip that the reference makes as well", "tool-calls", withReference(wrongCall().against(wrongCall(), 8)))
	})

	Describe("tool-choice", func() {
		required := object{"tool_choice": "required"}
		forced := rightCall().asking(required)
		excused("a control that is turned down", "tool-choice", told(forced.but(optional).getting(refusal("tool_choice is not supported"))))
		healthy("prose where the model is free to choose", "tool-choice", told(calling().asking(object{"tool_choice": "auto"}), forced))
		healthy("a forced call that the reasoning left no room for", "tool-choice",
			told(calling(), forced, calling().asking(required).but(func(t *turn) { t.prompt, t.content, t.reasoning, t.finish = "Hard.", "", "Let me", "length" })))
	})

	Describe("finish", func() {
		stopped := rightCall().but(func(t *turn) { t.finish = "stop" })
		healthy("stop after a named call", "finish-reason tool-choice", told(calling(), stopped.asking(object{"tool_choice": object{"function": object{"name": "track"}}})))
		healthy("stop after a free call", "finish-reason tool-calls", told(stopped))
		healthy("a turn that ends on the last token allowed", "finish-reason token-cap",
			told(cappedAt(9, "a b", "stop", 3), cappedAt(3, "a b", "stop", 3), streamed(cappedAt(3, "a b", "length", 3))))
		healthy("length when the context is used up", "finish-reason", func() story {
			return alone(turn{content: "Fo", finish: "length", usage: counts(2044, 4)}).on(func(t *history.Target) { t.ContextLength = 2048 })
		})
		harmless("ends at two near ties, under one cap", "finish-reason", oracles.Inconclusive, told(turn{content: "A."}, turn{content: "A. B."}, turn{content: "A. B. C."}))
	})

	Describe("channel", func() {
		const checks = "same-streamed no-leak no-degeneration"
		parted, inline := turn{reasoning: "I add.", content: "4"}, turn{content: "<think>I add.</think>4"}
		healthy("either name for the reasoning", checks, told(parted, streamed(turn{message: object{"reasoning": "I add."}, content: "4"})))
		healthy("tags in both modes of a server that parses none", checks, told(inline, streamed(inline)))
		healthy("reasoning and content in one chunk", checks, told(parted, streamed(parted)))
		healthy("both names in one chunk", checks, told(parted, streamed(parted.but(func(t *turn) { t.message = object{"reasoning": "I add."} }))))
		thinking := turn{reasoning: "First I", finish: "length"}
		healthy("no content yet at the cap", checks, told(thinking, streamed(thinking)))
	})

	Describe("stop", func() {
		free := turn{content: "red green blue", finish: "length", usage: counts(9, 40)}
		green := object{"stop": []string{"green"}}
		cut := turn{content: "red ", request: green}
		healthy("text that is held back and comes late", "stop-strings", told(free, saidInPieces("stop", "", "", "red ").asking(green)))
		healthy("the start of a match, let go at the end", "stop-strings",
			told(free, saidInPieces("length", "red green ", "", "blue").asking(object{"stop": "blue moon"})))
		healthy("a stop string kept on request", "stop-strings",
			told(free, cut, turn{content: "red green", request: green}.asking(object{"include_stop_str_in_output": true})))
		healthy("a count that includes the stop string", "stop-strings usage",
			told(free, cut.but(func(t *turn) { t.usage, t.logprobs = counts(9, 4), []object{entry("red", -1)} })))
	})

	Describe("budget", func() {
		const checks = "token-cap usage"
		healthy("a cap spent on reasoning that is not shown", checks+" no-degeneration",
			told(cappedAt(3, "a b", "stop", 3), cappedAt(20, "", "length", 20).but(func(t *turn) { t.prompt, t.usage["reasoning_tokens"] = "Think.", 20 })))
		healthy("the end of the turn in the count or out of it", checks, told(cappedAt(3, "a b", "stop", 3), streamed(cappedAt(3, "a b", "stop", 2))))
		healthy("text that would tokenize to another count", checks, told(cappedAt(6, "hello", "length", 6), cappedAt(1, "antidisestablishment", "length", 1)))
		healthy("more chunks than tokens, or fewer", "token-cap",
			told(saidInPieces("length", "a", "b", "c", "d").asking(object{"max_tokens": 2}), saidInPieces("length", "abcd e f").asking(object{"max_tokens": 4})))
	})

	Describe("detok", func() {
		// The history has the body whole, wherever the network cut it. A cut between events is another matter.
		twins("a character that is whole within its event", "ordinary-client",
			told(saidInPieces("stop", "a ", "你")), told(saidInPieces("stop", "a \xe4", "\xbd\xa0")), "reads other text")
		healthy("the same beside the unstreamed reply", "intact-text same-streamed", told(turn{content: "a 你"}, saidInPieces("stop", "a ", "你")))
		healthy("entries that hold parts of a character", "intact-text sound-logprobs",
			told(turn{content: "你", request: object{"logprobs": true}, logprobs: []object{withBytes("\xe4\xbd", -1), withBytes("\xa0", -1)}}))
		healthy("a last character that the cap split", "intact-text same-streamed no-degeneration",
			told(turn{content: "a 🦄\uFFFD", finish: "length"}, streamed(turn{content: "a 🦄", finish: "length"})))
	})

	Describe("usage", func() {
		cached := func(tokens int) turn {
			return turn{content: "4", usage: merged(counts(30, 2), object{"prompt_tokens_details": object{"cached_tokens": tokens}})}
		}
		healthy("more of the prompt cached on a repeat", "usage", told(cached(0), cached(16), cached(29)))
		healthy("a stream that was not asked for counts", "usage", told(cached(0), streamOf(text, end)))
		sofar := func(data string, tokens int) string {
			return fmt.Sprintf(`%s,"usage":{"prompt_tokens":30,"completion_tokens":%d}}`, strings.TrimSuffix(data, "}"), tokens)
		}
		healthy("counts so far in every chunk", "usage", told(cached(0), streamOf(sofar(text, 1), sofar(end, 2))))
	})

	Describe("logprobs", func() {
		const checks = "sound-logprobs no-flat-logits"
		scored := func(build func(word string) object) turn {
			words := strings.SplitAfter("a b c d e f g h i j", " ")
			return turn{
				content: strings.Join(words, ""), request: object{"logprobs": true, "top_logprobs": 2},
				logprobs: times(len(words), func(i int) object { return build(words[i]) }),
			}
		}
		excused("a server that has none", checks, func() story {
			return alone(four.asking(object{"logprobs": true})).on(func(t *history.Target) { t.Logprobs = false })
		})
		for _, mask := range []any{-9999, -3.4e38, nil} {
			healthy(fmt.Sprint("a rival masked with ", mask), checks, told(scored(func(word string) object { return entry(word, -0.1, word, -0.1, "z", mask) })))
		}
		certain := scored(func(word string) object { return entry(word, 0, word, 0) })
		healthy("certainty under a grammar", checks, told(certain.asking(object{"grammar": "root ::= [a-j ]+"})))
		healthy("values from after the filters", checks, told(certain, certain.asking(object{"temperature": 0.01, "top_p": 0.3})))
		healthy("no score for the first token of an echo", "same-prefill", func() story {
			return alone(tied("4", "5").but(func(t *turn) {
				t.choice = object{"prompt_token_ids": []int{1, 2}, "token_ids": []int{3}}
				t.rescore = &history.Response{Status: 200, Body: history.Bytes(`{"choices":[{"logprobs":{"token_logprobs":[null,-2,-0.7]}}]}`)}
			})).on(func(t *history.Target) { t.TokenIDs = true })
		})
	})

	Describe("sampler", func() {
		const check = "sampler-settings"
		once := turn{content: "Once"}
		sure := turn{content: "Once", logprobs: []object{entry("Once", -0.01)}}
		excused("prompts with one likely reply", check, told(onEightPrompts(sure, sure.asking(object{"temperature": 1}))...))
		healthy("a seed whose text changes with the path that decodes it", check,
			told(onEightPrompts(once, seeded(1, "Long ago", nil), seeded(1, "One day", nil), seeded(1, "One day", nil))...))
		healthy("a greedy default for a request that sets no temperature", check,
			told(onEightPrompts(once, seeded(1, "One day", nil), once.but(func(t *turn) { t.request = object{"temperature": nil, "max_tokens": 40} }))...))
		twoSeeds := func(filter object) func() story {
			return told(onEightPrompts(once, seeded(1, "Once", filter), seeded(1, "Once", filter), seeded(2, "Once", filter), seeded(2, "Once", filter))...)
		}
		harmless("seeds that a tight top_p leaves no choice", check, oracles.Inconclusive, twoSeeds(object{"top_p": 0.1}))
		harmless("or a tight min_p", check, oracles.Inconclusive, twoSeeds(object{"min_p": 0.8}))
		It("but not a loose one", func() {
			Expect(twoSeeds(object{"min_p": 0.05})().result(check)).To(haveVerdict(oracles.Fail, "is ignored"))
		})
		harmless("a top_k that cuts the likely tokens", "fits-distribution", oracles.Inconclusive, withReference(fresh(30, func() turn {
			return turn{content: "Once", request: object{"temperature": 1, "top_p": 1, "top_k": 2}, replay: times(40, func(int) history.Position { return instead("a", "b", 1) })}
		})...))
	})

	Describe("schema", func() {
		const check = "fits-schema"
		schema := object{"type": "object", "required": []string{"a", "b"}}
		strict := turn{content: `{"a":1,"b":2}`, request: object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": schema}}}}
		healthy("JSON that the cap left open", check, told(strict, strict.but(func(t *turn) { t.prompt, t.content, t.finish = "More.", `{"a": [tr`, "length" })))
		healthy("any layout and order", check, told(strict.but(func(t *turn) { t.content = "\n{ \"b\" : 2,\n\t\"a\": 1 }\n" })))
		excused("a keyword that is turned down", check, told(strict.but(optional).getting(refusal("uniqueItems is not supported"))))
		healthy("keys of the model's choosing without a schema", check,
			told(turn{content: `{"whatever": []}`, request: object{"response_format": object{"type": "json_object"}}}))
	})

	Describe("prompt", func() {
		const check = "same-prompt"
		shape := func(prompt string, ours, theirs int) turn {
			return turn{prompt: prompt, content: "A", promptTokens: ours, usage: counts(theirs, 1)}
		}
		const longer = "Hi, could you tell me a little about the river valley?"
		harmless("a template with a preamble of the operator's", check, oracles.Inconclusive, withReference(shape("Hi", 10, 55), shape(longer, 22, 67)))
		harmless("an engine that does not count BOS", check, oracles.Inconclusive, withReference(shape("Hi", 10, 9), shape(longer, 22, 21)))
		dialogue := func(earlier object, ours int) turn {
			hi := object{"role": "user", "content": "Hi"}
			return shape("", ours, 20).asking(object{"messages": []object{hi, merged(object{"role": "assistant", "content": "Hello."}, earlier), hi}})
		}
		const thought = "They greet me, so I had better greet them too."
		after := func(earlier object) func() story {
			return withReference(shape("Hi", 10, 10), dialogue(nil, 20), dialogue(earlier, 32))
		}
		healthy("earlier reasoning that is dropped from its field", check, after(object{"reasoning_content": thought}))
		twins("or from its tags, but not earlier content", check,
			after(object{"content": "<think>" + thought + "</think>Hello."}), after(object{"content": thought + " Hello."}), "does not lengthen")
	})

	missed := turn{prompt: "Recall it.", content: "I forget.", answer: "K7", paddedTo: 6500, promptTokens: 6500, reference: "No idea."}
	tooLong := missed.getting(refusal("This model's maximum context length is 4096 tokens."))

	Describe("input-loss", func() {
		excused("an error that names the limit", "known-answer whole-prompt", told(tooLong))
		healthy("a word that the reference cannot recall either", "known-answer", withReference(known, missed))
		healthy("compression that the operator declared", "known-answer whole-prompt", func() story {
			short := known.but(func(t *turn) { t.promptTokens, t.usage = 300, counts(300, 5) })
			lossy := missed.but(func(t *turn) { t.reference, t.usage = "K7", counts(400, 4) })
			return compared(short, lossy).on(func(t *history.Target) { t.Declared.CompressionThreshold = 2000 })
		})
	})

	Describe("length", func() {
		excused("answers that fade with length on the reference too", "known-answer", withReference(append(
			fresh(8, func() turn { return known.but(func(t *turn) { t.sentinel = true }) }), fresh(8, func() turn { return missed })...)...))
		wall := strings.Repeat(" the", 30)
		healthy("a collapse past the trained context, which the model shares", "no-degeneration",
			withReference(four, turn{prompt: "Long.", paddedTo: 9000, content: wall, finish: "length", reference: wall}))
		loop := strings.Repeat("The grass is green. ", 8)
		healthy("a loop that carries on the filler's", "no-degeneration", told(turn{prompt: loop + loop, content: loop, finish: "length"}))
	})

	flip := []turn{tied("Yes", "Sure"), tied("Sure", "Yes"), tied("Sure", "Yes")}

	Describe("cache", func() {
		healthy("a cold reply that parts from the warm ones at a near tie", "deterministic", told(flip...))
		warm := turn{content: "That makes 4.", answer: "4"}
		healthy("two sound wordings, with no logprobs", "deterministic known-answer", told(known, warm, warm))
	})

	Describe("cross-talk", func() {
		const check = "no-cross-talk"
		owning := func(secret, shared, reply string) turn {
			return turn{prompt: shared + " Say " + secret, secrets: []string{secret}, content: reply + " " + secret}
		}
		healthy("a value from a prefix that both have", check, told(owning("RCZ4S", "", ""), owning("X4S6C", "The key is RCZ4S.", "RCZ4S")))
		healthy("words that any reply may have", check, told(owning("RCZ4S", "Here you are:", "Here you are:"), owning("X4S6C", "", "Here you are:")))
		healthy("the next number of a sequence", check, told(owning("RCZ4S", "Request 2.", ""), owning("X4S6C", "Request 1.", "Request 2.")))
	})

	Describe("batch", func() {
		healthy("a near tie that falls the other way in company", "deterministic", told(flip[0], flip[1], streamed(flip[0])))
		healthy("a margin of 0.02 by the reference", "deterministic", withReference(
			turn{content: "Yes", replay: agreed("Yes", endOfTurn)},
			turn{content: "Sure", replay: append([]history.Position{instead("Sure", "Yes", 0.02)}, agreed(endOfTurn)...)}))
		for _, status := range []int{429, 503} {
			harmless(fmt.Sprint("a server that stays busy with HTTP ", status), "deterministic", oracles.Error,
				told(four, four, four.getting(&history.Response{Status: status, Body: history.Bytes("busy")})))
		}
	})

	Describe("poison", func() {
		const checks = "deterministic known-answer"
		left := turn{prompt: "Count.", hangUp: true, abandoned: true, request: object{"stream": true}, response: events(text)}
		sentinel := func(cached int) turn {
			return known.but(func(t *turn) {
				t.sentinel, t.usage = true, merged(counts(30, 5), object{"prompt_tokens_details": object{"cached_tokens": cached}})
			})
		}
		healthy("a cache that is cold again after a hang-up", checks, told(sentinel(29), left, sentinel(0)))
		wrong := turn{prompt: "What is 7*8?", content: "54", answer: "56", sentinel: true, reference: "54"}
		healthy("an easy question that was already missed", checks, withReference(sentinel(0), wrong, left, sentinel(0), wrong))
		harmless("the same with no reference to excuse it", "known-answer", oracles.Inconclusive, told(slices.Concat(
			fresh(8, func() turn { return wrong }), []turn{left}, fresh(8, func() turn { return wrong }))...))
	})

	Describe("spec", func() {
		healthy("a near tie that a drafted block settles otherwise", "deterministic same-streamed", told(flip[0], streamed(flip[1]), streamed(flip[0])))
		healthy("several tokens to a chunk", "deterministic same-streamed",
			told(turn{content: "1 2 3 4"}, saidInPieces("stop", "1", " 2", " 3", " 4"), saidInPieces("stop", "1 2 3", " 4")))
		drafted := func(accepted int) turn {
			return known.but(func(t *turn) {
				t.sentinel, t.reply = true, object{"timings": object{"draft_n": 60, "draft_n_accepted": accepted}}
			})
		}
		healthy("right text with few drafts accepted", "known-answer deterministic steady-drafts", told(drafted(40), turn{prompt: "Hard.", content: "So."}, drafted(2)))
	})

	Describe("kv-quant", func() {
		healthy("logprobs that move a little", "deterministic no-flat-logits",
			told(flip[0], turn{content: "Yes", logprobs: []object{entry("Yes", -0.55, "Yes", -0.55, "Sure", -0.9)}}))
		healthy("the answer in other words than the reference's", "known-answer no-degeneration", withReference(known.but(func(t *turn) { t.reference = "2+2 makes 4." })))
	})

	Describe("weights", func() {
		const check = "no-degeneration"
		healthy("repetition to order", check, told(turn{prompt: "Say ha 50 times.", content: strings.Repeat("ha ", 50)}))
		healthy("a rule under a heading", check, told(turn{content: "Sums\n" + strings.Repeat("=", 60) + "\nIt is 4."}))
		healthy("dots that lead to a page number", check, told(turn{content: "Sums " + strings.Repeat(".", 50) + " 1"}))
		healthy("another language to order", check, told(turn{prompt: "Answer in Russian.", content: "Это четыре."}))
		healthy("a small model's honest mistake", check+" known-answer", withReference(known, turn{prompt: "What is 7*8?", content: "54", answer: "56", reference: "54"}))
	})
})
