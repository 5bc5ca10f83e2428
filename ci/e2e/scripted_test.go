package e2e_test

import (
	"context"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var _ = DescribeTable("A run on llama.cpp with Qwen3.6's puppet fails for the parser's defects alone", func(ctx context.Context, cases []string, failing ...string) {
	folder := GinkgoT().TempDir()
	template := filepath.Join(testassets.Need("trl"), "trl", "chat_templates", "qwen3_6.jinja")
	Expect(execute(ctx, program, "puppet", "canary", folder, "--template", template).Code).To(Equal(0))
	o := run(ctx, llama(ctx, filepath.Join(folder, "puppet.gguf"), "--jinja"), append(only(cases), "--weights", folder, "--max-prompt-tokens", "0")...)
	o.expectFailure("as-scripted", "comes back as")
	Expect(o.cases("fail")).To(ConsistOf(failing))
	Expect(o.cases("skipped")).To(ContainElement("schemas/key-order"), "its grammar keeps the keys in order")
	Expect(append(o.cases("inconclusive"), o.cases("error")...)).To(BeEmpty())
},
	Entry("in a few cases", []string{"control", "values/leading-space", "values/null", "schemas/ref", "schemas/key-order"}, "values/leading-space"),
	Entry("in all", Label("nightly"), nil, "values/leading-space", "values/outer-newline", "values/blank", "turns/ends-like-a-tag"),
)
