package oracles_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

func withoutKnownCalls(t turn) turn { return t.but(func(t *turn) { t.calls = nil }) }

var _ = Describe("tool-calls", func() {
	const check = "tool-calls"
	sure := func(t turn) func() story { return func() story { return compared(t.against(rightCall(), 8)) } }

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
		Expect(compared(calling().against(calling(), 8)).result(check)).To(And(HaveField("Verdict", oracles.Skipped), HaveField("Lacks", history.FeatureSkill)))
	})

	It("does not pass on its sentinels alone", func() {
		easy := rightCall().but(func(t *turn) { t.sentinel, t.prompt = true, "Short" })
		Expect(compared(easy, wrongCall().against(wrongCall(), 8)).result(check).Verdict).To(Equal(oracles.Skipped))
	})

	twins("lets the reference excuse a malformed call only if it has no sound one itself", check,
		func() story { return compared(rightCall(), calling("track", `{"ke`).against(calling(), 8)) },
		func() story { return compared(rightCall(), calling("track", `{"ke`).against(wrongCall(), 8)) }, "malformed")

	DescribeTableSubtree("where one miss proves nothing", func(doubtful func() turn) {
		It("asks for more", func() {
			result, needs := compared(doubtful()).judged(check)
			Expect(result.Verdict).To(Equal(oracles.Inconclusive))
			Expect(needs.Round).To(BeTrue())
		})
		right := func() turn { return rightCall().but(func(t *turn) { t.prompt = "Another " }) }
		twins("goes by the gap to the reference", check,
			func() story { return compared(append(fresh(6, right), doubtful())...) },
			func() story { return compared(fresh(7, doubtful)...) }, "7 of 7 replies")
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
		Expect(compared(fresh(8, func() turn { return wrongCall().against(rightCall(), 8) })...).on(otherWeights).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("finds one kind of argument that always fails among many that do not", func() {
		kind := func(variant string, t turn) []turn {
			return fresh(7, func() turn {
				return t.against(rightCall(), 0.4).but(func(t *turn) { t.variant, t.prompt = variant, variant })
			})
		}
		turns := slices.Concat(kind("integer", rightCall()), kind("nested", rightCall()), kind("digits", wrongCall()))
		Expect(compared(turns...).result(check)).To(haveVerdict(oracles.Fail, "in digits but not in integer or nested"))
	})

	Describe("with no reference", func() {
		after := func(easy, hard func() turn) story {
			sentinel := func() turn {
				return easy().but(func(t *turn) { t.sentinel, t.step, t.prompt = true, "short", "Short " })
			}
			return alone(append(fresh(7, sentinel), fresh(16, hard)...)...)
		}
		twins("goes by the gap to the easy requests", check,
			func() story { return after(rightCall, rightCall) }, func() story { return after(rightCall, wrongCall) }, "in step but not in short")

		It("does not blame the server if one hard request shows that the tools reach the model", func() {
			made := 0
			rarelyRight := func() turn {
				if made++; made == 6 {
					return rightCall()
				}
				return calling()
			}
			Expect(after(rightCall, rarelyRight).result(check)).To(haveVerdict(oracles.Inconclusive, "weak model"))
		})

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
		s := compared(calling().against(rightCall(), 8).but(func(t *turn) { t.paddedTo = 6500 }))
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

	concludes("says only what it saw: answered without a call", "tool-calls", oracles.Pass, "answered without a call", told(calling().but(func(t *turn) { t.calls = []history.Call{} })))

	concludes("says only what it saw: which are right is not known", "tool-calls", oracles.Pass, "which are right is not known", func() story { return compared(withoutKnownCalls(rightCall()).asking(object{"temperature": 1})) })

	withID := func(id string) func() story {
		return func() story {
			want := calling("track", `{"key": 9007199254740993, "n": 1.0}`)
			got := calling("track", `{"n": 1, "key": `+id+`}`).against(want, 8)
			got.calls = []history.Call{{Name: "track", Arguments: `{"key": 9007199254740993, "n": 1.0}`}}
			return compared(got)
		}
	}
	twins("compares every digit of an integer", "tool-calls", withID("9007199254740993"), withID("9007199254740992"), "got the call wrong")

	It("does not let a weak model's wrong call excuse a server that loses it", func() {
		Expect(compared(calling().against(wrongCall(), 8)).result("tool-calls")).To(haveVerdict(oracles.Fail, "where the server makes none"))
		Expect(compared(calling().against(wrongCall(), 0.4)).result("tool-calls").Verdict).To(Equal(oracles.Skipped))
	})

	It("does not fail a stream for the start of a call that max_tokens cut", func() {
		nothing := calling().but(func(t *turn) { t.content, t.finish = "", "length" })
		begun := streamed(withoutKnownCalls(calling("track", `{"key": "K`)).but(func(t *turn) { t.finish = "length" })).against(nothing, 8)
		Expect(compared(rightCall(), begun).result("tool-calls").Verdict).To(Equal(oracles.Pass))
	})
})
