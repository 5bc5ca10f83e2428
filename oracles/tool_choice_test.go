package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("tool-choice", func() {
	const check = "tool-choice"
	tools := []object{{"type": "function", "function": object{"name": "a"}}, {"type": "function", "function": object{"name": "b"}}}
	replyCalling := func(control object, names ...string) turn {
		calls := times(len(names), func(i int) object {
			return object{"id": names[i], "function": object{"name": names[i], "arguments": "{}"}}
		})
		return turn{content: "Well.", request: merged(object{"tools": tools}, control), message: object{"tool_calls": calls}}
	}
	free := replyCalling(nil, "a", "b")
	none, required, single := object{"tool_choice": "none"}, object{"tool_choice": "required"}, object{"parallel_tool_calls": false}
	named := object{"tool_choice": object{"type": "function", "function": object{"name": "b"}}}
	twins("none", check, told(free, replyCalling(none)), told(free, replyCalling(none, "a")), "tool_choice is none")
	twins("required", check, told(replyCalling(nil), replyCalling(required, "a")), told(replyCalling(required)), "no tool is called")
	twins("a named tool", check, told(free, replyCalling(named, "b")), told(replyCalling(named, "a")), "another tool")
	twins("one call", check, told(free, replyCalling(single, "a")), told(free, replyCalling(single, "a", "b")), "several tools")
	It("is no pass if the prompt did not pull the other way, or the cap came first", func() {
		Expect(alone(replyCalling(nil), replyCalling(none)).result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(alone(replyCalling(required).but(func(t *turn) { t.finish = "length" })).result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	two := calling("track", rightArguments, "track", rightArguments)

	concludes("is no pass on no call under a limit of one", "tool-choice", oracles.Inconclusive, "", streaming(two, calling().asking(object{"parallel_tool_calls": false})))

	concludes("is no pass on reasoning that never came to the choice", "tool-choice", oracles.Inconclusive, "", streaming(two,
		calling().asking(object{"tool_choice": "none"}).but(func(t *turn) { t.content, t.reasoning, t.finish = "", "Hm", "length" })))
})

var _ = Describe("tool-choice: required", func() {
	const check = "tool-choice"
	required := object{"tool_choice": "required", "max_tokens": 400}
	answered := calling().but(func(t *turn) { t.content = "2+2 equals 4." })
	capped := func(content string) turn {
		return calling().asking(required).but(func(t *turn) { t.content, t.finish = content, "length" })
	}
	wanted := rightCall().but(func(t *turn) { t.prompt = "Where is my order?" })
	twins("fails a reply that runs on to max_tokens in place of the call", check,
		told(answered, wanted, rightCall().asking(required), wanted.asking(required)),
		told(answered, wanted, capped("2+2 equals 4."+strings.Repeat("\u200b", 345)), wanted.asking(required)), "runs on to max_tokens")

	choices := func(second turn) func() story {
		first := rightCall()
		both := []object{{"index": 0, "finish_reason": "stop", "message": first.message}, {"index": 1, "finish_reason": "stop", "message": second.message}}
		return told(answered, first.asking(object{"tool_choice": "required", "n": 2, "temperature": 0.01}).but(func(t *turn) { t.reply = object{"choices": both} }))
	}
	twins("holds in every choice", check, choices(rightCall()), choices(turn{message: object{"reasoning_content": rightArguments}}), "no tool is called")

	reasoned := func(first, later string) func() story {
		in := func(prompt, reasoning string, t turn) turn {
			return t.but(func(t *turn) { t.prompt, t.reasoning = prompt, reasoning })
		}
		forced := rightCall().asking(required)
		return told(in("One.", "Hm.", answered), in("Two.", "Hm.", answered), in("One.", first, forced), in("Two.", later, forced))
	}
	twins("keeps the reasoning in every conversation", check, reasoned("Hm.", "Hm."), reasoned("Hm.", ""), "the reasoning is lost")
	concludes("or in none", check, oracles.Pass, "2 replies obeyed", reasoned("", ""))

	beside := func(cut string) func() story { return told(answered, rightCall().asking(required), capped(cut)) }
	concludes("is shown by a call beside one whose arguments ran on", check, oracles.Pass, "1 reply obeyed", beside(`<tool_call>{"name": "track", "arguments": {"key": "KKK`))
	concludes("but not beside a reply that began none", check, oracles.Inconclusive, "", beside("Let me see."))

	DescribeTable("is not shown by", func(turns ...turn) { Expect(alone(turns...).result(check).Verdict).To(Equal(oracles.Inconclusive)) },
		Entry("a call that the model makes unasked", wanted, wanted.asking(required)),
		Entry("a call with no free request to compare it with", wanted.asking(required)),
		Entry("a call beside a reply that ran out", wanted.asking(required), capped("Let me see.")),
		Entry("a call that the cap cut, in any family's tags", answered, capped("[TOOL_CALLS]track[ARGS]{\"key\": \""+strings.Repeat("K", 300))),
	)
})
