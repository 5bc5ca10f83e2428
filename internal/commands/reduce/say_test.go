package reduce_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/runner"
)

var _ = DescribeTable("reduce shrinks what a puppet says, and its schema", func(ctx context.Context, fault, name, kept, dropped string) {
	serve := func(fault string) string {
		server, err := engine.Start(ctx, engine.Options{Weights: "puppet", Fault: fault, Threads: 1})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		return server.URL()
	}
	target := runner.Target{URL: serve(fault), ReferenceURL: serve("")}
	r, err := reduced(ctx, target, casesOf("puppet", nil, name))
	Expect(err).NotTo(HaveOccurred())
	Expect(r.After.Requests).To(Equal(1))
	Expect(r.Fixed.Verdict).To(Equal(oracles.Pass))
	path := saved(r)[0]
	Expect(os.ReadFile(path)).To(And(ContainSubstring(kept), Not(MatchRegexp(dropped))))
	verdict, _ := verdictOf(ctx, target, path)
	Expect(verdict).To(Equal(oracles.Fail))
}, EntryDescription("%[1]s"),
	Entry(nil, "stripped-values", "values/leading-space", `arguments: {value: " "}`, `return|The value|~A0`),
	Entry(nil, nightly, "ref-not-followed", "schemas/ref", `$ref`, `title|tag`),
)
