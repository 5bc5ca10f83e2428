package tokenizer

import (
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// awkwardText mixes any characters and bytes with the ones that the patterns single out.
func awkwardText() *rapid.Generator[string] {
	fragment := rapid.OneOf(
		rapid.String(),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 3), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{" ", "  ", "\r\n", "'", "'LL", "1234", "e\u0301", "\u0323", "the", "<|endoftext|>", "<think>", "<|"}),
	)
	return rapid.Map(rapid.SliceOf(fragment), func(parts []string) string { return strings.Join(parts, "") })
}

var _ = Describe("Encode", func() {
	DescribeTable("loses no byte, even of invalid UTF-8",
		func(name string) {
			t := fixture(name)
			rapid.Check(GinkgoT(), func(r *rapid.T) {
				text := awkwardText().Draw(r, "text")
				ids := t.encode(text, EncodeOptions{PlainText: rapid.Bool().Draw(r, "plain")})
				// NFC would join a combining slash to the ">" of a token, which is matched first.
				if t.normalizers != nil && strings.Contains(text, "\u0338") {
					r.Skip()
				}
				if decoded := strings.Join(t.spell(ids...), ""); decoded != t.normalize(EncodeOptions{}, text) {
					r.Fatalf("decoded to %+q", decoded)
				}
			})
		},
		EntryDescription("%s"), Entry(nil, "qwen2"), Entry(nil, "llama3"), Entry(nil, "gpt2.gguf"), Entry(nil, "default.gguf"),
		Entry(nil, "tekken"), Entry(nil, "tekken.gguf"),
	)

	DescribeTable("puts a space before a prompt, and none before what continues one",
		func(name string) {
			t := fixture(name)
			decode := func(text string, options EncodeOptions) string {
				return strings.Join(t.spell(t.encode(text, options)...), "")
			}
			Expect(decode("the fox", EncodeOptions{AddSpecial: true})).To(Equal("<s> the fox"))
			rapid.Check(GinkgoT(), func(r *rapid.T) {
				text := awkwardText().Draw(r, "text")
				if decoded := decode(text, EncodeOptions{Continues: true}); decoded != strings.ReplaceAll(text, metaspace, " ") {
					r.Fatalf("decoded to %+q", decoded)
				}
			})
		},
		EntryDescription("%s"), Entry(nil, "llama2"), Entry(nil, "llama2.gguf"), Entry(nil, "mistral"),
	)

	It("fails, and gives no other ids, when a pattern runs out of time or memory", func() {
		t, late := fixture("tekken"), &encoding{}
		late.split("ab", t.splitters, func(string) {})
		Expect(late.err).To(MatchError(errSlowPattern))

		t.splitters = []splitter{must(splitOnPattern(`(a|bb)*?(?=c|$)`, true))}
		Expect(t.Encode("aaa", EncodeOptions{})).NotTo(BeEmpty())
		Expect(t.Encode(strings.Repeat("a", maxBacktracking), EncodeOptions{})).Error().To(MatchError(errSlowPattern))
	})

	It("applies NFC from tokenizer.json, but not from GGUF, which does not record it", func() {
		decode := func(t *Tokenizer) string { return strings.Join(t.spell(t.encode("e\u0301", EncodeOptions{})...), "") }
		Expect(decode(fixture("qwen2"))).To(Equal("é"))
		Expect(decode(fixture("qwen2.gguf"))).To(Equal("e\u0301"))
	})

	It("spells out control tokens, but not added ones, in plain text", func() {
		t := fixture("qwen2")
		Expect(t.spell(t.encode("<|im_end|><think>", EncodeOptions{})...)).To(Equal([]string{"<|im_end|>", "<think>"}))
		Expect(t.spell(t.encode("<|im_end|><think>", EncodeOptions{PlainText: true})...)).To(And(
			Not(ContainElement("<|im_end|>")), ContainElement("<think>")))
	})

	It("drops a byte that SmolLM2's vocabulary lacks", func() {
		t := must(Load(open(testassets.Need("models/SmolLM2-135M-Instruct"))))
		Expect(t.spell(t.encode("Hello\x04", EncodeOptions{})...)).To(Equal([]string{"Hello"}))
	})

	// Quadratic time would take many minutes.
	DescribeTable("gets through a megabyte of one thing",
		func(name, unit string) {
			t, text := fixture(name), strings.Repeat(unit, 1<<20/len(unit))+"x"
			start := time.Now()
			Expect(t.encode(text, EncodeOptions{})).NotTo(BeEmpty())
			Expect(time.Since(start)).To(BeNumerically("<", 30*time.Second))
		},
		EntryDescription("%s, %+q"),
		Entry(nil, "qwen2", "a"), Entry(nil, "qwen2", " "), Entry(nil, "qwen2", " \n"), Entry(nil, "qwen2", "\u0301\u0323"),
		Entry(nil, "qwen2", "<|im_"), Entry(nil, "llama3", "7"), Entry(nil, "default.gguf", "7"), Entry(nil, "options", "\t"),
		Entry(nil, "options", "<both> "), Entry(nil, "gpt2", "\xff"), Entry(nil, "tekken", "A"), Entry(nil, "tekken", " "),
		Entry(nil, "llama2.gguf", "a "),
	)

	It("gives the same ids on many goroutines", func() {
		t, text := fixture("qwen2"), strings.Repeat("It's cafe\u0301 <think>123\n", 200)
		results := make([][]int32, 8)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = t.encode(text, EncodeOptions{}) })
		}
		group.Wait()
		Expect(results).To(HaveEach(t.encode(text, EncodeOptions{})))
	})
})

