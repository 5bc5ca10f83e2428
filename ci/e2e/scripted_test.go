package e2e_test

import (
	"context"
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/ci/internal/puppets"
)

var _ = DescribeTable("Qwen3.6's puppet fails for the parser's defects alone, on", func(ctx context.Context, target string, defects map[string]string, skipped ...string) {
	server := puppets.Servers[slices.IndexFunc(puppets.Servers, func(s puppets.Server) bool { return s.Target == target })]
	// A case that shows one server's defect is a healthy twin on another.
	cases := append([]string{"control", "schemas/ref", "schemas/ref-inside", "values/leading-space", "values/null", "values/text-like-null"}, skipped...)
	o := puppetOn(ctx, server, "trl/trl/chat_templates/qwen3_6.jinja", cases)
	Expect(o.Code).To(Equal(1), o.Stderr)
	for name, summary := range defects {
		Expect(o.Results).To(ContainElement(And(HaveField("Case", name), HaveField("Verdict", "fail"), HaveField("Summary", ContainSubstring(summary)))))
	}
	Expect(o.cases("skipped")).To(ConsistOf(skipped))
	Expect(slices.Concat(o.cases("pass"), skipped, slices.Collect(maps.Keys(defects)))).To(ConsistOf(cases))
},
	EntryDescription("%[1]s"),
	// Its grammar keeps the keys in order.
	Entry(nil, "llama.cpp", map[string]string{"values/leading-space": `"    return x" comes back as "   return x"`}, "schemas/key-order"),
	Entry(nil, Label("nightly"), "vllm", map[string]string{"schemas/ref": "an object becomes a string"}),
	Entry(nil, Label("nightly"), "sglang", map[string]string{"schemas/ref": "an object becomes a string", "values/text-like-null": "a string becomes null"}),
)
