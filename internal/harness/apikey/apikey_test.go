package apikey

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestAPIKey(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "API keys")
}

// These specs only choose: KeyFor contacts nothing.
var _ = Describe("the choice of a key", func() {
	BeforeEach(func() {
		for _, variable := range []string{"INFERDIFF_API_KEY", "INFERDIFF_REFERENCE_API_KEY", openAIKey, openAIBase} {
			GinkgoT().Setenv(variable, "")
		}
	})
	keyOf := func(url string) (Key, error) {
		return Servers{Targets: []Server{{URL: url}}}.KeyFor(Server{URL: url})
	}

	DescribeTable("gives OPENAI_API_KEY to its owner alone", func(base, url string, sent bool) {
		GinkgoT().Setenv(openAIKey, "made-up")
		GinkgoT().Setenv(openAIBase, base)
		Expect(keyOf(url)).To(WithTransform(func(key Key) bool { return key.Value != "" }, Equal(sent)))
	},
		Entry(nil, "", "https://api.openai.com/v1", true),
		Entry(nil, "", "API.openai.com:443", true),
		Entry(nil, "", "http://api.openai.com", false),
		Entry(nil, "", "api.openai.com", false),
		Entry(nil, "", "https://api.openai.com:8443", false),
		Entry(nil, "", "https://api.openai.com.llm.test", false),
		Entry(nil, "", "https://api.openai.com@llm.test", false),
		Entry(nil, "https://llm.test/v1", "https://llm.test", true),
		Entry(nil, "https://llm.test/v1", "http://llm.test", false),
		Entry(nil, "https://llm.test/v1", "https://api.openai.com", false),
	)

	DescribeTable("lets a key go over plain HTTP only where the user chose that", func(url string, allowed bool) {
		GinkgoT().Setenv("INFERDIFF_API_KEY", "made-up")
		if key, err := keyOf(url); allowed {
			Expect(key.Value, err).To(Equal("made-up"))
		} else {
			Expect(err).To(MatchError(HavePrefix("llm.test would get its credentials unencrypted; begin its URL with https://")))
		}
	},
		Entry(nil, "http://llm.test", true),
		Entry(nil, "llm.test:8000", true),
		Entry(nil, "localhost", true),
		Entry(nil, "llm.test/v1", false),
		Entry(nil, "me:hunter2@llm.test", false),
	)
})
