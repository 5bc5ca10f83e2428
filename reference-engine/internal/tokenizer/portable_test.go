package tokenizer

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// rewritten loads the tokenizer.json that a Portable writes.
func rewritten(p *Portable) *Tokenizer {
	return must(loadFolder(folder{"tokenizer.json": string(must(p.JSON()))}.read))
}

var _ = Describe("A portable tokenizer", func() {
	DescribeTable("gives the original's ids, with no changes",
		func(name, preTokenizer string) {
			var p *Portable
			if strings.HasSuffix(name, ".gguf") {
				p = must(ReadPortable(open("testdata/" + name)))
			} else {
				p = must(ReadPortable(fixtureText(name)))
			}
			Expect(p).To(And(HaveField("PreTokenizer", preTokenizer), HaveField("Changes", BeEmpty())))
			original, copied := fixture(name), rewritten(p)
			for _, text := range readExpectations().Strings[:1000] {
				Expect(copied.encode(text, EncodeOptions{AddSpecial: true})).To(Equal(original.encode(text, EncodeOptions{AddSpecial: true})), "%+q", text)
			}
		},
		EntryDescription("%s as %q"),
		Entry(nil, "qwen2.gguf", "qwen2"),
		Entry(nil, "llama3", "llama-bpe"),
		Entry(nil, "llama3.gguf", "llama-bpe"),
		Entry(nil, "gpt2", "gpt-2"),
		Entry(nil, "tekken", "tekken"),
		Entry(nil, "tekken.gguf", "tekken"),
		Entry(nil, "llama2.gguf", ""),
	)

	DescribeTable("says what it had to change",
		func(name, change string) {
			p := must(ReadPortable(fixtureText(name)))
			Expect(p.Changes).To(ContainElement(ContainSubstring(change)))
			Expect(rewritten(p).Size()).To(Equal(fixture(name).Size()))
		},
		EntryDescription("%s: %s"),
		Entry(nil, "qwen2", `lacks the normalizer "NFC"`),
		Entry(nil, "patterns", "it splits text as"),
		Entry(nil, "options", "no lstrip"),
		Entry(nil, "llama2", "by their scores"),
		Entry(nil, "mistral", "no space before a text"),
	)

	It("takes Gemma's way of marking spaces as it is", func() {
		var p Portable
		Expect(p.parseFile([]byte(`{
			"normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
			"pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious"},
			"model": {"byte_fallback": true, "vocab": {"▁": 0, "a": 1, "▁a": 2}, "merges": [["▁", "a"]]}}`), settings{})).To(Succeed())
		Expect(p).To(And(HaveField("Merges", []string{"▁ a"}), HaveField("SpacePrefix", false), HaveField("Changes", BeEmpty())))
	})

	DescribeTable("gives the ids that llama.cpp expects of a real vocabulary", Label("nightly"),
		func(name string) {
			path := testassets.Need("llama-models") + "/ggml-vocab-" + name + ".gguf"
			t := rewritten(must(ReadPortable(open(path))))
			const separator = "\n__ggml_vocab_test__\n"
			texts := strings.Split(strings.TrimSuffix(string(must(os.ReadFile(path+".inp"))), separator), separator)
			lines := strings.Split(string(must(os.ReadFile(path+".out"))), "\n")
			Expect(len(texts)).To(BeNumerically(">", 40))
			for i, text := range texts {
				Expect(fmt.Sprint(t.encode(text, EncodeOptions{}))).To(Equal(fmt.Sprint(strings.Fields(lines[i]))), "%+q", text)
			}
		},
		EntryDescription("%s"),
		Entry(nil, "qwen2"), Entry(nil, "qwen35"), Entry(nil, "llama-bpe"), Entry(nil, "llama-spm"), Entry(nil, "gemma-4"),
	)
})

func fixtureText(name string) *checkpoint.Checkpoint {
	return checkpoint.TextFS(name, os.DirFS("testdata/"+name)).Checkpoint
}
