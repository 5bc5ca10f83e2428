package pyjinja_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

func TestPyjinja(t *testing.T) {
	RegisterFailHandler(Fail)
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
	RunSpecs(t, "Pyjinja")
}

func render(ctx context.Context, source, variables string) (string, error) {
	scope, err := pyjinja.FromJSON([]byte(variables))
	Expect(err).NotTo(HaveOccurred())
	template, err := pyjinja.Compile(source)
	if err != nil {
		return "", err
	}
	return template.Render(ctx, scope.(*pyjinja.Dict).Data, time.Date(2024, time.July, 6, 15, 4, 9, 0, time.UTC))
}

// snippet is a template and what Python made of it, from tools/expected/templates.py.
type snippet struct {
	Template string
	Output   *string // nil if Python raised
}

var _ = Describe("Compared with jinja2 as transformers sets it up", func() {
	var expected struct {
		Variables      json.RawMessage
		Written, Drawn []snippet
	}
	BeforeEach(func() {
		file, err := os.Open("testdata/expected.json.gz")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(file.Close)
		reader, err := gzip.NewReader(file)
		Expect(err).NotTo(HaveOccurred())
		Expect(json.NewDecoder(reader).Decode(&expected)).To(Succeed())
	})

	compare := func(ctx context.Context, snippets []snippet) (wrong, refused []string) {
		Expect(snippets).NotTo(BeEmpty())
		for _, s := range snippets {
			switch output, err := render(ctx, s.Template, string(expected.Variables)); {
			case err != nil && s.Output != nil:
				refused = append(refused, fmt.Sprintf("%q: %v", s.Template, err))
			case err == nil && s.Output == nil:
				wrong = append(wrong, fmt.Sprintf("%q gave %q where Python raises", s.Template, output))
			case err == nil && output != *s.Output:
				wrong = append(wrong, fmt.Sprintf("%q gave %q, not %q", s.Template, output, *s.Output))
			}
		}
		return wrong, refused
	}

	It("renders each supported construct alike, and fails where Python raises", func(ctx SpecContext) {
		wrong, refused := compare(ctx, expected.Written)
		Expect(strings.Join(append(wrong, refused...), "\n")).To(BeEmpty())
	})

	It("renders no random template differently, and refuses few", func(ctx SpecContext) {
		wrong, refused := compare(ctx, expected.Drawn)
		Expect(strings.Join(wrong, "\n")).To(BeEmpty())
		Expect(len(refused)).To(BeNumerically("<", len(expected.Drawn)/100), "%s", strings.Join(refused, "\n"))
	})
})

