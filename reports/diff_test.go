package reports

import (
	"strings"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

// spelled puts what has changed between two marks.
func spelled(spans []span, open, shut string) string {
	var text strings.Builder
	for _, s := range spans {
		text.WriteString(map[bool]string{true: open}[s.Changed])
		for _, g := range s.Glyphs {
			text.WriteString(g.Text)
		}
		text.WriteString(map[bool]string{true: shut}[s.Changed])
	}
	return text.String()
}

var _ = ginkgo.Describe("a diff", func() {
	ginkgo.DescribeTable("shows", func(ours, theirs, left, right string) {
		a, b := diff(ours, theirs)
		Expect([]string{spelled(a, "[", "]"), spelled(b, "[", "]")}).To(Equal([]string{left, right}))
	},
		ginkgo.Entry("whole words, and what follows as the same", "the cat sat on a mat", "the car sat on a mat", "the [cat] sat on a mat", "the [car] sat on a mat"),
		ginkgo.Entry("a last space", "Hello! ", "Hello!", "Hello![·]", "Hello!"),
		ginkgo.Entry("a tab and a line break", "a\tb", "a\nb", "a[→]b", "a[↵\n]b"),
		ginkgo.Entry("a space that does not break", "a\u00a0b", "a b", `a[\u00a0]b`, "a[·]b"),
		ginkgo.Entry("a variation selector", "❤\ufe0f", "❤", `❤[\ufe0f]`, "❤"),
		ginkgo.Entry("an accent that is a character of its own", "e\u0301", "é", `[e\u0301]`, "[é]"),
		ginkgo.Entry("a change of direction, and a broken byte", "a\u202e\xff", "a", `a[\u202e\xff]`, "a"),
		ginkgo.Entry("one Chinese character", "你好世界", "你好天界", "你好[世]界", "你好[天]界"),
	)

	ginkgo.It("keeps the place of a difference after a long agreement", func() {
		same := strings.Repeat("word ", 10_000)
		left, _ := diff(same+"one", same+"two")
		Expect(spelled(left, "[", "]")).To(And(HaveSuffix("word [one]"), HaveLen(mostShared+len("…[one]")-1)))
	})

	ginkgo.It("spells both texts, and marks something exactly if they differ", func() {
		rapid.Check(ginkgo.GinkgoT(), func(t *rapid.T) {
			text := rapid.StringOfN(rapid.RuneFrom([]rune("ab,.你🦄")), 0, 30, -1)
			ours, theirs := text.Draw(t, "ours"), text.Draw(t, "theirs")
			left, right := diff(ours, theirs)
			g := NewWithT(t)
			g.Expect([]string{spelled(left, "", ""), spelled(right, "", "")}).To(Equal([]string{ours, theirs}))
			g.Expect(strings.Contains(spelled(left, "[", "")+spelled(right, "[", ""), "[")).To(Equal(ours != theirs))
		})
	})
})

var _ = ginkgo.DescribeTable("The length of its prompt explains a wrong reply", func(tokens int, short, long success, want bool) {
	lengths := successByLength{}
	lengths.add(bucketOf(short.tokens/short.total), short)
	lengths.add(bucketOf(long.tokens/long.total), long)
	Expect(lengths.explains(tokens)).To(Equal(want))
},
	ginkgo.Entry("if long prompts fail and short ones do not", 2000, success{4, 4, 200}, success{0, 4, 8000}, true),
	ginkgo.Entry("not if both fail", 2000, success{1, 4, 200}, success{0, 4, 8000}, false),
	ginkgo.Entry("not if it is itself a short one", 50, success{3, 4, 200}, success{0, 4, 8000}, false),
	ginkgo.Entry("not if few long ones fail", 2000, success{4, 4, 200}, success{3, 4, 8000}, false),
	ginkgo.Entry("not if the lengths are close", 520, success{4, 4, 2000}, success{0, 4, 2080}, false),
	ginkgo.Entry("not if all are short", 130, success{4, 4, 120}, success{0, 4, 520}, false),
)
