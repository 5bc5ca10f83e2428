package client_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

// These specs only parse: New contacts nothing.
var _ = Describe("New", func() {
	DescribeTable("normalises the URL", func(given, short, api string) {
		for _, written := range []string{given, short} {
			made := newClient(client.Options{URL: written})
			Expect(made.URL()).To(Equal(short))
			Expect(made.ChatURL()).To(Equal(api + "/chat/completions"))
		}
	},
		Entry(nil, "localhost:8080", "http://localhost:8080", "http://localhost:8080/v1"),
		Entry(nil, ":8080", "http://127.0.0.1:8080", "http://127.0.0.1:8080/v1"),
		Entry(nil, "[::1]:8080/", "http://[::1]:8080", "http://[::1]:8080/v1"),
		Entry(nil, "llm.test:443", "https://llm.test:443", "https://llm.test:443/v1"),
		Entry(nil, " HTTP://LLM.test/v1/ \n", "http://llm.test", "http://llm.test/v1"),
		Entry(nil, "llm.test/v1/chat/completions/", "http://llm.test", "http://llm.test/v1"),
		Entry(nil, "llm.test/team a", "http://llm.test/team%20a", "http://llm.test/team%20a/v1"),
		Entry(nil, "llm.test/api/v3", "http://llm.test/api/v3", "http://llm.test/api/v3"),
		Entry(nil, "llm.test/openai/chat/completions", "http://llm.test/openai/chat/completions", "http://llm.test/openai"),
		Entry(nil, "me:hunter2@llm.test/v1?key=hunter2#top", "http://llm.test", "http://llm.test/v1"),
	)

	DescribeTable("refuses a bad URL without repeating its credentials", func(given, problem string) {
		_, err := client.New(client.Options{URL: given})
		Expect(err).To(MatchError(And(ContainSubstring(problem), Not(ContainSubstring("hunter2")))))
	},
		Entry(nil, " ", "is empty"),
		Entry(nil, "8080", "lacks a host"),
		Entry(nil, "http://", "lacks a host"),
		Entry(nil, "http:/llm.test", "lacks a host"),
		Entry(nil, "ftp://me:hunter2@llm.test", "http or https"),
		Entry(nil, "llm.test:80800?key=hunter2", "from 1 to 65535"),
		Entry(nil, "http://me:hunter2/x@llm.test", "cannot be parsed"),
		Entry(nil, "http://me:12/hunter2@llm.test", "percent-encode"),
		Entry(nil, "llm.test?key=a@hunter2", "percent-encode"),
	)

	It("refuses a key that cannot be a header, and a negative limit", func() {
		_, err := client.New(client.Options{URL: "llm.test", APIKey: "hunter2\nhunter2"})
		Expect(err).To(MatchError("the API key holds a line break or another control character"))
		_, err = client.New(client.Options{URL: "llm.test", APIKey: "\uFEFFhunter2"})
		Expect(err).To(MatchError(HavePrefix("the API key starts with a byte order mark")))
		_, err = client.New(client.Options{URL: "llm.test", Silence: -1})
		Expect(err).To(MatchError(ContainSubstring("negative")))
	})
})
