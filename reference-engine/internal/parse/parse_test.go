package parse_test

import (
	"encoding/json"
	"flag"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

func TestParse(t *testing.T) {
	RegisterFailHandler(Fail)
	// Properties repeat from run to run unless -rapid.seed says otherwise.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		NewWithT(t).Expect(seed.Set("1")).To(Succeed())
	}
	RunSpecs(t, "parse")
}

var (
	hermes   = parse.Options{Format: parse.Format{Dialect: dialect.Hermes, Calls: true, Reasoning: true}}
	llama3   = parse.Options{Format: parse.Format{Dialect: dialect.Llama3, Calls: true}}
	mistral  = parse.Options{Format: parse.Format{Dialect: dialect.Mistral, Calls: true, Reasoning: true}}
	listing  = parse.Options{Format: parse.Format{Dialect: dialect.MistralList, Calls: true}}
	thinking = parse.Options{Format: parse.Format{Dialect: dialect.Hermes, Reasoning: true}}
)

func after(opening string) parse.Options {
	return parse.Options{Format: hermes.Format, Opening: opening}
}

func single(options parse.Options) parse.Options {
	options.SingleCall = true
	return options
}

// read returns all that a parser makes of the pieces, and where it says that the think block ends.
func read(options parse.Options, pieces ...string) (all parse.Delta, thoughtEnd int) {
	parser := parse.New(options)
	for _, piece := range pieces {
		all.Append(parser.Add(piece))
	}
	all.Append(parser.End())
	return all, parser.ThoughtEnd()
}

// message takes each call as a name and then its arguments.
func message(reasoning, content string, calls ...string) parse.Delta {
	want := parse.Delta{Reasoning: reasoning, Content: content}
	for i := 0; i < len(calls); i += 2 {
		want.Calls = append(want.Calls, parse.Call{Index: i / 2, Name: calls[i], Arguments: calls[i+1]})
	}
	return want
}

func tagged(object string) string { return "<tool_call>\n" + object + "\n</tool_call>" }

var (
	callF = tagged(`{"name": "f", "arguments": {"a": 1}}`)
	callG = tagged(`{"arguments":{},"name":"g"}`)
)

const (
	bareF  = `{"name": "f", "parameters": {"a": 1}}`
	namedF = `[TOOL_CALLS]f[ARGS]{"a": 1}`
	listFG = `[TOOL_CALLS] [{"name": "f", "arguments": {"a": 1}, "id": "not_an_id"}, {"name": "g"}]`
)

func expectParse(options parse.Options, text string, want parse.Delta) {
	GinkgoHelper()
	whole, _ := read(options, text)
	Expect(whole).To(Equal(want))
	byCharacter, _ := read(options, strings.Split(text, "")...)
	Expect(byCharacter).To(Equal(want))
}