var _ = Describe("The vocabulary", func() {
	DescribeTable("tells the kinds of token apart",
		func(name string) {
			t := fixture(name)
			var kinds []Kind
			for _, id := range t.encode("a<|im_start|><tool_call><think><|late|>", EncodeOptions{}) {
				kinds = append(kinds, t.Kind(id))
			}
			Expect(kinds).To(Equal([]Kind{Normal, Control, Added, Added, Control}))
		},
		Entry("in a folder", "qwen2"), Entry("in GGUF", "qwen2.gguf"),
	)

	It("has no text for padding, and nil outside its range", func() {
		t := fixture("qwen2.gguf")
		size := int32(t.Size())
		Expect([]Kind{t.Kind(size - 1), t.Kind(size), t.Kind(-1)}).To(HaveEach(Unused))
		Expect(t.Bytes(size - 1)).To(Equal([]byte{}))
		Expect([][]byte{t.Bytes(size), t.Bytes(-1)}).To(HaveEach(BeNil()))
	})

	DescribeTable("stops at EOS and at the end of a turn",
		func(name string, stops ...string) {
			t := fixture(name)
			Expect(t.spell(t.StopTokens()...)).To(Equal(stops))
			eos, _ := t.EOS()
			Expect(t.spell(eos)).To(Equal(stops[:1]))
		},
		Entry("Qwen2", "qwen2", "<|endoftext|>", "<|im_end|>"),
		Entry("Llama 3 in GGUF", "llama3.gguf", "<|end_of_text|>", "<|eot_id|>"),
		Entry("GPT-2", "gpt2", "<|endoftext|>"),
	)

	It("stops at the ids of both configuration files", func() {
		files := fixtureFolder("gpt2")
		files["generation_config.json"], files["config.json"] = `{"eos_token_id": [7, 900]}`, `{"eos_token_id": 5}`
		Expect(must(loadFolder(files.read)).StopTokens()).To(Equal([]int32{5, 7, 900}))
	})

	It("names a BOS token only if the model does", func() {
		_, ok := fixture("qwen2").BOS()
		Expect(ok).To(BeFalse())
		t := fixture("llama3")
		bos, _ := t.BOS()
		Expect(t.spell(bos)).To(Equal([]string{"<|begin_of_text|>"}))
	})

	It("falls back on special_tokens_map.json for names", func() {
		files := fixtureFolder("gpt2")
		delete(files, "tokenizer_config.json")
		files["special_tokens_map.json"] = `{"pad_token": {"content": "<|endoftext|>"}}`
		Expect(must(loadFolder(files.read)).NamedTokens()).To(Equal(map[string]int32{"pad_token": 900}))
	})
})
