package scenarios_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Specify("ForMiniature keeps the checks that need no skill, and marks the cases that do", func() {
	loaded, err := scenarios.Load("all", nil, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	scenarios.ForMiniature(loaded)
	checks := map[string][]string{}
	for _, scenario := range loaded {
		for _, c := range scenario.Cases {
			for _, check := range c.Checks {
				if !c.NeedsSkill {
					checks[c.Name] = append(checks[c.Name], check.Name)
				}
			}
		}
	}
	Expect(checks).To(And(
		HaveKeyWithValue("fidelity/short", []string{"fidelity", "no-leak"}),
		HaveKeyWithValue("cache/short", []string{"deterministic", "same-prefill", "cache-hit"}),
		HaveKeyWithValue("messages-forms", []string{"expect"}),
		HaveKey("frame/answer"),
		Not(HaveKey(BeElementOf("frame/call", "tool-leakage/short", "eos-overrun/easy/plain", "schema/object"))),
	))
})
