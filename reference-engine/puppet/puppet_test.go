package puppet

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

func TestPuppet(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "puppet")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func onCanary(ctx context.Context, template string) (*Puppet, error) {
	return New(ctx, checkpoint.TextFS(canary.Name, canary.Model()), template)
}

func realTemplate(name string) string {
	return string(must(os.ReadFile(filepath.Join(testassets.Need("trl"), "trl/chat_templates", name+".jinja"))))
}

var _ = DescribeTable("A template brings its family's markers to both files",
	func(ctx context.Context, name, family, ends, control, visible, absent string) {
		p, dir := must(onCanary(ctx, realTemplate(name))), GinkgoT().TempDir()
		Expect(p).To(And(HaveField("Family", family), HaveField("Ends", strings.Fields(ends))))
		Expect(p.Export(dir)).To(Succeed())
		for _, path := range []string{dir, filepath.Join(dir, GGUFPath)} {
			found := must(tokenizer.ReadSpecials(must(checkpoint.OpenText(ctx, path)).Checkpoint))
			Expect(found.Stops).To(ContainElements(p.Ends))
			Expect(found.Control).To(And(ContainElements(strings.Fields(control)), Not(ContainElement(absent))))
			Expect(found.Added).To(And(ContainElements(strings.Fields(visible)), Not(ContainElement(absent))))
		}
	},
	EntryDescription("%[1]s"),
	Entry(nil, "qwen2_5", "Hermes", "<|im_end|>", "<|im_start|>", "<tool_call>", "<think>"),
	Entry(nil, "qwen3_6", "Qwen XML with reasoning", "<|im_end|>", "<|vision_start|>", "<think> </tool_call>", "</function>"),
	Entry(nil, "llama3_1", "Llama 3", "<|eot_id|> <|eom_id|>", "<|begin_of_text|> <|python_tag|>", "", "<tool_call>"),
	Entry(nil, "glm4moe", "GLM 4.5", "<|user|> <|observation|>", "[gMASK] <|assistant|>", "<arg_key>", "<tools>"),
	Entry(nil, "glm5_3_flash", "GLM 4.7", "<|user|> <|observation|>", "<sop>", "</arg_value>", "<tools>"),
	Entry(nil, "gptoss", "Harmony", "<|return|> <|call|>", "", "<|channel|> <|constrain|>", "<think>"),
	Entry(nil, "gemma4", "Gemma 4", "<turn|> <|tool_response>", "<bos> <|turn>", `<|"|> <channel|>`, "<think>"),
	Entry(nil, "mistral_medium_3_5", "Mistral", "</s>", "<s> [TOOL_CALLS] [ARGS] [/THINK]", "", "<tool_call>"),
	Entry(nil, "deepseekv3", "DeepSeek V3", "<｜end▁of▁sentence｜>", "<｜begin▁of▁sentence｜>", "<｜tool▁sep｜>", "<tool_call>"),
)

var _ = It("names the parsers of a family, and says where there is none", func(ctx context.Context) {
	lines := func(template string) (found []string) {
		for _, r := range must(onCanary(ctx, template)).Recipes("d") {
			found = append(found, strings.Join(r.Command, " ")+"; "+r.Caveat)
		}
		return found
	}
	Expect(lines(realTemplate("qwen2_5"))).To(ContainElements(
		"vllm serve d --tool-call-parser hermes --enable-auto-tool-choice; ", HaveSuffix("its prompts are not checked")))
	Expect(lines(realTemplate("gptoss"))).To(ContainElements(
		HavePrefix("vllm serve d; it has no parser of Harmony"), ContainSubstring("--reasoning-parser gpt-oss; it has no parser of Harmony")))
	Expect(lines(`{% for m in messages %}{{ m.content }}{{ m.tool_calls }}<|over|>{% endfor %}`)).To(ContainElement(HavePrefix("vllm serve d; inferdiff does not know")))
})

var _ = DescribeTable("A Modelfile names what Ollama has built in, and else a stand-in", func(ctx context.Context, name, renderer, parser string) {
	modelfile := string(must(onCanary(ctx, realTemplate(name))).Files[ModelfilePath])
	named := func(key string) string {
		_, after, _ := strings.Cut(modelfile, "\n"+key+" ")
		value, _, _ := strings.Cut(after, "\n")
		return value
	}
	Expect([]any{named("RENDERER"), named("PARSER"), strings.Contains(modelfile, standInOpening)}).To(Equal([]any{renderer, parser, renderer == ""}))
},
	EntryDescription("%[1]s"),
	Entry(nil, "qwen3_6", "qwen3.5", "qwen3.5"),
	Entry(nil, "qwen3_vl", "qwen3-vl-instruct", "qwen3-vl-instruct"),
	Entry(nil, "nemotron_3_nano", "nemotron-3-nano", "nemotron-3-nano"),
	Entry(nil, "gemma4_v2", "gemma4-small", "gemma4"),
	Entry(nil, "gemma4_v6", "gemma4-large", "gemma4"),
	Entry(nil, "glm4_7", "glm-4.7", "glm-4.7"),
	Entry(nil, "glm4moe", "", ""),
	Entry(nil, "gptoss", "", "harmony"),
)

var _ = It("takes the end of a turn from a template of no known family", func(ctx context.Context) {
	Expect(onCanary(ctx, `{% for m in messages %}<|begin|>{{ m.content }}{{ m.tool_calls }}</text><the_end>{% endfor %}`)).To(
		And(HaveField("Ends", []string{"<the_end>"}), HaveField("Added", []string{"<|begin|>", "<the_end>"})))
	Expect(onCanary(ctx, `{% for m in messages %}{{ m.content }}{{ m.tool_calls }} END{% endfor %}`)).Error().To(MatchError(ContainSubstring("no stop token")))
})
