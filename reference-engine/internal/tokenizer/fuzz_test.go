package tokenizer

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/unicode/norm"
)

func FuzzEncode(f *testing.F) {
	var tokenizers []*Tokenizer
	for _, name := range []string{"gpt2", "llama3", "qwen2", "tekken"} {
		files := os.DirFS(filepath.Join("testdata", name))
		loaded, err := loadFolder(func(name string) ([]byte, error) { return fs.ReadFile(files, name) })
		NewWithT(f).Expect(err).NotTo(HaveOccurred())
		tokenizers = append(tokenizers, loaded)
	}
	f.Add("It'LL be  1234\r\n\n <|endoftext|><think>", false)
	f.Add("e\u0323\u0301 \u1100\u1161 你\xff<|im_end|>", true)
	f.Fuzz(func(t *testing.T, text string, plain bool) {
		g := NewWithT(t)
		for _, tokenizer := range tokenizers {
			ids := tokenizer.encode(text, EncodeOptions{PlainText: plain})
			for _, id := range ids {
				g.Expect(plain && tokenizer.Kind(id) == Control).To(BeFalse(), "plain text gave control token %d", id)
			}
			if decoded := strings.Join(tokenizer.spell(ids...), ""); tokenizer.normalizers != nil {
				g.Expect(canonical(decoded)).To(Equal(canonical(text)))
			} else {
				g.Expect(decoded).To(Equal(text))
			}
		}
	})
}

// canonical counts the characters of a text's decomposition, which normalizing must not change.
func canonical(text string) map[rune]int {
	counts := map[rune]int{}
	for _, r := range text {
		for _, part := range norm.NFD.String(string(r)) {
			counts[part]++
		}
	}
	return counts
}

func FuzzLoad(f *testing.F) {
	f.Add(`{"model":{"vocab":{"a":0,"b":1,"ab":2,"Ġ":3},"merges":["a b"],"ignore_merges":true},"normalizer":{"type":"NFC"},`+
		`"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Digits"},{"type":"ByteLevel","add_prefix_space":true}]},`+
		`"added_tokens":[{"id":4,"content":"<s>","special":true,"lstrip":true,"rstrip":true},{"id":5,"content":" b","normalized":true,"single_word":true}],`+
		`"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"s"}},{}],"special_tokens":{"s":{"ids":[4]}}}}`,
		`{"eos_token":"<s>","bos_token":{"content":"c"},"added_tokens_decoder":{"4":{"content":"<s>"}}}`, "ab <s> b 1")
	f.Fuzz(func(t *testing.T, file, settings, text string) {
		loaded, err := loadFolder(folder{"tokenizer.json": file, "tokenizer_config.json": settings}.read)
		if err != nil {
			return
		}
		ids := append(loaded.encode(text, EncodeOptions{AddSpecial: true}), loaded.StopTokens()...)
		for _, id := range loaded.NamedTokens() {
			ids = append(ids, id)
		}
		for _, id := range ids {
			NewWithT(t).Expect(loaded.Bytes(id)).NotTo(BeNil(), "token %d is outside the vocabulary", id)
		}
	})
}
