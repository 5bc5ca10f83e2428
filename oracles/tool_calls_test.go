package oracles_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner/history"
)

const rightArguments = `{"key": "K7", "order": "0123"}`

func orderTool(parameters object) object {
	return object{"tools": []object{{"type": "function", "function": object{"name": "track", "parameters": parameters}}}}
}

// calling is a request with one tool, answered by calls that are given as name, arguments, name, arguments...
func calling(calls ...string) turn {
	t := turn{
		calls: []history.Call{{Name: "track", Arguments: rightArguments}}, finish: "tool_calls",
		request: orderTool(object{"type": "object", "required": []string{"key"}, "properties": object{"order": object{"type": "string"}}}),
	}
	list := []object{}
	for call := range slices.Chunk(calls, 2) {
		list = append(list, object{"id": fmt.Sprint("call", len(list)), "function": object{"name": call[0], "arguments": call[1]}})
	}
	if t.message = (object{"tool_calls": list}); len(list) == 0 {
		t.content, t.finish = "Sorry, I cannot.", "stop"
	}
	return t
}

func rightCall() turn { return calling("track", rightArguments) }
func wrongCall() turn { return calling("track", `{"key": "XX", "order": "0123"}`) }

// against gives a turn the reference's reply, whose least sure token leads by so many nats.
func (t turn) against(theirs turn, lead float64) turn {
	theirs.logprobs = []object{entry("a", 0, "a", 0, "b", -20), entry("a", -0.1, "a", -0.1, "b", -0.1-lead)}
	t.referenceTurn = &theirs
	return t
}

func (t turn) but(change func(*turn)) turn {
	change(&t)
	return t
}

// fresh repeats a turn on as many different prompts.
func fresh(n int, build func() turn) []turn {
	return times(n, func(i int) turn { return build().but(func(t *turn) { t.prompt += fmt.Sprint("order ", i) }) })
}

