package printable_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

func TestPrintable(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "printable")
}

var _ = DescribeTable("Line",
	func(text, want string) { Expect(printable.Line(text)).To(Equal(want)) },
	Entry("keeps ordinary text", `it's "é" 北京 \ �`, `it's "é" 北京 \ �`),
	Entry("spells out controls", "a\x1b[2J\r\n\t\u009b", `a\x1b[2J\r\n\t\u009b`),
	Entry("spells out what reorders a line", "a\u202eb", `a\u202eb`),
	Entry("spells out invalid bytes", "a\xff\xe5\x8c", `a\xff\xe5\x8c`),
)

var _ = It("keeps only line feeds in Lines", func() {
	Expect(printable.Lines("a\tb\r\n\x1bc")).To(Equal("a b\\r\n\\x1bc"))
})

var _ = DescribeTable("Shorten and Tail count characters",
	func(limit int, shortened, tail string) {
		Expect(printable.Shorten("абвгдежз", limit)).To(Equal(shortened))
		Expect(printable.Tail("абвгдежз", limit)).To(Equal(tail))
	},
	Entry(nil, 8, "абвгдежз", "абвгдежз"),
	Entry(nil, 5, "аб…жз", "…дежз"),
	Entry(nil, 4, "аб…з", "…ежз"),
	Entry(nil, 1, "…", "…"),
)
