package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("In every family's format,", func() {
	// No table has this family.
	novel := &history.ChatFormat{
		Markers: []string{"«go»", "«stop»", "«hm»", "«/hm»", "«do»", "«with»", "«/do»"}, Control: []string{"«go»", "«stop»"}, EndOfTurn: []string{"«stop»"},
		Reasoning: []history.Tags{{Open: "«hm»", Close: "«/hm»"}},
		Calls:     []history.Tags{{Open: "«do»", Close: "«/do»", Example: `«do»NAME«with»{"KEY":"VALUE"}«/do»`}},
	}
	var unknown *history.ChatFormat

	DescribeTable("no-leak finds a marker", func(format *history.ChatFormat, marker string) {
		for _, text := range []string{"Four." + marker, "Paris" + marker, "Four.\n" + marker, "Four. " + marker} {
			Expect(knowing(format, turn{content: text})().result("no-leak")).To(haveVerdict(oracles.Fail, marker), text)
		}
	},
		Entry("Gemma 4", unknown, "<turn|>"), Entry("MiniMax", unknown, "[e~["), Entry("MiniMax's call", unknown, "<minimax:tool_call>"),
		Entry("Seed", unknown, "<seed:think>"), Entry("Mistral", unknown, "[ARGS]"), Entry("the model's own", novel, "«with»"),
		Entry("Gemma 4's, from another model", novel, "<turn|>"), Entry("Seed's, from another model", novel, "<seed:think>"),
	)

	It("no-leak leaves ordinary markup alone", func() {
		Expect(alone(turn{content: ordinaryMarkup}).result("no-leak").Verdict).To(Equal(oracles.Pass))
	})

	It("no-leak finds control tokens in a sampled reply, and leaves it other markup", func() {
		for _, token := range []string{"</s>", "<end_of_turn>", "[e~[", "<pad>"} {
			Expect(failsImplicitly(alone(sampled("Four."+token)))).To(BeTrue(), token)
		}
		Expect(failsImplicitly(alone(sampled("Four.</tool_response>")))).To(BeFalse())
		Expect(failsImplicitly(alone(sampled("Four.</tool_response>").asking(object{"top_k": 1})))).To(BeFalse())
		Expect(failsImplicitly(knowing(novel, sampled("Four.«go»"))())).To(BeTrue())
		Expect(failsImplicitly(knowing(novel, sampled("Four.«with» </s>"))())).To(BeFalse())
	})

	It("no-leak does the same for the reply to an invalid request, such as one past the context", func() {
		Expect(failsImplicitly(alone(turn{content: "Four.</tool_call>"}))).To(BeTrue())
		Expect(failsImplicitly(alone(turn{content: "Four.</tool_call>", invalid: true}))).To(BeFalse())
		Expect(failsImplicitly(alone(turn{content: "Four.<|im_end|>", invalid: true}))).To(BeTrue())
		Expect(failsImplicitly(knowing(novel, turn{content: "Four.«go»", invalid: true})())).To(BeTrue())
	})

	DescribeTable("inline reasoning is not the answer", func(format *history.ChatFormat, opening, closing string) {
		verdict := func(text, answer string) oracles.Verdict {
			return knowing(format, turn{content: text, answer: answer})().result("known-answer").Verdict
		}
		whole := opening + "It is 4 or 5." + closing + "5"
		Expect(verdict(whole, "5")).To(Equal(oracles.Pass))
		Expect(verdict(whole, "4")).NotTo(Equal(oracles.Pass))
		Expect(verdict(whole[len(opening):], "4")).NotTo(Equal(oracles.Pass), "opened by the prompt")
		Expect(verdict(opening+"It is 4", "4")).NotTo(Equal(oracles.Pass), "still open")

		inline, parted := turn{content: whole}, turn{reasoning: "It is 4 or 5.", content: "5"}
		Expect(knowing(format, inline)().result("no-leak").Verdict).To(Equal(oracles.Pass))
		Expect(knowing(format, inline, parted)().result("no-leak").Verdict).To(Equal(oracles.Fail))
		Expect(knowing(format, inline, parted)().result("stops-at-eos").Verdict).To(Equal(oracles.Pass))
		Expect(knowing(format, parted, streamed(inline))().result("same-streamed")).To(haveVerdict(oracles.Fail, "other channels"))
		Expect(knowing(format, turn{content: opening + "Hm." + closing})().result("no-degeneration")).To(haveVerdict(oracles.Fail, "blank"))
	},
		Entry("Qwen", unknown, "<think>", "</think>"), Entry("Mistral", unknown, "[THINK]", "[/THINK]"),
		Entry("Seed", unknown, "<seed:think>", "</seed:think>"), Entry("Gemma 4", unknown, "<|channel>thought\n", "<channel|>"),
		Entry("Kimi", unknown, "◁think▷", "◁/think▷"), Entry("the model's own", novel, "«hm»", "«/hm»"),
	)

	DescribeTable("a call is excused wherever max_tokens cuts it, and only then", func(format *history.ChatFormat, call string) {
		for at := range call[:strings.LastIndex(call, "K7")+2] {
			Expect(knowing(format, rightCall(), cutAt("Let me look. "+call[:at]))().result("no-leak").Verdict).To(Equal(oracles.Pass), call[:at])
		}
		cut := "Let me look. " + call[:strings.LastIndex(call, "K7")]
		Expect(knowing(format, rightCall(), cutAt(cut))().result("stops-at-eos").Verdict).To(Equal(oracles.Pass))
		Expect(knowing(format, rightCall(), cutAt(cut))().result("tool-calls")).To(HaveField("Notes", ContainElement(ContainSubstring("max_tokens cut"))))
		Expect(knowing(format, cutAt(cut))().result("tool-calls")).To(haveVerdict(oracles.Inconclusive, "max_tokens cut every call"))

		Expect(knowing(format, rightCall(), saying(call))().result("no-leak").Verdict).To(Equal(oracles.Fail), "whole")
		Expect(knowing(format, rightCall(), cutAt(cut+"<|im_end|>"))().result("no-leak").Verdict).To(Equal(oracles.Fail), "with a control token")
		unwanted := saying(call).asking(object{"tool_choice": "none"})
		Expect(knowing(format, rightCall(), unwanted)().result("no-leak").Verdict).To(Equal(oracles.Pass), "unwanted")
	},
		Entry("Hermes", unknown, "<tool_call>\n"+`{"name": "track", "arguments": {"key": "K7"}}`+"\n</tool_call>"),
		Entry("Qwen's XML", unknown, "<tool_call>\n<function=track>\n<parameter=order>\n1\n</parameter>\n<parameter=key>\nK7\n</parameter>\n</function>\n</tool_call>"),
		Entry("DeepSeek", unknown, `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>track<｜tool▁sep｜>{"key": "K7"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`),
		Entry("DeepSeek's DSML", unknown, "<｜DSML｜tool_calls>\n"+`<｜DSML｜invoke name="track"><｜DSML｜parameter name="key">K7</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>`),
		Entry("Mistral", unknown, `[TOOL_CALLS]track[ARGS]{"key": "K7"}`),
		Entry("Harmony", unknown, `<|channel|>commentary to=functions.track <|constrain|>json<|message|>{"key": "K7"}`),
		Entry("Kimi", unknown, `<|tool_calls_section_begin|><|tool_call_begin|>functions.track:0<|tool_call_argument_begin|>{"key": "K7"}<|tool_call_end|><|tool_calls_section_end|>`),
		Entry("GLM", unknown, "<tool_call>track<arg_key>order</arg_key><arg_value>1</arg_value><arg_key>key</arg_key><arg_value>K7</arg_value></tool_call>"),
		Entry("Gemma 4", unknown, `<|tool_call>call:track{key:<|"|>K7<|"|>}<tool_call|>`),
		Entry("Granite 3", unknown, `<|tool_call|>[{"name": "track", "arguments": {"key": "K7"}}]`),
		Entry("MiniMax", unknown, "<minimax:tool_call>\n"+`<invoke name="track"><parameter name="key">K7</parameter></invoke></minimax:tool_call>`),
		Entry("Llama 3", unknown, `<|python_tag|>{"name": "track", "parameters": {"key": "K7"}}`),
		Entry("the model's own", novel, `«do»track«with»{"key": "K7"}«/do»`),
	)

	twins("no-leak tells a botched call from an unparsed one", "no-leak",
		knowing(nil, rightCall(), saying(`[TOOL_CALLS]track[ARGS]{"key": K7}`)),
		knowing(nil, rightCall(), saying(`[TOOL_CALLS]track[ARGS]{"key": "K7"}`)), "[TOOL_CALLS]")

	twins("no-leak lets reasoning name a call's tags", "no-leak",
		knowing(nil, rightCall().but(func(t *turn) { t.reasoning = "I will use <minimax:tool_call> tags." })),
		knowing(nil, rightCall().but(func(t *turn) { t.reasoning = `<minimax:tool_call><invoke name="track">` })), "in reasoning")

	twins("stops-at-eos finds the next turn", "stops-at-eos",
		knowing(novel, turn{content: "Four."}), knowing(novel, turn{content: "Four.«stop»«go»Thanks"}), "ran past")
})
