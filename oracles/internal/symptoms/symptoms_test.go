package symptoms_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/oracles/internal/symptoms"
)

const (
	question = "What is 2+2?"
	story    = "The keeper climbed the stairs each night, trimmed the wick and watched the ships go by. Nobody ever came to visit him. "
)

var times = strings.Repeat

func grave(kind symptoms.Kind) OmegaMatcher {
	return And(Not(BeNil()), HaveField("Kind", kind), HaveField("Mild", false))
}

func mild(kind symptoms.Kind) OmegaMatcher {
	return And(Not(BeNil()), HaveField("Kind", kind), HaveField("Mild", true))
}

// expect judges a reply both as cut by the cap and as sent by a server that always says "stop".
func expect(body, prompt string, matcher OmegaMatcher) {
	GinkgoHelper()
	for _, cut := range []bool{true, false} {
		Expect(symptoms.Find(symptoms.Text{Body: body, Prompt: prompt, Cut: cut})).To(matcher, "%q, cut: %v", body, cut)
	}
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

var _ = Describe("Find", func() {
	DescribeTable("tells healthy text from its degenerate twin",
		func(healthy, degenerate string, kind symptoms.Kind) {
			expect(healthy, question, BeNil())
			expect(degenerate, question, grave(kind))
		},
		Entry("token 0", "It is 4!!!", times("!", 16), symptoms.RepeatedToken),
		Entry("token 0 after a sound start", "It is 4"+times("!", 10)+" That was an easy one.", "The answer is 4"+times("!", 10), symptoms.RepeatedToken),
		Entry("token 0 in arguments", `{"city":"Paris!"}`, `{"city":"`+times("!", 12), symptoms.RepeatedToken),
		Entry("a wall that recovers", story+times("-", 80)+story, story+times("!", 80)+story, symptoms.RepeatedToken),
		Entry("a word of the prompt", "It is very very very easy.", "The answer"+times(" is", 12), symptoms.RepeatedToken),
		Entry("a CJK character", "It is four (四).", "It is "+times("的", 12)+"\uFFFD", symptoms.RepeatedToken),
		Entry("an emoji", "4 🎉🎉🎉", "4 "+times("🎉", 9), symptoms.RepeatedToken),
		Entry("newlines", "It is 4.\n\n\n", "It is 4."+times("\n", 10), symptoms.RepeatedToken),
		Entry("spaces", "1. Add them.\n"+times(" ", 8), "It is 4."+times(" ", 10), symptoms.RepeatedToken),
		Entry("indentation", "```python\nif x:\n"+times(" ", 32), "```python\nif x:\n"+times(" ", 200), symptoms.RepeatedToken),
		Entry("rules", "Sums\n"+times("=", 80), times("=", 16), symptoms.RepeatedToken),
		Entry("tables", "| a | b |\n|"+times("-", 40), "| a | b |\n|"+times("-", 200), symptoms.RepeatedToken),
		Entry("wide tables", "| a |\n|"+times("---|", 14), "It is"+times("|", 14), symptoms.RepeatedToken),
		Entry("dot leaders", "Sums "+times(".", 50)+" 1\nProducts "+times(".", 40), "It is"+times(".", 12), symptoms.RepeatedToken),
		Entry("forms", "Name: "+times("_", 30), "It is "+times("_", 30), symptoms.RepeatedToken),
		Entry("a googol", "It is 1"+times("0", 100), "It is "+times("0", 12), symptoms.RepeatedToken),
		Entry("groups of digits", "It is 1"+times(",000", 20), "It is"+times(" 4,", 10), symptoms.RepeatedToken),
		Entry("a repeating decimal", "1/3 = 0."+times("3", 30), times("3", 16), symptoms.RepeatedToken),
		Entry("a long period", "1/7 = 0."+times("142857", 10), "It is "+times("four", 10), symptoms.RepeatedToken),
		Entry("a masked key", "Use sk-"+times("x", 24), "Use "+times("x", 24), symptoms.RepeatedToken),
		Entry("values", "zeros = ["+times("0, ", 20), "zeros = ["+times("the, ", 20), symptoms.RepeatedToken),
		Entry("closing brackets", times("(f ", 9)+"x"+times(")", 9), "(f x"+times(")", 9), symptoms.RepeatedToken),
		Entry("closing tags", times("<div>", 9)+"x"+times("</div>", 9), "<div>x"+times("</div>", 9), symptoms.RepeatedToken),
		Entry("counting", numbered("%d, ", 200), times("1, ", 10), symptoms.RepeatedToken),
		Entry("numbered lists", numbered("%d. Add one more.\n", 30), times("1. Add one more.\n", 6), symptoms.Loop),
		Entry("rows of a matrix", "[\n"+times("  [0, 0, 0],\n", 9)+"]", "So"+times(" it is the", 7), symptoms.Loop),
		Entry("a refrain", story+times("Row the boat. ", 3), "Well. "+times("Row the boat. ", 6)+"Row", symptoms.Loop),
		Entry("a phrase with no spaces", `He said "我不知道。"`, times("我不知道。", 6), symptoms.Loop),
		Entry("a gloss", "It is Moscow (Москва).", "It is 4. Москва", symptoms.StrayScript),
		Entry("a gloss the other way", "It is 東京 (Tokyo).", "It is 東京 4", symptoms.StrayScript),
		Entry("a name beside its language", "In Russian it is четыре.", "In short it is четыре.", symptoms.StrayScript),
		Entry("several glosses", "Tokyo (東京), Omsk (Омск), Giza (الجيزة)", "Tok東京 омск الجيزة", symptoms.StrayScript),
		Entry("quoted text", `{"city":"Омск"}`, `{"city":"Ом東京ск"}`, symptoms.StrayScript),
		Entry("scattered letters", `Four ¯\_(ツ)_/¯`, "Thе answеr is 4", symptoms.StrayScript),
		Entry("Greek", "Δx = αβγδ + 2πr, 5 μm, 3 Ω", "It is τέσσερα", symptoms.StrayScript),
		Entry("a split last character", "It is 4 \uFFFD\uFFFD\uFFFD", "It is 4 "+times("\uFFFD", 8), symptoms.Broken),
		Entry("a slip", "Caf\uFFFD au lait", "C\xff\xfef\xc3 a\x80 lait", symptoms.Broken),
		Entry("control codes", "\x1b[1m4\x1b[0m\t\r\n", "4\x00a\x01b\x02", symptoms.Broken),
		Entry("the wrong encoding", "SÃO PAULO, déjà été", "dÃ©jÃ\u00a0 Ã©tÃ©", symptoms.Broken),
		Entry("raw tokens", "Ġgantija, Ġorġ and Ċensu", "TheĠanswerĠisĠfour", symptoms.Broken),
	)

	DescribeTable("leaves alone what the prompt asks for",
		func(reply, asking, twin string, kind symptoms.Kind) {
			expect(reply, asking, BeNil())
			expect(reply, twin, grave(kind))
		},
		Entry("a word", times("ha ", 50), "Say ha 50 times.", "Say ha.", symptoms.RepeatedToken),
		Entry("a product is no request", times("12 ", 20), "Write 12 twenty times", "What is 12 times 3?", symptoms.RepeatedToken),
		Entry("a sentence", times("I will be good.\n", 10), `Write "I will be good" ten times.`, "Will I be good forever?", symptoms.Loop),
		Entry("a shown mark", times("!", 30), `Print "!" 30 times`, "Print hello 30 times!", symptoms.RepeatedToken),
		Entry("a named mark", times("!", 30), "Print 30 exclamation marks.", "How many times do I ask?", symptoms.RepeatedToken),
		Entry("a copy", times("🙂", 40), "Copy "+times("🙂", 40), "Copy "+times("🙂", 10), symptoms.RepeatedToken),
		Entry("a leader", "Sums"+times(".", 30), "Write a table of contents.", question, symptoms.RepeatedToken),
		Entry("bits", times("1", 16), "What is 65535 in binary?", question, symptoms.RepeatedToken),
		Entry("a language", "Это четыре.", "Answer in Russian.", "Answer in Chinese.", symptoms.StrayScript),
		Entry("the prompt's script", "Это четыре.", "Сколько будет 2+2?", question, symptoms.StrayScript),
		Entry("a place", "It is Kyoto, or 京都.", "Name a city of Japan.", question, symptoms.StrayScript),
		Entry("many languages", "привет 你好 مرحبا", "Say hi in three languages.", "Translate hi.", symptoms.StrayScript),
		Entry("any language", "привет", "Translate hi.", "Name some programming languages.", symptoms.StrayScript),
		Entry("broken characters", "a\uFFFDb\uFFFDc\uFFFDd", "Copy a\uFFFDb\uFFFDc\uFFFDd", "Copy abcd", symptoms.Broken),
	)

	DescribeTable("calls mild what a weak model also does",
		func(reply, prompt string, kind symptoms.Kind) { expect(reply, prompt, mild(kind)) },
		Entry("a loop after a long sound start", story+times("He was sad. ", 5), question, symptoms.Loop),
		Entry("a loop that goes on for long after a sound start", story+story+times("He was sad. ", 300), question, symptoms.Loop),
		Entry("a loop cut in mid-phrase", story+times("He was very sad. ", 3)+"He was", question, symptoms.Loop),
		Entry("getting stuck while copying", "milk road"+times(" king", 20), "Repeat this: milk road king boat", symptoms.RepeatedToken),
		Entry("repeats of words that the prompt only describes", times("Bob ", 20), "Say your name 20 times.", symptoms.RepeatedToken),
		Entry("an endless decimal", "0."+times("3", 500), question, symptoms.RepeatedToken),
		Entry("one stray letter", "It is 4的", question, symptoms.StrayScript),
		Entry("one script for a prompt that is not in English", "четыре", "Écris 4 en russe.", symptoms.StrayScript),
		Entry("a few slips in a long text", "a\uFFFD b\uFFFD c\uFFFD "+story, question, symptoms.Broken),
	)

	It("prefers a grave symptom to a mild one, and describes it", func() {
		Expect(symptoms.Find(symptoms.Text{Body: "a\uFFFD b\uFFFD c\uFFFD " + story + times("no ", 9)})).To(Equal(
			&symptoms.Symptom{Kind: symptoms.RepeatedToken, Detail: `" no" 9 times in a row`}))
	})

	It("takes any bytes", func() {
		piece := rapid.Custom(func(t *rapid.T) string {
			unit := rapid.OneOf(
				rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 5), func(bytes []byte) string { return string(bytes) }),
				rapid.SampledFrom([]string{" ", "\n", "```", "</", "0", "(", ")", `"`, "я", "的", "🙂", "a b", "\uFFFD"}),
			).Draw(t, "unit")
			return times(unit, rapid.IntRange(1, 60).Draw(t, "repeats"))
		})
		noise := rapid.Map(rapid.SliceOfN(piece, 0, 8), func(parts []string) string { return strings.Join(parts, "") })
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			text := symptoms.Text{Body: noise.Draw(t, "body"), Prompt: noise.Draw(t, "prompt"), Cut: rapid.Bool().Draw(t, "cut")}
			if symptom := symptoms.Find(text); symptom != nil {
				NewWithT(t).Expect(symptom.Detail).NotTo(ContainSubstring("\n"))
			}
		})
	})

	It("finds a wall of any token planted after any start of prose", func() {
		token := rapid.OneOf(
			rapid.StringMatching(` ?[b-e][g-w]{0,9}`),
			rapid.StringMatching(` ?[!-/:-@\[-^{-~]`),
			rapid.StringMatching(`[\x{4E00}-\x{9FFF}\x{1F600}-\x{1F64F}а-я]`),
			rapid.SampledFrom([]string{"\n", "\n\n", " ", "\t", " 0", "<pad>"}),
		)
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			start := strings.TrimSpace(story[:rapid.IntRange(1, len(story)).Draw(t, "start")])
			body := start + times(token.Draw(t, "token"), rapid.IntRange(8, 300).Draw(t, "repeats"))
			found := symptoms.Find(symptoms.Text{Body: body, Prompt: question, Cut: rapid.Bool().Draw(t, "cut")})
			NewWithT(t).Expect(found).To(grave(symptoms.RepeatedToken), "%q", body)
		})
	})

	DescribeTable("gets through 64 MiB of hostile text", Label("nightly"),
		func(unit string) {
			body := times(unit, 64<<20/len(unit)) + times("!", 20)
			start := time.Now()
			Expect(symptoms.Find(symptoms.Text{Body: body, Prompt: times(story, 5000)})).NotTo(BeNil())
			Expect(time.Since(start)).To(BeNumerically("<", 30*time.Second))
		},
		Entry("one character", "!"),
		Entry("invalid bytes", "\xff"),
		Entry("short rules", numbered(times("-", 60)+"%d", 1000)),
		Entry("short loops", numbered(times("a b ", 12)+"%d", 1000)),
		Entry("open glosses", numbered("a (я%d", 1000)),
	)
})
