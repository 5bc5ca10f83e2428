package chat_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("a template is refused as it loads if it runs away", func(condition string) {
	source := "{% if " + condition + " %}{% for i in range(9999) %}{{ 'x' * 9999 }}{% endfor %}{% endif %}{{ messages[-1].content }}"
	Expect(load(modelFolder("qwen2", files{"chat_template.jinja": source}))).Error().To(MatchError(HavePrefix("chat template: line 1: over the template")))
},
	Entry("on every prompt", "true"),
	Entry("on tools", "tools"),
	Entry("on a system message", "messages[0].role == 'system'"),
	Entry("on a later turn", "messages | length > 2"),
)
