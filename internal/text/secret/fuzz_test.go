package secret_test

import (
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/secret"
)

// FuzzHeader checks that a header is one line, and that each form in which it is stored reads back as itself.
func FuzzHeader(f *testing.F) {
	f.Add("Authorization:  Bearer sk-abcdefghijklmnop1234 ")
	f.Add("X-Key: it's ${INFERDIFF_HEADER_A}${INFERDIFF_HEADER_B}: $5")
	f.Add("X-A: b\r\nHost: c")
	f.Fuzz(func(t *testing.T, line string) {
		header, err := secret.ParseHeader(line)
		if err != nil {
			return
		}
		g := NewWithT(t)
		for _, form := range []secret.Header{header, header.Public(), header.PublicOfTarget()} {
			g.Expect(strings.ContainsFunc(string(form), unicode.IsControl)).To(BeFalse())
			g.Expect(secret.ParseHeader(string(form))).To(Equal(form))
			for _, variable := range form.Variables() {
				g.Expect(form.ShellWord()).To(ContainSubstring(`"${` + variable + `}"`))
			}
		}
		g.Expect(header.Public().Public()).To(Equal(header.Public()))
	})
}