var _ = Describe("A parser", func() {
	DescribeTable("finds", expectParse,
		Entry("a call", hermes, callF, message("", "", "f", `{"a": 1}`)),
		Entry("two calls, with keys in either order", hermes, "\n"+callF+"\n"+callG+"\n", message("", "", "f", `{"a": 1}`, "g", `{}`)),
		Entry("prose before a call", hermes, " Sure.\n"+callG, message("", " Sure.", "g", `{}`)),
		Entry("prose after a call", hermes, callG+"\nDone. ", message("", "Done. ", "g", `{}`)),
		Entry("prose between calls", hermes, "A\n"+callG+"\nB\n"+callG, message("", "A\n\nB", "g", `{}`, "g", `{}`)),
		Entry("a closing tag in a string", hermes, tagged(`{"name":"f","arguments":{"s":"\"}}</tool_call>"}}`),
			message("", "", "f", `{"s":"\"}}</tool_call>"}`)),
		Entry("arguments as they were written", hermes, tagged(`{"name":"f","arguments": { "z":"007","a" : " x\u00e9 ","n":1.50 } }`),
			message("", "", "f", `{ "z":"007","a" : " x\u00e9 ","n":1.50 }`)),
		Entry("a call with no arguments", hermes, tagged(`{"name":"f"}`), message("", "", "f", `{}`)),
		Entry("a call after a broken one", hermes, "<tool_call>{"+callG, message("", "<tool_call>{", "g", `{}`)),
		Entry("only the first call, if told to", single(hermes), "A "+callG+"B"+callF, message("", "A", "g", `{}`)),

		Entry("reasoning", hermes, "\n<think>\nSo:\n\nyes \n</think>\n\n Yes\n", message("So:\n\nyes ", " Yes\n")),
		Entry("empty reasoning", thinking, "<think>\n\n</think>\n\nYes", message("", "Yes")),
		Entry("unfinished reasoning", thinking, "<think>\nSo\n</thi", message("So\n</thi", "")),
		Entry("reasoning and a call", hermes, "<think>So</think>\n\n"+callG, message("So", "", "g", `{}`)),
		Entry("no call in reasoning", hermes, "<think>"+callG+"</think>", message(callG, "")),
		Entry("reasoning that the prompt opened", after("assistant\n<think>\n"), "So\n</think>Yes", message("So", "Yes")),
		Entry("no reasoning once the prompt has closed it", after("<think>\n\n</think>\n\n"), "Yes", message("", "Yes")),

		Entry("no newline after a block that the prompt has just closed", after("<think></think>"), "\nYes", message("", "Yes")),

		Entry("a bare call", llama3, bareF, message("", "", "f", `{"a": 1}`)),
		Entry("a bare call after its tag", llama3, "<|python_tag|>"+bareF+"\n", message("", "", "f", `{"a": 1}`)),
		Entry("a bare call with a type", llama3, `{"type":"function","name":"f","arguments":{}}`, message("", "", "f", `{}`)),
		Entry("bare calls, then prose", llama3, bareF+"; "+bareF+"\nDone", message("", "Done", "f", `{"a": 1}`, "f", `{"a": 1}`)),

		Entry("Mistral's reasoning, prose and calls", mistral, "[THINK]So[/THINK]Sure. "+namedF+namedF, message("So", "Sure.", "f", `{"a": 1}`, "f", `{"a": 1}`)),
		Entry("Mistral's call with an id", mistral, `[TOOL_CALLS]g[CALL_ID]a1b2c3d4e[ARGS]{"s":"[TOOL_CALLS]"}`,
			parse.Delta{Calls: []parse.Call{{ID: "a1b2c3d4e", Name: "g", Arguments: `{"s":"[TOOL_CALLS]"}`}}}),
		Entry("Mistral's call after a broken one", mistral, "[TOOL_CALLS]g"+namedF, message("", "[TOOL_CALLS]g", "f", `{"a": 1}`)),
		Entry("Mistral's list", listing, listFG+"\nDone", message("", "Done", "f", `{"a": 1}`, "g", `{}`)),
		Entry("only the first of a list, if told to", single(listing), listFG, message("", "", "f", `{"a": 1}`)),
	)

	DescribeTable("leaves as content",
		func(options parse.Options, text string) { expectParse(options, text, message("", text)) },
		Entry("outer whitespace", hermes, "\n a < b \n"),
		Entry("whitespace alone", llama3, " \n"),
		Entry("markup that the format lacks", parse.Options{}, "<think>a</think>"+callF),
		Entry("a call when none is expected", thinking, callF),
		Entry("a think block after the start", hermes, "a<think>b</think>"),
		Entry("broken JSON", hermes, tagged(`{"name": "f", "arguments": {"a": }}`)),
		Entry("a call without its closing tag", hermes, strings.TrimSuffix(callF, "</tool_call>")),
		Entry("text before the closing tag", hermes, tagged(`{"name":"f"} x`)),
		Entry("a call without a name", hermes, tagged(`{"name":1,"arguments":{}}`)),
		Entry("arguments that are no object", hermes, tagged(`{"name":"f","arguments":"{}"}`)),
		Entry("a repeated member", hermes, tagged(`{"name":"f","arguments":{},"arguments":{"a":1}}`)),
		Entry("a member that would be lost", hermes, tagged(`{"name":"f","parameters":{"a":1}}`)),
		Entry("a JSON answer", llama3, `{"name": "Ada"}`),
		Entry("a bare call after prose", llama3, "Write "+bareF),
		Entry("another dialect's think block", mistral, "<think>a</think>"),
		Entry("Mistral's call without a name", mistral, "[TOOL_CALLS][ARGS]{}"),
		Entry("Mistral's call without arguments", mistral, "[TOOL_CALLS]f[ARGS]"),
		Entry("a list that is not closed", listing, strings.TrimSuffix(listFG, "]")),
		Entry("an empty list", listing, "[TOOL_CALLS][]"),
		Entry("code after the tag", llama3, "<|python_tag|>print(1)"),
	)

	It("releases text as soon as it is certain", func() {
		parser := parse.New(hermes)
		Expect(parser.Add("<think>\nSo\n</")).To(Equal(message("So", "")))
		Expect(parser.Add("think>a <")).To(Equal(message("", "a")))
		Expect(parser.Add("b<tool_call>{]")).To(Equal(message("", " <b<tool_call>{]")))
		Expect(parser.Add(callG)).To(Equal(message("", "", "g", `{}`)))
	})

	It("reports a long call with its last character", func() {
		arguments := `{"a": "` + strings.Repeat("word } ", 500) + `"}`
		parser := parse.New(mistral)
		var last parse.Delta
		for _, character := range "[TOOL_CALLS]f[ARGS]" + arguments {
			last = parser.Add(string(character))
		}
		Expect(last).To(Equal(message("", "", "f", arguments)))
	})

	DescribeTable("says how many characters the think block takes",
		func(text string, want int) {
			_, end := read(hermes, text)
			Expect(end).To(Equal(want))
		},
		Entry(nil, "<think>é</think>\n\né", 16), Entry(nil, "<think>a", math.MaxInt), Entry(nil, "<thin", 0),
	)
})

