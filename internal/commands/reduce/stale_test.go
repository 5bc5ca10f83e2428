package reduce_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/runner"
)

var _ = DescribeTable("A server that answers every request as it did the probe fails, and so does the reduced scenario, in", func(ctx context.Context, name string) {
	healthy := running(ctx, "")
	stale := runner.Target{ReferenceURL: healthy, URL: mockserver.Rewriting(healthy, func(request []byte) ([]byte, error) {
		return sjson.SetBytes(request, "messages", []map[string]string{{"role": "user", "content": "Hi"}})
	})}
	r, err := reduced(ctx, stale, casesOf("core", nil, name))
	Expect(err).NotTo(HaveOccurred())
	cases := casesOf("", []string{saved(r)[0]})
	_, failure := run(ctx, stale, cases)
	Expect(failure.Result).To(And(HaveField("Oracle", "deterministic"), HaveField("Summary", ContainSubstring("not the model's"))))
	_, failure = run(ctx, runner.Target{URL: healthy, ReferenceURL: healthy}, cases)
	Expect(failure.Case).To(BeNil())
}, Entry(nil, "greedy-determinism/repeat"), Entry(nil, "greedy-determinism/interleave"))
