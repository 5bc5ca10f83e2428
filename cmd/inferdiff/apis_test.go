package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
)

var _ = Describe("the Responses and Messages APIs", func() {
	const (
		key     = "sk-0123456789abcdef"
		calling = "name: calling\nsteps: [{task: tool-call, request: {temperature: 0, max_tokens: 80}}]\nchecks: [finish-reason]\n"
	)
	var manualOfAPIs string
	BeforeEach(func() {
		manualOfAPIs = read("../../docs/apis.md")
		GinkgoT().Chdir(GinkgoT().TempDir())
		writeFile("calling.yaml", calling)
	})

	// onlyMessages stands before a server, and wants what Anthropic's does.
	onlyMessages := func(server string) string {
		address, err := url.Parse(server)
		Expect(err).NotTo(HaveOccurred())
		forward := httputil.NewSingleHostReverseProxy(address)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path != "/v1/messages":
				http.NotFound(w, r)
			case r.Header.Get("X-Api-Key") != key || r.Header.Get("Anthropic-Version") == "":
				w.WriteHeader(http.StatusUnauthorized)
			default:
				forward.ServeHTTP(w, r)
			}
		}))
		DeferCleanup(proxy.Close)
		return proxy.URL
	}

	It("needs no chat route, and gives commands that send the same bytes again", func(ctx context.Context) {
		GinkgoT().Setenv("INFERDIFF_API_KEY", key)
		server := onlyMessages(canaryWith(ctx, engine.Options{Fault: "end-turn-after-call"}))
		ran := inferdiff(ctx, "run", server, "--api", "messages", "--scenarios", "calling.yaml", "--out", "run")
		Expect(ran).To(exits(exitFail, "through /v1/messages", "--api messages"))
		Expect(read("run/requests/1.json")).To(Equal(exchangesOfRun()[0].Get("response.sent").Str))
		Expect(read("run/history.jsonl")).NotTo(ContainSubstring(key))
		Expect(inferdiff(ctx, "judge", "run")).To(exits(exitFail, "stop_reason is end_turn"))

		Expect(inferdiff(ctx, "reduce", "run", server, "--out", "small.yaml")).To(exits(exitPass))
		Expect(read("small.yaml")).To(ContainSubstring("api: messages"))
		if _, err := exec.LookPath("curl"); err != nil {
			Skip("there is no curl")
		}
		for _, line := range []string{regexp.MustCompile(`curl .*`).FindString(ran.Stdout), "sh small.sh " + server + "/v1/chat/completions " + key} {
			Expect(exec.CommandContext(ctx, "sh", "-c", line).Output()).To(ContainSubstring(`"stop_reason":"end_turn"`), line)
		}
	})

	It("gives a raw request to that route the key as it wants it", func(ctx context.Context) {
		GinkgoT().Setenv("INFERDIFF_API_KEY", key)
		Expect(inferdiff(ctx, "run", onlyMessages(canaryWith(ctx, engine.Options{})), "--api", "messages", "--suite", "all", "--filter", "messages-forms")).To(exits(exitPass))
	})

	It("reduces a failure that takes a stored response to a scenario that stores one", func(ctx context.Context) {
		broken := canaryWith(ctx, engine.Options{Fault: "previous-response-lost"})
		Expect(inferdiff(ctx, "run", broken, "--suite", "all", "--filter", "responses-previous-id/call", "--out", "run")).To(exits(exitFail))
		Expect(inferdiff(ctx, "reduce", "run", "--out", "small.yaml")).To(exits(exitPass, `to +3 requests`))
		Expect(read("small.yaml")).To(And(ContainSubstring("from_reply: previous-id"), Not(ContainSubstring("resp_"))))
		Expect(inferdiff(ctx, "run", broken, "--scenarios", "small.yaml")).To(exits(exitFail, "with previous_response_id"))
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{}), "--scenarios", "small.yaml")).To(exits(exitPass))
	})

	It("reduces a failure that takes the server's own blocks", func(ctx context.Context) {
		address, err := url.Parse(canaryWith(ctx, engine.Options{}))
		Expect(err).NotTo(HaveOccurred())
		signed := regexp.MustCompile(`"signature":"[^"]`)
		choking := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(bytes.NewReader(body)); signed.Match(body) {
				http.Error(w, "no signature expected", http.StatusInternalServerError)
				return
			}
			httputil.NewSingleHostReverseProxy(address).ServeHTTP(w, r)
		}))
		DeferCleanup(choking.Close)
		Expect(inferdiff(ctx, "run", choking.URL, "--suite", "all", "--filter", "messages-round-trip/reasoning-call", "--out", "run")).To(exits(exitFail))
		Expect(inferdiff(ctx, "reduce", "run", "--out", "small.yaml")).To(exits(exitPass, `to +2 requests`))
		Expect(inferdiff(ctx, "run", choking.URL, "--scenarios", "small.yaml")).To(exits(exitFail, "no signature expected"))
		Expect(inferdiff(ctx, "run", address.String(), "--scenarios", "small.yaml")).To(exits(exitPass))
	})

	It("skips an API that the server lacks, unless it is required", func(ctx context.Context) {
		words := []string{"run", withholding(canaryWith(ctx, engine.Options{})), "--suite", "all", "--filter", "responses/answer"}
		Expect(inferdiff(ctx, words...)).To(exits(exitInconclusive, "has no /v1/responses"))
		Expect(inferdiff(ctx, append(words, "--require", "responses")...)).To(exits(exitFail, "responses is required"))
		Expect(inferdiff(ctx, append(words, "--api", "messages")...)).To(exits(exitCouldNotRun, "does not serve messages"))
		Expect(inferdiff(ctx, append(words, "--api", "claude")...).Stderr).To(ContainSubstring("expected chat, responses or messages"))
	})

	It("skips what the target's API cannot say", func(ctx context.Context) {
		writeFile("inferdiff.yaml", "targets: {mine: {url: "+canaryWith(ctx, engine.Options{})+", api: responses}}")
		writeFile("calling.yaml", strings.Replace(calling, "temperature", "stop: x, temperature", 1))
		Expect(inferdiff(ctx, "run", "mine", "--scenarios", "calling.yaml")).To(exits(exitInconclusive, "no way to say stop"))
	})

	It("passes the manual's example, and sends a reply back as it came", func(ctx context.Context) {
		_, example, _ := strings.Cut(manualOfAPIs, "```yaml\n")
		example, _, _ = strings.Cut(example, "```")
		writeFile("capital.yaml", example)
		Expect(inferdiff(ctx, "run", "engine", "--threads", "1", "--scenarios", "capital.yaml")).To(exits(exitPass))

		Expect(inferdiff(ctx, "run", "engine", "--threads", "1", "--suite", "all", "--filter", "messages-round-trip/reasoning", "--out", "run")).To(exits(exitPass))
		sent := exchangesOfRun()
		signature := regexp.MustCompile(`"signature":"[^"]+"`).FindString(sent[0].Get("response.body").Str)
		Expect(signature).NotTo(BeEmpty())
		Expect(sent[2].Get("response.sent").Str).To(ContainSubstring(signature))
	})
})