var _ = Describe("For any text, a parser", func() {
	anyOptions := rapid.SampledFrom([]parse.Options{hermes, hermes, llama3, thinking, after("<think>"), single(hermes), single(llama3), mistral, listing, single(listing)})
	anyText := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		callF, callG, bareF, "<tool_call>", "</tool_call>", "<think>", "</think>", "<|python_tag|>", `{"name":"f"`, `,"arguments":`,
		namedF, listFG, "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]", "[", "]", ",",
		"{", "}", `"`, `\`, ";", "<", "</t", " ", "\n", "a", "é", "😀",
	}), 0, 12), func(pieces []string) string { return strings.Join(pieces, "") })

	// check repeats the property, because rare mixtures of tags need more than rapid's usual 100 cases.
	check := func(property func(*rapid.T, Gomega)) {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			for range 20 {
				property(t, NewWithT(t))
			}
		})
	}

	It("gives the same result however it is divided", func() {
		check(func(t *rapid.T, g Gomega) {
			options, text := anyOptions.Draw(t, "options"), anyText.Draw(t, "text")
			var pieces []string
			for rest := []rune(text); len(rest) > 0; {
				length := rapid.IntRange(1, min(len(rest), 15)).Draw(t, "length")
				pieces, rest = append(pieces, string(rest[:length])), rest[length:]
			}
			whole, wholeEnd := read(options, text)
			divided, dividedEnd := read(options, pieces...)
			g.Expect(divided).To(Equal(whole))
			g.Expect(dividedEnd).To(Equal(wholeEnd))
		})
	})

	It("keeps every byte of it, unless it reports a call or a think block", func() {
		check(func(t *rapid.T, g Gomega) {
			text := anyText.Draw(t, "text")
			if got, end := read(anyOptions.Draw(t, "options"), text); end == 0 && len(got.Calls) == 0 {
				g.Expect(got).To(Equal(message("", text)))
			}
		})
	})

	It("gives back what was written, and at any cut reports only finished calls and keeps the rest", func() {
		words := rapid.StringMatching(`[a-cé{}"<]([a-c <>\n]{0,6}[a-c>])?`)
		values := rapid.OneOf(anyText, rapid.String())
		check(func(t *rapid.T, g Gomega) {
			want := message(words.Draw(t, "reasoning"), words.Draw(t, "content"))
			text := "<think>\n" + want.Reasoning + "\n</think>\n\n" + want.Content
			for index := range rapid.IntRange(1, 3).Draw(t, "calls") {
				value, err := json.Marshal(values.Draw(t, "value"))
				g.Expect(err).NotTo(HaveOccurred())
				arguments := `{"v": ` + strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">").Replace(string(value)) + `}`
				call := tagged(`{"name": "f", "arguments": ` + arguments + `}`)

				part := string([]rune(call)[:rapid.IntRange(1, utf8.RuneCountInString(call)-1).Draw(t, "cut")])
				cut, _ := read(hermes, text, part)
				g.Expect(cut).To(Equal(parse.Delta{Reasoning: want.Reasoning, Content: want.Content + part, Calls: want.Calls}))

				text += call
				want.Calls = append(want.Calls, parse.Call{Index: index, Name: "f", Arguments: arguments})
			}
			got, _ := read(hermes, text)
			g.Expect(got).To(Equal(want))
		})
	})
})
