package compare_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/compare"
)

func TestCompare(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Compare")
}

// answer is sure of each of the tokens, which commas separate. hidden more are counted and not listed.
func answer(reasoning, content, tokens string, hidden int) compare.Answer {
	a := compare.Answer{Reasoning: []byte(reasoning), Content: []byte(content), Finish: "length", PromptTokens: 31, Tokens: hidden}
	for token := range strings.SplitSeq(tokens, ",") {
		a.Steps, a.Tokens = append(a.Steps, compare.Step{{Text: token}, {Text: "§", Logprob: -9, Again: -9}}), a.Tokens+1
	}
	return a
}

var _ = DescribeTableSubtree("A reply with no reasoning in its field, against one that reasons in", func(open, shut string) {
	thought := "I, will, write," + shut + ",Owls, hunt"
	replayOf := func(content, tokens string, hidden int) *history.Replay {
		c := &history.Case{}
		Expect(c.Add(history.Event{Exchange: &history.Exchange{
			Number: 1, Request: []byte(`{"messages":[{"role":"user","content":"Owls?"}],"temperature":0}`), Response: answer("", content, tokens, hidden).Response(),
		}})).To(Succeed())
		return compare.Diverge(c.Sample(1), answer("I will write", "Owls hunt", open+","+thought, 0))
	}

	It("is weighed by its first token", func() {
		Expect(replayOf("Owls hunt", "Owls, hunt", 0).Positions).To(ConsistOf(HaveField("Emitted.Logprob", BeNumerically("==", -9))))
	})
	DescribeTable("is not, but keeps the reference's count, if the server", func(content, tokens string, hidden int) {
		Expect(replayOf(content, tokens, hidden)).To(And(HaveField("Positions", BeEmpty()), HaveField("PromptTokens", 31)))
	},
		Entry("hides its reasoning", "Owls hunt", "Owls, hunt", 5),
		Entry("also has its tag in the prompt", "I will write"+shut+"Owls hunt", thought, 0),
		Entry("lists its tokens by their ids", "Owls hunt", "token_id:7,token_id:8", 0),
	)
},
	Entry("think tags", "<think>", "</think>"),
	Entry("brackets", "[THINK]", "[/THINK]"),
)

var _ = DescribeTableSubtree("A reply that has its reasoning in the content, against one that has it parsed, in", func(open, shut string) {
	thought := open + ",I, will, write," + shut
	parsed := answer("I will write", "Owls hunt", thought+",Owls, hunt", 0)
	inline := func(tokens string) compare.Answer { return answer("", strings.ReplaceAll(tokens, ",", ""), tokens, 0) }
	weigh := func(ours, theirs compare.Answer) []history.Position {
		c := &history.Case{}
		Expect(c.Add(history.Event{Exchange: &history.Exchange{
			Number: 1, Request: []byte(`{"messages":[{"role":"user","content":"Owls?"}],"temperature":0,"max_tokens":7}`), Response: ours.Response(),
		}})).To(Succeed())
		return compare.Diverge(c.Sample(1), theirs).Positions
	}
	farBehind := HaveField("Emitted.Logprob", BeNumerically("==", -9))

	It("agrees if the tokens do, whichever is the reference", func() {
		same := inline(thought + ",Owls, hunt")
		Expect(weigh(same, parsed)).To(And(HaveLen(7), Not(ContainElement(farBehind))))
		Expect(weigh(parsed, same)).To(And(HaveLen(7), Not(ContainElement(farBehind))))
	})
	It("parts where they do", func() {
		Expect(weigh(inline(thought+",Owls, sing"), parsed)).To(And(HaveLen(7), ContainElement(farBehind)))
	})
	It("is not weighed if its tokens are not its text", func() {
		Expect(weigh(answer("", "Owls sing", thought+",Owls, sing", 0), parsed)).To(BeEmpty())
	})
},
	Entry("think tags", "<think>", "</think>"),
	Entry("brackets", "[THINK]", "[/THINK]"),
)
