package chat_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// families gives the dialect of each real template, by the first pattern that matches its name. The others have none.
var families = [][2]string{
	{"", `^(Qwen3-ASR|qwen2_5_vl|HuggingFaceTB-SmolLM3|llama3_1_v2|llama-cpp-deepseek|mistral_v\d)`}, // They take no tools.
	{"Qwen XML", `^([Qq]wen3[-_.]([Cc]oder|\d(_|-|$))|nemotron_3|NVIDIA-Nemotron-3|StepFun|minicpmv4|lfm3|LFM3)`},
	{"Hermes", `^(qwen2_5|qwen3|Qwen-|smollm3|MiMo|NousResearch|Bielik|Reka|ibm-granite-granite-4)`},
	{"Llama 3", `^(llama3_\d|meta-llama)`},
	{"Mistral's list", `^mistral_7b|[Nn]emo(-|$)`},
	{"Mistral", `^(mistral_|Mistral-Small|mistralai|unsloth-mistral)`},
	{"GLM", `^(glm|GLM|laguna|poolside|Spark|inclusionai)`},
	{"Harmony", `^(gptoss|openai-gpt-oss|llm-jp)`},
	{"Gemma 4", `gemma-?4|diffusion_gemma`},
	{"Granite 3", `granite-3`},
	{"DeepSeek V4.1", `^deepseekv4_1`},
	{"DeepSeek V4", `DeepSeek-V4`},
	{"DeepSeek V3.2", `DeepSeek-V3.2`},
	{"DeepSeek V3.1", `DeepSeek-V3.1|^deepseekv3_v[56]`},
	{"DeepSeek V3", `^deepseek`},
	{"Kimi K3", `Kimi-K3`},
	{"Kimi K2", `Kimi-K2`},
	{"MiniMax M1", `MiniMax-M1`},
	{"MiniMax M2", `MiniMax-M2`},
	{"MiniMax M3", `MiniMax-M3`},
}

func calls(arguments ...string) (list []parse.Call) {
	for i, text := range arguments {
		list = append(list, parse.Call{Index: i, Name: "store", Arguments: text})
	}
	return list
}

const wordSchema = `{"type": "object", "properties": {"v": {"type": "string"}, "n": {"type": "number"}, "b": {"type": "boolean"}}}`

// expectTurn wants back all that the template wrote of a turn, but the whitespace around its texts. Other arguments
// will do only if they fit the schema too, and the template writes them alike.
func (s speaker) expectTurn(g Gomega, want turn, parameters string) {
	said, err := s.say(want, parameters)
	if err != nil {
		g.Expect(len(want.Calls)).To(BeNumerically(">", 1), "%v", err)
		return
	}
	got, written := said.heard(g), want
	if !strings.Contains(said.text, "THOUGHT") {
		written.Reasoning = ""
	}
	if !strings.Contains(said.text, "ANSWER") {
		written.Content = ""
	}
	if said.Dialect.Name == "Harmony" && len(want.Calls) > 0 {
		written.Reasoning, written.Content = written.Reasoning+written.Content, ""
	}
	// gpt-oss writes only the first call, and R1 none after text.
	if len(want.Calls) > 1 || want.Content != "" {
		written.Calls = want.Calls[:min(len(want.Calls), strings.Count(said.text, "store"))]
	}
	g.Expect([]string{strings.TrimSpace(got.Reasoning), strings.TrimSpace(got.Content)}).To(Equal([]string{written.Reasoning, written.Content}), "%q", said.text)
	g.Expect(got.Calls).To(HaveLen(len(written.Calls)), "%q", said.text)
	for i, call := range got.Calls {
		g.Expect([]any{call.Index, call.Name}).To(Equal([]any{i, want.Calls[i].Name}))
		if !reflect.DeepEqual(decoded(call.Arguments), decoded(want.Calls[i].Arguments)) {
			twin := want
			twin.Calls = slices.Clone(want.Calls)
			twin.Calls[i].Arguments = call.Arguments
			g.Expect(validate(parameters, call.Arguments)).To(Succeed(), "%s came for %s", call.Arguments, want.Calls[i].Arguments)
			g.Expect(must(s.say(twin, parameters)).text).To(Equal(said.text))
		}
	}
}

func (s speaker) expectValues(g Gomega, random *rand.Rand) {
	samples := hardSamples()
	for range 12 {
		samples = append(samples, drawSample(random, 3))
	}
	for some := range slices.Chunk(samples, 4) {
		arguments := together(some, ", "+definitions)
		s.expectTurn(g, turn{Calls: calls(arguments.value)}, arguments.schema)
	}
	for _, name := range hardNames {
		s.expectTurn(g, turn{Calls: []parse.Call{{Name: name, Arguments: `{}`}}}, `{}`)
	}
	said := must(s.say(turn{Calls: calls(`{"n": 424242}`)}, wordSchema))
	for _, number := range strings.Fields("-0 1.50 1E5 1e+05 -2.5e-10 0.10000000000000000001 123456789012345678901234567890") {
		got := said.parse(strings.Replace(said.text, "424242", number, 1))
		g.Expect(got.Calls).To(ConsistOf(HaveField("Arguments", MatchRegexp(`^\{"n": ?`+regexp.QuoteMeta(number)+`\}$`))))
	}
}

