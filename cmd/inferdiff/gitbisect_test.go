package main

import (
	"context"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = DescribeTable("--git-bisect, on a server that passes a plain run,", func(ctx context.Context, step, checks, flags string, code int) {
	GinkgoT().Chdir(GinkgoT().TempDir())
	server := mockserver.Start(mockserver.Script{
		Say: func(string) string { return "Four." },
		Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
			if asked.Choices > 1 {
				http.Error(w, `{"error":{"message":"n is not supported"}}`, http.StatusBadRequest)
			}
			return asked.Choices > 1
		},
	})
	writeFile("sum.yaml", strings.Replace(twoPlusTwo, "checks: [", step+"\nchecks: ["+checks, 1))
	words := strings.Fields("run " + server.URL + " --scenarios sum.yaml " + flags)
	Expect(inferdiff(ctx, words...)).To(HaveField("Code", exitPass))
	Expect(inferdiff(ctx, append(words, "--git-bisect")...)).To(HaveField("Code", code))
},
	Entry("says good if all was tested", "", "", "", exitPass),
	Entry("skips if only side checks pass", "", "sound-logprobs, ", "", 125),
	Entry("says good if that lack is declared", "", "sound-logprobs, ", "--declare unsupported=logprobs", exitPass),
	Entry("skips if an optional step is refused", "  - {optional: true, request: {messages: [{role: user, content: Hi}], n: 2}}", "", "", 125),
	Entry("says good if that is declared", "  - {optional: true, sentinel: true, request: {messages: [{role: user, content: Hi}], n: 2}}", "", "--declare unsupported=n", exitPass),
)