var _ = Describe("tool-calls", func() {
	const check = "tool-calls"
	sure := func(t turn) func() story { return func() story { return refereed(t.against(rightCall(), 8)) } }

	twins("compares parsed arguments, not their spelling", check,
		sure(calling("track", `{"order":"\u0030123","key":"K7"}`)), sure(calling("track", `{"key": "K7", "order": "123"}`)), "the reference gets it right")
	twins("keeps the white space of a value", check, sure(rightCall()), sure(calling("track", `{"key": "K7", "order": "0123 "}`)), "got the call wrong")
	twins("fails a call that is lost", check, sure(rightCall()), sure(calling()), "got the call wrong")
	twins("fails a call that is doubled", check, sure(rightCall()), sure(calling("track", rightArguments, "track", rightArguments)), "got the call wrong")
	twins("fails arguments that are not one JSON object, with no control at all", check,
		func() story { return alone(rightCall()) }, func() story { return alone(calling("track", rightArguments+rightArguments)) }, "malformed")

	It("takes two calls in either order, and no arguments for an empty object", func() {
		t := calling("track", "", "track", rightArguments).but(func(t *turn) {
			t.calls, t.request = append(t.calls, history.Call{Name: "track", Arguments: "{}"}), orderTool(object{"type": "object"})
		})
		Expect(alone(t).result(check)).To(haveVerdict(oracles.Pass, "1 of 1"))
	})

	It("does not call arguments malformed that the cap cut short", func() {
		Expect(alone(calling("track", `{"key": "K`).but(func(t *turn) { t.finish = "length" })).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	DescribeTable("says what is wrong", func(t turn, flaw string) {
		Expect(factsOf(sure(t)().result(check))).To(And(ContainSubstring(flaw), ContainSubstring("right call: track("+rightArguments), ContainSubstring("tools: track")))
	},
		Entry(nil, calling("track", `{"key": "K7", "order": 123}`), "break its schema at '/order': got number, want string"),
		Entry(nil, calling("track", `{}`), "missing property 'key'"),
		Entry(nil, calling("trace", rightArguments), `no tool is named "trace"`),
		Entry(nil, calling(), "0 calls in place of 1 call"),
	)

	It("follows no $ref out of a schema, and says that it went unchecked", func() {
		result := alone(rightCall().but(func(t *turn) { t.request = orderTool(object{"$ref": "file:///schema.json"}) })).result(check)
		Expect(result).To(And(HaveField("Verdict", oracles.Pass), HaveField("Notes", ContainElement(ContainSubstring("went unchecked")))))
	})

	It("skips a model that misses on the reference too", func() {
		Expect(refereed(calling().against(calling(), 8)).result(check)).To(And(HaveField("Verdict", oracles.Skipped), HaveField("Lacks", history.FeatureSkill)))
	})

	It("does not pass on its sentinels alone", func() {
		easy := rightCall().but(func(t *turn) { t.sentinel, t.prompt = true, "Short" })
		Expect(refereed(easy, wrongCall().against(wrongCall(), 8)).result(check).Verdict).To(Equal(oracles.Skipped))
	})

	twins("lets the reference excuse a malformed call only if it has no sound one itself", check,
		func() story { return refereed(rightCall(), calling("track", `{"ke`).against(calling(), 8)) },
		func() story { return refereed(rightCall(), calling("track", `{"ke`).against(wrongCall(), 8)) }, "malformed")

	DescribeTableSubtree("where one miss proves nothing", func(doubtful func() turn) {
		It("asks for more", func() {
			result, needs := refereed(doubtful()).judged(check)
			Expect(result.Verdict).To(Equal(oracles.Inconclusive))
			Expect(needs.Round).To(BeTrue())
		})
		right := func() turn { return rightCall().but(func(t *turn) { t.prompt = "Another " }) }
		twins("goes by the gap to the reference", check,
			func() story { return refereed(append(fresh(6, right), doubtful())...) },
			func() story { return refereed(fresh(7, doubtful)...) }, "7 of 7 replies")
	},
		Entry("at a near tie", func() turn { return wrongCall().against(rightCall(), 0.4) }),
		Entry("in a sampled reply", func() turn {
			return wrongCall().against(rightCall(), 8).but(func(t *turn) { t.request["temperature"] = 0.7 })
		}),
		Entry("when the server spells the tools otherwise", func() turn {
			return wrongCall().against(rightCall(), 8).but(func(t *turn) { t.promptTokens, t.usage = 300, counts(270, 9) })
		}),
	)

	It("never fails a server with other weights against the reference", func() {
		Expect(refereed(fresh(8, func() turn { return wrongCall().against(rightCall(), 8) })...).on(otherWeights).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("finds one kind of argument that always fails among many that do not", func() {
		kind := func(variant string, t turn) []turn {
			return fresh(7, func() turn {
				return t.against(rightCall(), 0.4).but(func(t *turn) { t.variant, t.prompt = variant, variant })
			})
		}
		turns := slices.Concat(kind("integer", rightCall()), kind("nested", rightCall()), kind("digits", wrongCall()))
		Expect(refereed(turns...).result(check)).To(haveVerdict(oracles.Fail, "in digits but not in integer or nested"))
	})

	Describe("with no reference", func() {
		after := func(easy, hard func() turn) story {
			sentinel := func() turn {
				return easy().but(func(t *turn) { t.sentinel, t.step, t.prompt = true, "short", "Short " })
			}
			return alone(append(fresh(7, sentinel), fresh(7, hard)...)...)
		}
		twins("goes by the gap to the easy requests", check,
			func() story { return after(rightCall, rightCall) }, func() story { return after(rightCall, wrongCall) }, "in step but not in short")

		It("does not hold sampled replies to greedy sentinels", func() {
			sampled := func() turn { return wrongCall().but(func(t *turn) { t.request["temperature"] = 0.6 }) }
			Expect(after(rightCall, sampled).result(check).Verdict).To(Equal(oracles.Inconclusive))
		})

		It("cannot tell a model that always misses from a fault", func() {
			Expect(after(wrongCall, wrongCall).result(check)).To(haveVerdict(oracles.Inconclusive, "weak model"))
		})

		paired := func(plain func() turn) story {
			streamed := func() turn { return rightCall().but(func(t *turn) { t.step, t.request["stream"] = "streamed", true }) }
			return alone(append(fresh(7, plain), fresh(7, streamed)...)...)
		}
		twins("goes by the other streaming mode", check,
			func() story { return paired(rightCall) }, func() story { return paired(wrongCall) }, "the other streaming mode")

		unknown := func(build func() turn) func() turn {
			return func() turn { return build().but(func(t *turn) { t.calls = nil }) }
		}
		It("compares the modes even when the right call is not known", func() {
			streamed := func() turn { return unknown(wrongCall)().but(func(t *turn) { t.request["stream"] = true }) }
			Expect(alone(append(fresh(7, unknown(rightCall)), fresh(7, streamed)...)...).result(check)).To(haveVerdict(oracles.Fail, "streaming mode"))
			Expect(alone(unknown(rightCall)()).result(check)).To(haveVerdict(oracles.Pass, "which are right is not known"))
		})

		It("does not pass a case in which nothing was called or expected", func() {
			Expect(alone(calling().but(func(t *turn) { t.calls = nil })).result(check)).To(haveVerdict(oracles.Inconclusive, "no tool was called"))
			Expect(alone(turn{content: "4"}).result(check)).To(haveVerdict(oracles.Inconclusive, "no request offers tools"))
		})
	})

	twins("holds a request with no known call to the reference's", check,
		sure(rightCall().but(func(t *turn) { t.calls = nil })), sure(wrongCall().but(func(t *turn) { t.calls = nil })), "the reference gets it right")

	It("notes speculation that only one mode uses", func() {
		drafting := func(stream bool, drafted int) turn {
			return rightCall().but(func(t *turn) {
				t.request["stream"] = stream
				t.usage = object{"prompt_tokens": 9, "completion_tokens_details": object{"accepted_prediction_tokens": drafted, "rejected_prediction_tokens": 0}}
			})
		}
		Expect(alone(drafting(false, 9), drafting(true, 7)).result(check).Notes).To(BeEmpty())
		Expect(alone(drafting(false, 9), drafting(true, 0)).result(check).Notes).To(ConsistOf(
			"the server reports speculation for greedy unstreamed requests, and none for greedy streamed ones"))
		for _, unread := range []history.Target{{MetaInfo: true}, {DraftCounters: true}} {
			Expect(alone(drafting(false, 9), drafting(true, 0)).on(func(t *history.Target) { *t = unread }).result(check).Notes).To(BeEmpty())
		}
		byRate := drafting(false, 0).but(func(t *turn) { t.usage["accept_rate"] = 0.4 })
		Expect(alone(byRate, drafting(true, 0)).result(check).Notes).To(ConsistOf(HavePrefix("the server reports speculation for greedy unstreamed")))
	})

	DescribeTable("searches for the length at which a failure starts", func(onset, threshold int, summary string) {
		s := refereed(calling().against(rightCall(), 8).but(func(t *turn) { t.paddedTo = 6500 }))
		s.turns, s.target.Declared.CompressionThreshold = fresh(7, func() turn { return s.turns[0] }), threshold
		result, needs := s.judged(check)
		for ; needs.Resize != nil; result, needs = s.judged(check) {
			probe := map[bool]turn{true: rightCall(), false: calling()}[needs.Resize.Tokens < onset]
			s.turns = append(s.turns, probe.but(func(t *turn) {
				t.resizes, t.paddedTo, t.promptTokens = needs.Resize.Exchange, needs.Resize.Tokens, needs.Resize.Tokens+10
			}))
			Expect(len(s.turns)).To(BeNumerically("<", 18))
		}
		Expect(result).To(haveVerdict(oracles.Fail, "7 of 7 replies got the call wrong; the reference gets it right; "+summary))
	},
		Entry(nil, 2048, 4096, "the failure starts between 2041 and 2091 tokens, below the declared compression threshold of 4096"),
		Entry(nil, 2048, 2048, "the failure starts between 2041 and 2091 tokens, at the"),
		Entry(nil, 2048, 1000, "the failure starts between 2041 and 2091 tokens, above the"),
		Entry(nil, 2048, 0, "the failure starts between 2041 and 2091 tokens"),
		Entry(nil, 0, 0, "it fails without the padding too"),
	)
})

var _ = Describe("on tool calls,", func() {
	leaking := func(content string) func() story {
		return func() story { return alone(rightCall().but(func(t *turn) { t.content = content })) }
	}
	twins("no-leak finds a role and a marker before a call that parses", "no-leak", leaking("Let me look."), leaking("user\n<tool_response>\n"), "leak the chat format")
	twins("stops-at-eos finds an invented result", "stops-at-eos", leaking(""), leaking("\nuser\n<tool_response>\n{}"), "ran past")

	unparsed := func(call string) turn {
		return calling().but(func(t *turn) { t.content = "<tool_call>" + call + "</tool_call>" })
	}
	twins("no-leak tells a call that the model botched from one that the server did not parse", "no-leak",
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "argu`)) },
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "arguments": {}}`)) }, "leak the chat format")
	const lost = `{"name": "track", "arguments": {"key": "` + "\nuser\n<tool_response>"
	twins("no-leak leaves markup inside a botched call to the model, but not a control token", "no-leak",
		func() story { return alone(rightCall(), unparsed(lost)) },
		func() story { return alone(rightCall(), unparsed(lost+endOfTurn)) }, "leak the chat format")
	twins("no-leak does not take a whole call for botched because markup follows it", "no-leak",
		func() story { return alone(rightCall(), unparsed(lost)) },
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "arguments": {}}`+"\nuser\n")) }, "leak the chat format")
	twins("no-leak takes a misshapen call for a miss only where a call is missing", "no-leak",
		func() story { return alone(rightCall(), unparsed(`{"name": "track", "parameters": {}}`)) },
		leaking(`<tool_call>{"name": "tr`), "leak the chat format")
	reasoning := func(text string) func() story {
		return func() story { return alone(rightCall().but(func(t *turn) { t.reasoning = text })) }
	}
	twins("no-leak lets reasoning name the tags, but not hold a call", "no-leak",
		reasoning("It goes inside <tool_call> tags."), reasoning(`So: <tool_call> {"name": "track"}`), "in reasoning")
	const extra = `{"name": "track", "arguments": {}, "id": 1}`
	twins("no-leak takes the word of the reference's parser, and not of its replay", "no-leak",
		func() story { return refereed(rightCall(), unparsed(extra).against(unparsed(extra), 8)) },
		func() story {
			return refereed(rightCall(), unparsed(extra).against(rightCall(), 8).but(func(t *turn) { t.replay = agreed("<tool_call>", extra) }))
		}, "leak the chat format")

	It("no-leak passes nothing in which no tool was called", func() {
		Expect(alone(calling()).result("no-leak").Verdict).To(Equal(oracles.Inconclusive))
		Expect(refereed(calling().against(rightCall(), 0.4)).result("no-leak").Verdict).To(Equal(oracles.Inconclusive))
		Expect(refereed(calling().against(rightCall(), 8)).result("no-leak")).To(haveVerdict(oracles.Fail, "the reference makes a call"))
		Expect(refereed(calling().against(calling(), 8)).result("no-leak").Verdict).To(Equal(oracles.Skipped))
		Expect(alone(calling().but(func(t *turn) { t.calls = []history.Call{} })).result("no-leak").Verdict).To(Equal(oracles.Pass))
	})

	capped := func(finish string) func() story {
		return func() story {
			return alone(rightCall().but(func(t *turn) { t.reasoning, t.finish, t.request["max_tokens"] = "I need a tool.", finish, 1100 }))
		}
	}
	twins("stops-at-eos finds generation that goes on unseen", "stops-at-eos", capped("tool_calls"), capped("length"), "ran past")

	It("stops-at-eos leaves a call that was not parsed to the other checks", func() {
		Expect(alone(unparsed("{}")).result("stops-at-eos").Verdict).To(Equal(oracles.Pass))
	})

	It("stops-at-eos does not pass an invented further call", func() {
		Expect(alone(calling("track", rightArguments, "track", "{}")).result("stops-at-eos").Verdict).To(Equal(oracles.Inconclusive))
	})

	It("deterministic lets two modes spell arguments differently", func() {
		Expect(alone(rightCall(), calling("track", `{"order":"0123","key":"K7"}`)).result("deterministic")).To(haveVerdict(oracles.Pass, "identical"))
		Expect(alone(rightCall(), wrongCall()).result("deterministic").Verdict).To(Equal(oracles.Inconclusive))
	})
})

var _ = Describe("an optional request", func() {
	refused := turn{optional: true, prompt: "JSON", response: &history.Response{Status: 500, Body: []byte(`{"error": {"message": "no grammar is supported"}}`)}}
	served := turn{optional: true, prompt: "JSON", content: "{}"}
	twins("may be unsupported, but not once it has been served", "no-leak",
		func() story { return alone(turn{content: "4"}, refused) }, func() story { return alone(served, refused) }, "no grammar")

	It("does not leave a case to pass on its sentinels", func() {
		Expect(alone(turn{content: "4", sentinel: true}, refused).result("no-leak")).To(haveVerdict(oracles.Skipped, "no grammar"))
	})

	It("is owned up to, and skips a case that has no other", func() {
		Expect(alone(turn{content: "4"}, refused).result("no-leak").Notes).To(ConsistOf(ContainSubstring("does not support the optional step")))
		Expect(alone(refused).result("no-leak").Verdict).To(Equal(oracles.Skipped))
	})
})

var _ = Describe("known-answer, on JSON,", func() {
	answering := func(content string) story {
		return alone(turn{content: content, answer: `{"a": 1, "b": true}`, exact: true})
	}
	It("leaves the layout and a code fence to the model, but no value", func() {
		Expect(answering("```json\n{\n  \"b\": true,\n  \"a\": 1\n}\n```").result("known-answer").Verdict).To(Equal(oracles.Pass))
		Expect(answering(`{"a": "1", "b": true}`).result("known-answer").Verdict).To(Equal(oracles.Inconclusive))
	})
})
