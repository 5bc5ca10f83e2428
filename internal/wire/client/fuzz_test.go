package client

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// FuzzCounters checks that no total is negative, and that a sample adds its own value whatever its labels.
func FuzzCounters(f *testing.F) {
	f.Add("# TYPE a:generation_tokens_total counter\na:generation_tokens_total{b=\"c\"} 1.2e+06 17\r\n", `a} 9`)
	f.Add("a_tokens_predicted_total 1e19\n", "\"\n")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, metrics, label string) {
		g := NewWithT(t)
		totals, _ := readCounters([]byte(metrics))
		g.Expect(min(totals.Generated, totals.Drafted, totals.Accepted)).To(BeNumerically(">=", 0))
		one, _ := readCounters([]byte(`a:spec_decode_num_draft_tokens_total{model="` + escape.Replace(label) + `"} 7.0` + "\n"))
		g.Expect(one).To(Equal(Counters{Drafted: 7}))
	})
}