var _ = Describe("A template", func() {
	expectFailure := func(ctx SpecContext, source, message string) {
		Expect(render(ctx, source, `{}`)).Error().To(MatchError(ContainSubstring(message)))
	}

	It("formats the date", func(ctx SpecContext) {
		Expect(render(ctx, `{{ strftime_now("%d %b %Y, 2 Jan: %A %B %-d %H:%M:%S %I%p 100%%") }}`, `{}`)).
			To(Equal("06 Jul 2024, 2 Jan: Saturday July 6 15:04:09 03PM 100%"))
	})

	It("spreads a mapping into named arguments", func(ctx SpecContext) {
		Expect(render(ctx, `{{ dict({"a": 1}, b=2, **{"a": 3, "c": 4}) }}`, `{}`)).To(Equal("{'a': 3, 'b': 2, 'c': 4}"))
		expectFailure(ctx, `{{ dict(a=1, **{"a": 2}) }}`, `"a" is given twice`)
	})

	It("keeps a queue of strings in a list of its own", func(ctx SpecContext) {
		Expect(render(ctx, `{% set q = [] %}{% set _ = q.append("a") %}{% set _ = q.append("b") %}{{ q.pop(0) }}{{ q }}`, `{}`)).To(Equal("a['b']"))
		expectFailure(ctx, `{{ [].pop(0) }}`, "list.pop")
	})

	It("lists its literals without its comments", func() {
		template, err := pyjinja.Compile(`a{# b #}{{ "c\n" ~ d }}`)
		Expect(err).NotTo(HaveOccurred())
		Expect(template.Literals()).To(Equal([]string{"a", "c\n"}))
	})

	DescribeTable("names the line of an error", expectFailure,
		Entry("when lexing", "\n\n{{ $ }}", `line 3: unexpected character "$"`),
		Entry("when parsing", "{{ 'a\nb' }}\n{% if %}", "line 3: expected an expression"),
		Entry("when an operator stands for a namespace", "{% set ..n = 1 %}", "line 1: expected a name"),
		Entry("when rendering", "\n{{ raise_exception('no\x1b') }}", `line 2: the template refuses this conversation: "no\x1b"`),
	)

	DescribeTable("refuses by name what Python can do and it cannot", expectFailure,
		EntryDescription("%s%.0s"),
		Entry(nil, `{% call m() %}{% endcall %}`, `statement "call"`),
		Entry(nil, `{% macro m() %}{{ varargs }}{% endmacro %}`, "varargs"),
		Entry(nil, `{% for x in [1] %}{{ loop.cycle(1, 2) }}{% endfor %}`, "loop.cycle"),
		Entry(nil, `{% set s = namespace() %}{% for x in [1] if not s.done %}{% set s.done = 1 %}{% endfor %}`, `filter reads "s"`),
		Entry(nil, `{{ 1.5 | round }}`, `filter "round"`),
		Entry(nil, `{{ '1' | int(base=16) }}`, `argument "base"`),
		Entry(nil, `{{ 'a'.zfill(3) }}`, "str.zfill"),
		Entry(nil, `{{ '%.2f' % 1 }}`, `format "%."`),
		Entry(nil, `{{ '{:>4}'.format(1) }}`, `"{:>4}"`),
		Entry(nil, `{{ {1: 2} }}`, "key of type int"),
		Entry(nil, `{{ {}.keys() }}`, "print a value of type dict_keys"),
		Entry(nil, `{{ 'a' | safe | trim }}`, `"trim" on text from the filter safe`),
		Entry(nil, `{{ 2 ** 64 }}`, "64 bits"),
		Entry(nil, `{{ joiner() }}`, "function joiner"),
		Entry(nil, `{{ strftime_now('%U') }}`, `date format "%U"`),
	)

	const state = `{% set s = namespace(x="x", list=[]) %}`
	DescribeTable("stops at a limit", expectFailure,
		Entry("size", strings.Repeat("x", 300<<10), "template size limit"),
		Entry("parentheses", "{{"+strings.Repeat("(", 100_000), "limit of 2048 tokens"),
		Entry("blocks", strings.Repeat("{% if 1 %}", 10_000), "nested beyond the limit"),
		Entry("recursion", `{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}`, "call depth limit"),
		Entry("range", `{{ range(10 ** 12) }}`, "range limit"),
		Entry("repetition", `{{ "x" * 10 ** 12 }}`, "text limit"),
		Entry("a repeated list", `{{ [1] * 10 ** 12 }}`, "list limit"),
		Entry("replacement", `{{ ("x" * 10 ** 6).replace("x", "y" * 10 ** 6) }}`, "text limit"),
		Entry("indentation", `{{ [[[1]]] | tojson(indent=3 * 10 ** 7) }}`, "text limit"),
		Entry("doubling", state+`{% for i in range(99) %}{% set s.x = s.x + s.x %}{% endfor %}`, "text limit"),
		Entry("output", `{% set x = "x" * 10 ** 6 %}{% for i in range(99) %}{{ x }}{% endfor %}`, "text limit"),
		Entry("nesting", state+`{% for i in range(999) %}{% set s.list = [s.list] %}{% endfor %}{{ s.list }}`, "nested beyond the limit"),
	)

	DescribeTable("stops at a limit on work, or on a slow machine at the time limit",
		func(ctx SpecContext, source, limit string) {
			Expect(render(ctx, source, `{}`)).Error().To(MatchError(MatchRegexp("(%s|time) limit", limit)))
		},
		Entry("steps", state+`{% for i in range(60) %}{% set s.list = [s.list, s.list] %}{% endfor %}{{ s.list == s.list }}`, "step"),
		Entry("memory", `{% for i in range(9999) %}{% set x = "x" * 10 ** 6 %}{% endfor %}`, "allocation"),
	)

	It("stops when its context ends", func(ctx SpecContext) {
		short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		Expect(render(short, `{% set n = range(99999) %}{% for i in n %}{% for j in n %}{% endfor %}{% endfor %}`, `{}`)).
			Error().To(MatchError(context.DeadlineExceeded))
	})

	It("never panics, and names a line in every error", func(ctx SpecContext) {
		words := strings.Fields(`x loop 1 -1 1.5 'a' "" none [ ] ( ) { } , : . | = + * % ~ in is not if else and
			range dict namespace items split join map select sort tojson indent int default format`)
		tags := []string{"{{ # }}", "{{ x | # }}", "{{ x.# }}", "{% if # %}", "{% set # %}", "{% set x = # %}", "{% for x in # %}",
			"{% for # %}", "{% macro x(#) %}", "{% filter # %}", "{% else %}", "{% endif %}", "{% endfor %}", "{% endmacro %}",
			"{% endset %}", "{% endfilter %}", "{% break %}", "{# # #}", "#"}
		piece := rapid.Custom(func(t *rapid.T) string {
			code := rapid.SliceOfN(rapid.SampledFrom(words), 1, 5).Draw(t, "words")
			return strings.Replace(rapid.SampledFrom(tags).Draw(t, "tag"), "#", strings.Join(code, " "), 1)
		})
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			for range 30 {
				source := strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), "")
				if _, err := render(ctx, source, `{"x": ["b", {"c": 1}]}`); err != nil && !strings.HasPrefix(err.Error(), "line ") {
					t.Fatalf("%q: %v", source, err)
				}
			}
		})
	})
})

var _ = DescribeTable("FromJSON refuses",
	func(text, message string) {
		Expect(pyjinja.FromJSON([]byte(text))).Error().To(MatchError(ContainSubstring(message)))
	},
	Entry("nothing", ``, "unexpected end"),
	Entry("half an object", `{"a": [1`, "unexpected"),
	Entry("a key that is not a string", `{1: 2}`, "invalid character"),
	Entry("two values", `{} {}`, "after top-level value"),
	Entry("a huge integer", `18446744073709551616`, "64 bits"),
	Entry("deep nesting", strings.Repeat("[", 999)+strings.Repeat("]", 999), "nested beyond the limit"),
)
