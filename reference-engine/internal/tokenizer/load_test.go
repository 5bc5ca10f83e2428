package tokenizer

import (
	"fmt"
	"maps"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

func tinyFolder() folder {
	return folder{"tokenizer.json": `{
		"added_tokens": [{"id": 3, "content": "<s>", "special": true}],
		"pre_tokenizer": {"type": "ByteLevel"},
		"post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [3]}},
			"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]},
		"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}}`}
}

var _ = Describe("Loading a folder", func() {
	It("accepts the file that the next specs damage", func() {
		Expect(must(loadFolder(tinyFolder().read)).encode("abb", EncodeOptions{AddSpecial: true})).To(Equal([]int32{3, 2, 1}))
	})

	DescribeTable("refuses a tokenizer.json by name",
		func(path, value, message string) {
			files := tinyFolder()
			files["tokenizer.json"] = must(sjson.SetRaw(files["tokenizer.json"], path, value))
			Expect(loadFolder(files.read)).Error().To(MatchError(And(HavePrefix("tokenizer.json: "), ContainSubstring(message))))
		},
		EntryDescription("%s = %.60s%.0s"),
		Entry(nil, "model.type", `"Unigram"`, `model "Unigram"`),
		Entry(nil, "model.byte_fallback", `true`, "byte_fallback, and not both"),
		Entry(nil, "model.dropout", `0.1`, "dropout"),
		Entry(nil, "model.continuing_subword_prefix", `"##"`, "continuing_subword_prefix"),
		Entry(nil, "model.end_of_word_suffix", `"</w>"`, "end_of_word_suffix"),
		Entry(nil, "model.unk_token", `"a"`, "unk_token"),
		Entry(nil, "model.vocab", `{}`, "model.vocab is missing"),
		Entry(nil, "model.vocab.b", `0`, "share id 0"),
		Entry(nil, "model.vocab.b", `4000000000`, "vocabulary limit"),
		Entry(nil, "model.merges", `null`, "model.merges is missing"),
		Entry(nil, "model.merges", `["b a"]`, "not in the vocabulary"),
		Entry(nil, "model.merges", `["ab"]`, "merge 0 is not two tokens"),
		Entry(nil, "normalizer", `{"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "NFKC"}]}`, `normalizer "NFKC"`),
		Entry(nil, "pre_tokenizer", `null`, "either a ByteLevel"),
		Entry(nil, "pre_tokenizer.type", `"Metaspace"`, `pre-tokenizer "Metaspace"`),
		Entry(nil, "pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "x("}}`, `pattern "x("`),
		Entry(nil, "pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "[a-z&&b]"}}`, `syntax "&&"`),
		Entry(nil, "pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "[a[bc]]"}}`, `syntax "[a["`),
		Entry(nil, "pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "a{1,3}+"}}`, `syntax "{1,3}+"`),
		Entry(nil, "normalizer", `{"type": "Replace", "pattern": {"String": "a"}, "content": "b"}`, `normalizer "Replace"`),
		Entry(nil, "pre_tokenizer", `{"type": "Split", "behavior": "Removed"}`, `behavior "Removed"`),
		Entry(nil, "pre_tokenizer", `{"type": "Sequence", "pretokenizers": [{"type": "ByteLevel"}, {"type": "Digits"}]}`, "after ByteLevel"),
		Entry(nil, "decoder", `{"type": "WordPiece"}`, `decoder "WordPiece"`),
		Entry(nil, "post_processor.type", `"BertProcessing"`, `post-processor "BertProcessing"`),
		Entry(nil, "post_processor.special_tokens", `{"<s>": {"ids": [9]}}`, "token 9 is outside"),
		Entry(nil, "added_tokens.0.id", `7`, "claims id 7"),
		Entry(nil, "added_tokens.0.content", `"`+strings.Repeat("x", 2000)+`"`, "token length limit"),
	)

	DescribeTable("names the file that is wrong",
		func(name, content, message string) {
			files := tinyFolder()
			files[name] = content
			Expect(loadFolder(files.read)).Error().To(MatchError(And(ContainSubstring(name), ContainSubstring(message))))
		},
		Entry("cut short", "tokenizer.json", `{"model": `, "unexpected end"),
		Entry("with a last comma", "config.json", "{\n\"a\": NaN,\n}\n", "line 3: invalid character '}'"),
		Entry("not JSON", "tokenizer_config.json", `version https://git-lfs`, "invalid character"),
		Entry("from another model", "tokenizer_config.json", `{"added_tokens_decoder": {"3": {"content": "<x>"}}}`, "claims id 3"),
		Entry("with a stop out of range", "generation_config.json", `{"eos_token_id": [4]}`, "stop token 4"),
		Entry("with a stop that is text", "config.json", `{"eos_token_id": "</s>"}`, "not a number"),
	)

	It("stops where a multimodal model's text_config says", func() {
		files := tinyFolder()
		files["config.json"] = `{"text_config": {"eos_token_id": 3}}`
		Expect(must(loadFolder(files.read)).StopTokens()).To(Equal([]int32{3}))
	})

	It("splits after a separator", func() {
		files := tinyFolder()
		files["tokenizer.json"] = must(sjson.SetRaw(files["tokenizer.json"], "pre_tokenizer", `{"type": "Sequence", "pretokenizers":
			[{"type": "Split", "pattern": {"String": "a"}, "behavior": "MergedWithPrevious"}, {"type": "ByteLevel", "use_regex": false}]}`))
		Expect(must(loadFolder(files.read)).appendWordLengths(nil, "bbaab")).To(Equal([]int32{3, 1, 1}))
	})

	It("reads the metaspaces of an added token as spaces", func() {
		files := fixtureFolder("gemma")
		id := int32(fixture("gemma").Size())
		files["tokenizer_config.json"] = fmt.Sprintf(`{"added_tokens_decoder": {"%d": {"content": "x▁▁"}}}`, id)
		Expect(must(loadFolder(files.read)).spell(id)).To(Equal([]string{"x  "}))
	})

	It("says what is missing", func() {
		Expect(loadFolder(folder{}.read)).Error().To(MatchError(ContainSubstring("needs a tokenizer.json")))
		Expect(loadFolder(folder{"tokenizer.model": "x"}.read)).Error().To(MatchError(ContainSubstring("SentencePiece")))
	})

	It("either refuses a damaged file or encodes within the vocabulary", func() {
		paths := []string{"added_tokens", "added_tokens.0", "added_tokens.0.id", "added_tokens.0.content", "model", "model.vocab",
			"model.vocab.a", "model.merges", "model.merges.0", "model.ignore_merges", "post_processor.single", "post_processor.single.0"}
		values := []string{`null`, `-1`, `0`, `3`, `9`, `1.5`, `true`, `""`, `"a"`, `"a b"`, `[]`, `[[]]`, `{}`, `[{}]`}
		rapid.Check(GinkgoT(), func(r *rapid.T) {
			files := tinyFolder()
			files["tokenizer.json"] = must(sjson.SetRaw(files["tokenizer.json"], rapid.SampledFrom(paths).Draw(r, "path"), rapid.SampledFrom(values).Draw(r, "value")))
			if t, err := loadFolder(files.read); err == nil {
				for _, id := range t.encode("ab<s> ba", EncodeOptions{AddSpecial: true}) {
					if t.Bytes(id) == nil {
						r.Fatalf("id %d is out of range", id)
					}
				}
			}
		})
	})
})

// keyValues is GGUF metadata in memory, without the prefix of its keys.
type keyValues map[string]any

var _ = Describe("Loading GGUF metadata", func() {
	load := func(changes keyValues) (*Tokenizer, error) {
		values := keyValues{
			"model": "gpt2", "pre": "qwen2", "merges": []string{"a b"}, "bos_token_id": int64(3), "eos_token_id": int64(4),
			"tokens": []string{"a", "b", "ab", "<s>", "</s>"}, "token_type": []int64{1, 1, 1, 3, 3},
		}
		maps.Copy(values, changes)
		prefixed := checkpoint.Metadata{}
		for key, value := range values {
			prefixed[ggufPrefix+key] = value
		}
		return loadGGUF(prefixed)
	}

	DescribeTable("adds special tokens as the file or its family asks",
		func(changes keyValues, expected []int32) {
			Expect(must(load(changes)).encode("ab", EncodeOptions{AddSpecial: true})).To(Equal(expected))
		},
		Entry("none for Qwen2", nil, []int32{2}),
		Entry("BOS for Llama 3", keyValues{"pre": "llama3"}, []int32{3, 2}),
		Entry("none when Llama 3 declines", keyValues{"pre": "llama3", "add_bos_token": false}, []int32{2}),
		Entry("both on request", keyValues{"add_bos_token": true, "add_eos_token": true}, []int32{3, 2, 4}),
	)

	It("stops at every kind of end", func() {
		t := must(load(keyValues{"eot_token_id": int64(1), "eom_token_id": int64(0), "eos_token_ids": []int64{3, 4}}))
		Expect(t.StopTokens()).To(Equal([]int32{0, 1, 3, 4}))
	})

	DescribeTable("stops at and hides the ends that llama.cpp knows by their spelling",
		func(spelling string, tokenType int) {
			t := must(load(keyValues{
				"tokens": []string{"a", "b", "ab", spelling, "</s>"}, "token_type": []int64{1, 1, 1, int64(tokenType), 3},
			}))
			Expect(t.StopTokens()).To(Equal([]int32{3, 4}))
			Expect(t.Kind(3)).To(Equal(Control))
			Expect(t.encode("a"+spelling, EncodeOptions{})).To(Equal([]int32{0, 3}))
		},
		EntryDescription("%s of type %d"),
		Entry(nil, "<|endoftext|>", 3), Entry(nil, "<|end_of_text|>", 3), Entry(nil, "<|im_end|>", 1), Entry(nil, "<|file_sep|>", 4),
		Entry(nil, "<turn|>", 1), Entry(nil, "<eos>", 3),
	)

	It("refuses a SentencePiece vocabulary that cannot spell every byte", func() {
		Expect(load(keyValues{"model": "llama", "scores": make([]float32, 5)})).Error().To(MatchError(ContainSubstring("byte token <0x00>")))
	})

	It("takes an id of -1 to mean that there is no such token", func() {
		Expect(must(load(keyValues{"padding_token_id": int64(noToken)})).NamedTokens()).NotTo(HaveKey("pad_token"))
	})

	DescribeTable("refuses by name",
		func(key string, value any, message string) {
			Expect(load(keyValues{key: value})).Error().To(MatchError(ContainSubstring(message)))
		},
		EntryDescription("%s = %v%.0s"),
		Entry(nil, "model", nil, "has no tokenizer"),
		Entry(nil, "model", "llama", "scores has 0 entries for 5 tokens"),
		Entry(nil, "model", "bert", `tokenizer "bert"`),
		Entry(nil, "pre", "chameleon", `pre-tokenizer "chameleon"`),
		Entry(nil, "pre", nil, "tokenizer.ggml.pre is missing"),
		Entry(nil, "tokens", nil, "tokens is missing"),
		Entry(nil, "merges", nil, "merges is missing"),
		Entry(nil, "merges", []string{"b b"}, "not in the vocabulary"),
		Entry(nil, "token_type", []int64{1}, "1 entries for 5 tokens"),
		Entry(nil, "token_type", []int64{1, 7, 1, 3, 3}, "token 1 has unsupported type 7"),
		Entry(nil, "eos_token_id", int64(5), "outside the vocabulary"),
	)
})
