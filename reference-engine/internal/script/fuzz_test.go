package script_test

import (
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

// FuzzScript checks that the words of a script, as the puppet's tokenizer splits them, spell the reply.
func FuzzScript(f *testing.F) {
	g := NewWithT(f)
	source, err := checkpoint.Open(puppet.Name)
	g.Expect(err).NotTo(HaveOccurred())
	tokens, err := tokenizer.Load(source)
	g.Expect(err).NotTo(HaveOccurred())
	p, err := script.Recognize(source, tokens)
	g.Expect(err).NotTo(HaveOccurred())
	f.Add("<think>é 🦄</think>\x00 ~A001~<|im_end|>", uint8(5))
	f.Add("", uint8(63))
	f.Add("a", uint8(63))
	f.Fuzz(func(t *testing.T, text string, suffix uint8) {
		reply, err := p.Encode(tokens, text)
		if err != nil || !utf8.ValidString(text) || len(text) > 500 {
			return
		}
		g := NewWithT(t)
		written, err := p.Write(reply, int(suffix))
		g.Expect(err).NotTo(HaveOccurred())
		words, err := tokens.Encode(written, tokenizer.EncodeOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		row := (len(words) + int(suffix)) / 2
		g.Expect(row).To(BeElementOf(script.Rows))
		digit := func(at int) int { return (int(words[at]) - p.Sayable) % p.Base() }
		said := func(at int) int32 { return int32(digit(at)*p.Base() + digit(row+at)) }
		var spelled []byte
		for at := range reply {
			spelled = append(spelled, tokens.Bytes(said(at))...)
		}
		g.Expect(string(spelled)).To(Equal(text))
		g.Expect(said(len(reply))).To(Equal(p.End))
	})
}
