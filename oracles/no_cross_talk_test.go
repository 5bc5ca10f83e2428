package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("no-cross-talk", func() {
	const check = "no-cross-talk"
	owner := turn{prompt: "Say RCZ4S.", secrets: []string{"RCZ4S"}, content: "RCZ4S"}
	twins("lets a reply hold the values of its own prompt, shared or not, but no others", check,
		told(owner, turn{prompt: "Say RCZ4S and X4S6C.", secrets: []string{"X4S6C"}, content: "RCZ4S X4S6C"}),
		told(owner, turn{prompt: "Say X4S6C.", secrets: []string{"X4S6C"}, reasoning: "It is RCZ4S.", content: "X4S6C"}), "from another request")

	It("knows the values of other cases", func() {
		c := alone(turn{content: "QK04C"}).record("no-leak")
		c.Secrets["QK04C"] = "earlier"
		results, _ := oracles.Judge(c, nil)
		Expect(results).To(ContainElement(haveVerdict(oracles.Fail, "from another request")))
	})

	concludes("is no pass on no text to search", "no-cross-talk", oracles.Inconclusive, "", streaming(turn{secrets: []string{"RCZ4S", "X4S6C"}}))

	secret := turn{content: "Yes.", secrets: []string{"red fox", "old owl"}}

	concludes("is no pass on no random value but the request's own", "no-cross-talk", oracles.Inconclusive, "", told(secret, secret))
})
