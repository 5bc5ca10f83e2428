package client_test

import (
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

var _ = Describe("credentials", func() {
	const key = "sk-made/up+for-this-test"

	It("sends the key as a bearer token", func(ctx SpecContext) {
		seen := make(chan string, 1)
		connect(client.Options{APIKey: key + "\n"}, func(_ http.ResponseWriter, r *http.Request) {
			seen <- r.Header.Get("Authorization")
		}).Chat(ctx, []byte(plainRequest))
		Expect(seen).To(Receive(Equal("Bearer " + key)))
	})

	It("sends the URL's own credentials in place of the key, and records none", func(ctx SpecContext) {
		seen := make(chan string, 1)
		server := serve(func(w http.ResponseWriter, r *http.Request) {
			user, password, _ := r.BasicAuth()
			seen <- user + " " + password
			answer(401, fmt.Sprint(password, " ", r.Header.Get("Authorization"), " ", r.URL.RawQuery))(w, r)
		})
		url := "me:hunter2@" + server.Listener.Addr().String() + "?api-version=2024&api_key=swordfish"
		response := newClient(client.Options{URL: url, APIKey: key}).Chat(ctx, []byte(plainRequest))
		Expect(seen).To(Receive(Equal("me hunter2")))
		Expect(string(response.Body)).To(Equal("[redacted] Basic [redacted] api-version=2024&api_key=[redacted]"))
	})

	DescribeTable("scrubs an echoed key", func(ctx SpecContext, key string, status int, body, want string) {
		response := connect(client.Options{APIKey: key}, answer(status, body)).Chat(ctx, []byte(plainRequest))
		Expect(string(response.Body)).To(Equal(want))
	},
		Entry("from any reply", key, 200, `{"a":"x`+key+`"}`, `{"a":"x[redacted]"}`),
		Entry("however it is escaped", key, 401, `sk-made\/up+for-this-test sk-made%2Fup%2Bfor-this-test`, "[redacted] [redacted]"),
		Entry("a short one from an error, as a whole word", "test", 401, "latest key: test", "latest key: [redacted]"),
		Entry("a short one from an error in a stream", "test", 200, `data: {"error":"key test"}`, `data: {"error":"key [redacted]"}`),
		Entry("a short one from an echoed header", "test", 200, `{"a":"Bearer test"}`, `{"a":"[redacted]"}`),
		Entry("but not a short one from a model's words", "stop", 200, plainReply, plainReply),
		Entry("nor a digit from an error's JSON", "1", 400, `{"error":{"code":1}}`, `{"error":{"code":1}}`),
	)

	It("scrubs a key that the size limit cuts in two", func(ctx SpecContext) {
		response := connect(client.Options{APIKey: key, MaxReplyBytes: 20}, answer(401, "bad "+key)).Chat(ctx, []byte(plainRequest))
		Expect(string(response.Body)).To(Equal("bad [redacted]"))
	})

	It("scrubs a key from a redirect's target", func(ctx SpecContext) {
		response := connect(client.Options{APIKey: key}, http.RedirectHandler("/login/"+key, http.StatusTemporaryRedirect).ServeHTTP).Chat(ctx, []byte(plainRequest))
		Expect(response.Failure).To(failure(client.Redirected, `"/login/[redacted]"`))
	})
})
