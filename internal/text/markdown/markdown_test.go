package markdown_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/markdown"
)

func TestMarkdown(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Markdown")
}

var _ = DescribeTable("Text", func(text, want string) { Expect(markdown.Text(text)).To(Equal(want)) },
	Entry(nil, "plain words.", "plain words."),
	Entry(nil, "<img src=x> | ![a](b)", `&lt;img src=x&gt; \| \!\[a\](b)`),
	Entry(nil, "@all #1 http://a", `@&#8203;all \#&#8203;1 http:&#8203;//a`),
	Entry(nil, "a\n# b", `a\\n\#&#8203; b`),
)

var _ = It("fences a block with more backticks than its text has", func() {
	Expect(markdown.Block("sh", "a\n````\nb\n")).To(Equal("`````sh\na\n````\nb\n`````\n"))
})
