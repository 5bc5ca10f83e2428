package tokenizer

import (
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

var _ = Describe("A published tokenizer", func() {
	words := func(values checkpoint.Metadata, text string) (words []string) {
		f := must(ggufFamily(values))
		t := &Tokenizer{normalizers: f.normalizers}
		newEncoding(EncodeOptions{}).split(t.normalize(EncodeOptions{}, text), f.splitters, func(word string) { words = append(words, word) })
		return words
	}
	named := func(architecture, model, pre string) checkpoint.Metadata {
		return checkpoint.Metadata{"general.architecture": architecture, ggufPrefix + "model": model, ggufPrefix + "pre": pre}
	}

	DescribeTable("splits text", func(architecture, model, pre, text string, want ...string) {
		values := named(architecture, model, pre)
		before := maps.Clone(values)
		Expect(words(values, text)).To(Equal(want))
		Expect(values).To(Equal(before))
	},
		Entry("as o200k in Ollama's gpt-oss", "gptoss", "gpt2", "default", "camelCase's", "camel", "Case's"),
		Entry("as it says in another of Ollama's files", "llama", "gpt2", "default", "camelCase", "camelCase"),
		Entry("with no space before it in Ollama's Gemma 3", "gemma3", "llama", "default", "a b", "a▁b"),
		Entry("with no space before it in Ollama's Gemma 4", "gemma4", "llama", "gemma4", "a b", "a▁b"),
		Entry("with a space before it in Llama 2", "llama", "llama", "default", "a b", "▁a▁b"),
		Entry("with Han apart in Kimi", "deepseek2", "gpt2", "kimi-k2", "ab漢\U0002EBF2かなCd's 1234", "ab", "漢\U0002EBF2", "かなCd's", " ", "123", "4"),
	)

	It("merges by the list in Ollama's Gemma 4", func() {
		Expect(must(ggufFamily(named("gemma4", "llama", "gemma4"))).mergesByScore).To(BeFalse())
	})

	It("is read beside the config.json of a Mamba model", func() {
		files := tinyFolder()
		files["config.json"] = `{"time_step_limit": [0.0, Infinity], "eos_token_id": 3}`
		Expect(must(loadFolder(files.read)).StopTokens()).To(Equal([]int32{3}))
	})
})
