package pyjinja_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
)

func FuzzTemplate(f *testing.F) {
	f.Add("a {#- b #}\n{% raw %}{{{% endraw %}{{ '\\u00e9\\'' ~ x[0][::-1] | upper if x is defined else 1.5e1 // 2 }}")
	f.Add(`{% set s = namespace(n=0) %}{% for k, v in x[1].items() if v %}{% set s.n = loop.index + v %}{% break %}{% endfor %}{{ s.n }}`)
	f.Add(`{% macro m(a, b=2) %}{{ '%s' % a }}{{ '{}'.format(b) }}{% endmacro %}{% filter indent(1) %}{{ m(x | tojson(indent=1)) }}{% endfilter %}`)
	f.Add(`{% set t %}{{ x | map('string') | select | sort | join(',') }}{% endset %}{{ t.rsplit(',', 1), {'a': range(3) | list}, t.title() | e }}`)
	f.Fuzz(func(t *testing.T, source string) {
		g := NewWithT(t)
		if !utf8.ValidString(source) {
			return
		}
		scope, err := pyjinja.FromJSON([]byte(`{"x": ["é b", {"c": 1, "d": null}]}`))
		g.Expect(err).NotTo(HaveOccurred())
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		var text string
		template, err := pyjinja.Compile(source)
		if err == nil {
			text, err = template.Render(ctx, scope.(*pyjinja.Dict).Data, time.Unix(0, 0))
		}
		if err != nil {
			g.Expect(err).To(MatchError(HavePrefix("line ")))
			return
		}
		g.Expect(utf8.ValidString(text)).To(BeTrue(), "%q", text)
		if !strings.ContainsAny(source, "{\r") {
			g.Expect(text).To(Equal(strings.TrimSuffix(source, "\n")))
		}
	})
}

func FuzzJSON(f *testing.F) {
	template, err := pyjinja.Compile(`{{ x | tojson(ensure_ascii=true) }}`)
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	f.Add([]byte(`{"a": [1, -0.0, 1e21, null, true], "é\n": {"\ud83e\udd84": ""}, "a": 2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		value, err := pyjinja.FromJSON(data)
		if err != nil {
			g.Expect(!json.Valid(data) || strings.Contains(err.Error(), "limit") || strings.Contains(err.Error(), "64 bits")).To(BeTrue(), "%v", err)
			return
		}
		g.Expect(template.Render(t.Context(), map[string]pyjinja.Value{"x": value}, time.Time{})).To(MatchJSON(data))
	})
}