func (s speaker) expectTurns(g Gomega) {
	d := s.Abilities().Dialect
	mentions := "THOUGHT: I will write " + d.Openings[0] + " and " + strings.Join(d.Tags, " or ") + ".\n\n  Then é."
	lookalike := "ANSWER: a call begins with " + d.Openings[0] + ` as in {"name": "f", "arguments": {}}, <b>not</b> [so].`
	for _, reasoning := range []string{"", mentions} {
		for _, content := range []string{"", "ANSWER\n\n    x < 1", lookalike} {
			for _, list := range [][]parse.Call{nil, calls(`{"v": "a"}`), calls(`{"v": "a"}`, `{}`)} {
				if content != "" || list != nil {
					s.expectTurn(g, turn{Reasoning: reasoning, Content: content, Calls: list}, wordSchema)
				}
			}
		}
	}
}

// expectNoLoss divides a turn at each place, cuts it there, and breaks it by leaving out the character there.
func (s speaker) expectNoLoss(g Gomega) {
	want := turn{Reasoning: "THOUGHT", Calls: calls(`{"v": "FIRST"}`, `{"v": "SECOND"}`)}
	said, err := s.say(want, wordSchema)
	if err != nil {
		want.Calls = want.Calls[:1]
		said = must(s.say(want, wordSchema))
	}
	whole := said.parse(said.text)
	keepsWords := func(text string) turn {
		got := said.parse(text)
		all := got.Reasoning + got.Content
		for _, call := range got.Calls {
			all += call.Arguments
		}
		for _, word := range []string{"THOUGHT", "FIRST", "SECOND"} {
			if strings.Contains(all, word) != strings.Contains(text, word) {
				g.Expect(all).To(ContainSubstring(word), "of %q", text)
			}
		}
		return got
	}
	characters := []rune(said.text)
	for i := range characters {
		before, after := string(characters[:i]), string(characters[i:])
		g.Expect(said.parse(before, after)).To(Equal(whole))
		cut := keepsWords(before).Calls
		g.Expect(slices.Equal(cut, whole.Calls[:len(cut)])).To(BeTrue(), "%q", before)
		keepsWords(before + string(characters[i+1:]))
	}
}

// expectWayIn wants a call and its result in the next prompt, whatever came with the call.
func (s speaker) expectWayIn(g Gomega) {
	result := object{"role": "tool", "tool_call_id": callID(0), "content": "RESULT"}
	for _, past := range []turn{{}, {Reasoning: "THOUGHT"}, {Reasoning: "THOUGHT", Content: "ANSWER"}} {
		past.Calls = calls(`{"v": "FIRST"}`)
		prompt, err := s.render([]object{asMessage(past), result}, true, true)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(prompt).To(ContainSubstring("RESULT"))
		if past.Content == "" {
			g.Expect(prompt).To(ContainSubstring("FIRST"))
		}
	}
}

func (s speaker) expectGrammar(g Gomega) {
	said := must(s.say(turn{Reasoning: "THOUGHT", Calls: calls(`{"v": " a\n", "n": 1.5, "b": true}`)}, wordSchema))
	// R1's template forgets to close a section of one call.
	if rest, masked := said.refused(); rest != "" || strings.Contains(said.text, said.Dialect.Section.Close) {
		g.Expect(masked).To(BeFalse(), "the grammar refuses %q of %q", rest, said.text)
	}
}

var _ = DescribeTable("Real templates have the dialect of their family, which reads back what they write",
	func(asset, pattern string, least int) {
		var wrong []string
		spoken, random := 0, rand.New(rand.NewPCG(1, 2))
		for _, path := range must(filepath.Glob(filepath.Join(testassets.Need(asset), pattern))) {
			name := strings.TrimSuffix(filepath.Base(path), ".jinja")
			// The first are the same templates with marks for a trainer, and the others are not for chat.
			if regexp.MustCompile(`_training$|-tts$|translategemma`).MatchString(name) {
				continue
			}
			s := speaker{withTemplate("llama3", string(must(os.ReadFile(path))))}
			var want, got string
			if i := slices.IndexFunc(families, func(f [2]string) bool { return regexp.MustCompile(f[1]).MatchString(name) }); i >= 0 {
				want = families[i][0]
			}
			if s.Abilities().Calls {
				got = s.Abilities().Dialect.Name
			}
			if got != want {
				wrong = append(wrong, name+" has the dialect "+quoted(got))
			}
			// These two only ask for calls, and write none.
			if got == "" || got == "Granite 3" || strings.HasPrefix(name, "smollm3") {
				continue
			}
			spoken++
			for _, expect := range []func(Gomega){s.expectTurns, s.expectNoLoss, s.expectWayIn, s.expectGrammar, func(g Gomega) { s.expectValues(g, random) }} {
				if err := InterceptGomegaFailure(func() { expect(Default) }); err != nil {
					wrong = append(wrong, name+": "+err.Error())
				}
			}
		}
		if wrong != nil {
			Fail(strings.Join(wrong, "\n\n"))
		}
		Expect(spoken).To(BeNumerically(">=", least))
	},
	Entry("TRL's", "trl", "trl/chat_templates/*.jinja", 65),
	Entry("llama.cpp's", Label("nightly"), "llama-models", "templates/*.jinja", 45),
)
