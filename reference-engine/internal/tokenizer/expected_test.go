package tokenizer

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// expectations is what tools/expected/tokenizer.py writes.
type expectations struct {
	Strings []string
	Digests map[string]string // four hex digits for each string
	Sweep   struct {
		Probe   string
		Block   rune
		Digests map[string]map[rune]string
	}
}

func readExpectations() (expected expectations) {
	reader := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/expected.json.gz")))))
	Expect(json.NewDecoder(reader).Decode(&expected)).To(Succeed())
	return expected
}

func digest(numbers []int32) string {
	var text []byte
	for _, number := range numbers {
		text = strconv.AppendInt(append(text, ' '), int64(number), 10)
	}
	return fmt.Sprintf("%04x", crc32.ChecksumIEEE(text[1:])&0xFFFF)
}

func (t *Tokenizer) appendWordLengths(numbers []int32, text string) []int32 {
	newEncoding(EncodeOptions{}).split(t.normalize(EncodeOptions{}, text), t.splitters, func(word string) { numbers = append(numbers, int32(len(word))) })
	return numbers
}

var _ = Describe("Compared with the tokenizers library", func() {
	expectSameTokens := func(t *Tokenizer, name string) {
		expected := readExpectations()
		Expect(expected.Strings).To(HaveLen(10_000))
		var wrong []string
		for i, text := range expected.Strings {
			ids := t.encode(text, EncodeOptions{AddSpecial: i%2 == 1, PlainText: i%5 == 4})
			if digest(t.appendWordLengths(append(ids, -1), text)) != expected.Digests[name][4*i:4*i+4] {
				wrong = append(wrong, fmt.Sprintf("string %d, %+q, gave %+q", i, text, t.spell(ids...)))
			}
		}
		Expect(wrong[:min(len(wrong), 5)]).To(BeEmpty(), "%d strings differ", len(wrong))
	}

	DescribeTable("SmolLM2 gives the same ids and words",
		func(path string) { expectSameTokens(must(Load(open(testassets.Need(path)))), "smollm2") },
		Entry("from its folder", "models/SmolLM2-135M-Instruct"),
		Entry("from a GGUF file", "models/SmolLM2-135M-Instruct-Q8_0.gguf"),
	)

	DescribeTable("a small tokenizer gives the same ids and words",
		func(file, name string) { expectSameTokens(fixture(file), name) },
		EntryDescription("%s as %s"),
		Entry(nil, "qwen2", "qwen2"),
		Entry(nil, "qwen2.gguf", "qwen2 without NFC"),
		Entry(nil, "llama3", "llama3"),
		Entry(nil, "llama3.gguf", "llama3"),
		Entry(nil, "gpt2", "gpt2"),
		Entry(nil, "gpt2.gguf", "gpt2"),
		Entry(nil, "default.gguf", "default"),
		Entry(nil, "options", "options"),
		Entry(nil, "tekken", "tekken"),
		Entry(nil, "tekken.gguf", "tekken"),
		Entry(nil, "patterns", "patterns"),
		Entry(nil, "llama2", "llama2"),
		Entry(nil, "llama2.gguf", "llama2"),
		Entry(nil, "mistral", "mistral"),
		Entry(nil, "gemma", "gemma"),
		Entry(nil, "gemma4.gguf", "gemma"),
		Entry(nil, "deepseek", "deepseek"),
	)

	DescribeTable("a GGUF file gives the same ids and words",
		func(file string, changes keyValues, name string) {
			values := maps.Clone(open("testdata/" + file).Metadata())
			for key, value := range changes {
				values[ggufPrefix+key] = value
			}
			expectSameTokens(must(loadGGUF(values)), name)
		},
		EntryDescription("%s with %v as %s"),
		Entry(nil, "qwen2.gguf", keyValues{"pre": "qwen35"}, "qwen35"),
		Entry(nil, "gpt2.gguf", keyValues{"pre": "gpt-4o"}, "o200k"),
		Entry(nil, "gpt2.gguf", keyValues{"pre": "deepseek-v3"}, "deepseek"),
		Entry(nil, "llama3.gguf", keyValues{"pre": "glm4", "add_bos_token": true}, "llama3"),
		Entry(nil, "llama2.gguf", keyValues{"add_space_prefix": false}, "gemma"),
		Entry(nil, "gemma4.gguf", keyValues{"add_bos_token": false}, "gemma"),
	)

	It("marks spaces for a Llama model as transformers does, and not as its tokenizer.json says", func() {
		files := fixtureFolder("llama2")
		files["config.json"], files["tokenizer_config.json"] = `{"model_type": "llama"}`, `{"tokenizer_class": "LlamaTokenizer"}`
		expectSameTokens(must(loadFolder(files.read)), "mistral")
	})

	DescribeTable("normalizes and classifies every character alike", func(name string) {
		t, sweep := fixture(name), readExpectations().Sweep
		Expect(len(sweep.Digests[name])).To(BeNumerically(">", 200))
		var wrong []string
		for start, expected := range sweep.Digests[name] {
			var text strings.Builder
			for code := start; code < start+sweep.Block; code++ {
				text.WriteString(strings.ReplaceAll(sweep.Probe, "X", string(code)))
			}
			var numbers []int32
			for _, b := range []byte(t.normalize(EncodeOptions{}, text.String())) {
				numbers = append(numbers, int32(b))
			}
			if digest(t.appendWordLengths(numbers, text.String())) != expected {
				wrong = append(wrong, fmt.Sprintf("%U", start))
			}
		}
		Expect(wrong).To(BeEmpty(), "the blocks that begin here differ")
	}, Entry("with scanners", "options"), Entry("with a regular expression", "tekken"))
})
