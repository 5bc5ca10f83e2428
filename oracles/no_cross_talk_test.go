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

	retried := func(text string, tokens int) func() story {
		left := streamOf(`{"choices":[{"delta":{"content":"red fox"}}]}`)
		left.hangUp, left.abandoned = true, true
		other := turn{prompt: "Say RCZ4S.", secrets: []string{"RCZ4S"}, content: "RCZ4S"}
		return told(other, turn{content: "red fox old owl", usage: counts(9, 5)}, left, turn{content: text, usage: counts(9, tokens)})
	}
	twins("fails what a client saw of its abandoned stream", check, retried("red fox old owl", 5), retried("red fox old owlred fox", 7), "left behind")
	twins("and any other piece of it that no token accounts for", check, retried("red fox old owl old owl", 7), retried("red fox old owl old owl", 5), "left behind")
})
