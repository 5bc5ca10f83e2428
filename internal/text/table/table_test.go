package table_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/table"
)

func TestTable(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "table")
}

func draw(width int, rows ...[]string) string {
	GinkgoHelper()
	var out strings.Builder
	Expect(table.Write(&out, width, []string{"case", "why"}, rows)).To(Succeed())
	return out.String()
}

var _ = Describe("Write", func() {
	It("lines up wide characters and colour codes", func() {
		Expect(draw(80, []string{"北京", "a"}, []string{"\x1b[31mx\x1b[0m", "b"})).To(Equal("" +
			"┌──────┬─────┐\n" +
			"│ case │ why │\n" +
			"├──────┼─────┤\n" +
			"│ 北京 │ a   │\n" +
			"│ \x1b[31mx\x1b[0m    │ b   │\n" +
			"└──────┴─────┘\n"))
	})

	DescribeTable("wraps the last column and loses no word",
		func(width, drawn int) {
			text := draw(width, []string{"a", strings.Repeat("word ", 29) + "word"})
			Expect(strings.Count(text, "word")).To(Equal(30))
			for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
				Expect([]rune(line)).To(HaveLen(drawn))
			}
		},
		Entry("to fit", 60, 60),
		Entry("but not below 40 columns", 10, 50),
	)
})
