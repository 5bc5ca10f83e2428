package main

import (
	"context"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("imports run one way",
	func(ctx context.Context, packages, allowed string) {
		const module = "github.com/inferdiff/inferdiff/"
		listing, err := exec.CommandContext(ctx, "go", "list", "-deps", module+packages).Output()
		Expect(err).NotTo(HaveOccurred())
		var ours []string
		for _, path := range strings.Fields(string(listing)) {
			if rest, found := strings.CutPrefix(path, module); found {
				ours = append(ours, rest)
			}
		}
		Expect(ours).To(HaveEach(MatchRegexp(`^(%s)(/|$)`, allowed)))
	},
	Entry(nil, "scenarios/...", "internal|scenarios"),
	Entry(nil, "history", "internal|history"),
	Entry(nil, "oracles/...", "internal|scenarios|history|oracles"),
	Entry(nil, "reports/...", "internal|scenarios|history|oracles|reports"),
	Entry(nil, "runner/...", "internal|scenarios|oracles|runner|reference-engine/(checkpoint|chatformat|internal/(chat|parse|tokenizer))"),
	Entry(nil, "specs", "internal|scenarios|oracles|runner|reports|reference-engine|specs"),
	// The engine may not use internal/wire, the harness's reader of replies.
	Entry(nil, "reference-engine/...", "reference-engine|internal/text/printable|internal/output"),
)
