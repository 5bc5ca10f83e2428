package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

// echoing is a server that sends back the headers of a request to /echo, and notes every request.
type echoing struct {
	URL   string
	mutex sync.Mutex
	seen  []string
}

func startEchoing(redirectTo string) *echoing {
	e, chat := new(echoing), mockserver.Start(mockserver.Script{Say: func(string) string { return "4" }})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		line := fmt.Sprintln(r.Method, r.URL, r.Header.Get("X-Tenant"), r.Header.Get("X-Route"), r.Header.Get("X-Step"), r.Header.Get("X-Api-Key"))
		switch r.URL.Path {
		case "/echo":
			body, _ := io.ReadAll(r.Body)
			line += r.Header.Get("Content-Type") + " " + string(body)
			_ = json.NewEncoder(w).Encode(r.Header)
		case "/away":
			http.Redirect(w, r, redirectTo+"/echo", http.StatusTemporaryRedirect)
		default:
			chat.Config.Handler.ServeHTTP(w, r)
		}
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.seen = append(e.seen, line)
	}))
	DeferCleanup(server.Close)
	e.URL = server.URL
	return e
}

func (e *echoing) take() []string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	defer func() { e.seen = nil }()
	return slices.Clone(e.seen)
}

var _ = Describe("headers and raw requests", func() {
	const tenant, step, written = "made-up-tenant-secret", "madeup42", "made-up-written-key"
	const echoed = "PUT /echo?a=1 " + tenant + " blue " + step + " " + written + "\ntext/plain; charset=utf-8 it's"
	var target, reference *echoing
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		for variable, value := range map[string]string{"TENANT": tenant, "INFERDIFF_HEADER_STEP": step, "INFERDIFF_API_KEY": "", "HOME": GinkgoT().TempDir(), "XDG_CACHE_HOME": ""} {
			GinkgoT().Setenv(variable, value)
		}
		reference = startEchoing("")
		target = startEchoing(reference.URL)
		writeFile("s.yaml", `name: gateway
steps:
  - request: {messages: [{role: user, content: "What is 2+2?"}], temperature: 0}
    headers: {X-Step: "${INFERDIFF_HEADER_STEP}"}
    answer: 5
  - {http: {path: /away}, expect: {status: 307}}
  - http: {method: PUT, path: "/echo?a=1", text: it's}
    headers: {X-Step: "${INFERDIFF_HEADER_STEP}", X-Api-Key: `+written+`}
    expect: {contains: nothing of the kind}
`)
	})
	run := func(ctx context.Context, more ...string) transcript {
		return inferdiff(ctx, append([]string{"run", target.URL, "--scenarios", "s.yaml", "--header", "X-Tenant: ${TENANT}", "--header", "X-Route: blue"}, more...)...)
	}

	It("go to the target alone, and no secret is stored or printed", func(ctx context.Context) {
		ran := run(ctx, "--reference", reference.URL, "--out", "run", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")
		Expect(ran).To(exits(exitFail, `request +PUT /echo\?a=1 it's`, `X-Step[^\n]*\[redacted\]`))
		Expect(target.take()).To(And(HaveEach(ContainSubstring(tenant+" blue")), ContainElement(echoed), ContainElement(HavePrefix("POST /v1/chat/completions "+tenant+" blue "+step))))
		Expect(reference.take()).To(And(Not(BeEmpty()), HaveEach(MatchRegexp(`^\w+ \S+ +\n$`))))

		Expect(inferdiff(ctx, "reduce", "run", target.URL, "--oracle", "expect")).To(exits(exitBadInput, "give it again with --header"))
		GinkgoT().Setenv("INFERDIFF_HEADER_X_API_KEY", written)
		flags := []string{"--oracle", "expect", "--header", "X-Tenant: ${TENANT}", "--header", "X-Route: blue"}
		Expect(inferdiff(ctx, append([]string{"reduce", "run"}, flags...)...)).To(exits(exitBadInput, "no server that only a stored run names"))
		reduced := inferdiff(ctx, append([]string{"reduce", "run", target.URL}, flags...)...)
		Expect(reduced).To(exits(exitPass, `to +1 request`))

		all := ran.Stdout + ran.Stderr + reduced.Stdout + reduced.Stderr
		Expect(os.Remove("s.yaml")).To(Succeed())
		Expect(fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				all += read(path)
			}
			return err
		})).To(Succeed())
		Expect(regexp.MustCompile(tenant + "|" + step + "|" + written).FindString(all)).To(BeEmpty())

		By("printing commands that send the same again")
		GinkgoT().Setenv("INFERDIFF_HEADER_X_ROUTE", "blue")
		for _, command := range []string{regexp.MustCompile(`curl [^\n]*/echo[^\n]*`).FindString(ran.Stdout), "./reduced.sh"} {
			target.take()
			Expect(exec.CommandContext(ctx, "sh", "-c", command).Run()).To(Succeed())
			Expect(target.take()).To(HaveExactElements(echoed))
		}
		Expect(exec.CommandContext(ctx, "./reduced.sh", reference.URL+"/v1/chat/completions").Run()).To(Succeed())
		Expect(strings.Join(reference.take(), "")).NotTo(ContainSubstring(tenant))
		Expect(inferdiff(ctx, "judge", "run").Stdout).To(And(Not(ContainSubstring("${TENANT}")), ContainSubstring("X-Tenant: YOUR-VALUE")))
	})

	It("come from inferdiff.yaml, and stay out of a baseline", func(ctx context.Context) {
		writeFile("inferdiff.yaml", `targets: {gate: {url: "`+target.URL+`", headers: {X-Tenant: "${TENANT}"}}}`)
		writeFile("s.yaml", twoPlusTwo)
		Expect(inferdiff(ctx, "run", "gate", "--scenarios", "s.yaml", "--save-baseline", "b.jsonl")).To(exits(exitPass))
		Expect(target.take()).To(HaveEach(ContainSubstring(tenant)))
		Expect(read("b.jsonl")).NotTo(ContainSubstring(tenant))
	})

	It("are hidden in an echo if they look random, and not if they are plain words", func(ctx context.Context) {
		const random, id = "t-0a1b2c3d4e5f6a7b", "0a1b2c3d-1111-2222-3333-444455556666"
		writeFile("s.yaml", `{name: echo, steps: [{http: {path: /echo}, headers: {Authorization: Bearer invalid}, expect: {contains: [Bearer invalid, llama-3.1-8b-instruct]}}]}`)
		Expect(run(ctx, "--header", "X-Org: org="+random, "--header", "X-Id: "+id, "--header", "X-Model: llama-3.1-8b-instruct", "--out", "run")).To(exits(exitPass))
		Expect(read("run/history.jsonl")).To(And(ContainSubstring("org=[redacted]"), Not(ContainSubstring(random)), Not(ContainSubstring(id))))
	})

	It("go with the request that a baseline sends again", func(ctx context.Context) {
		writeFile("s.yaml", `{name: routed, needs: reference, checks: [no-leak], steps: [{request: {messages: [{role: user, content: Once}], temperature: 0, logprobs: true}, headers: {X-Step: green}}]}`)
		run(ctx, "--save-baseline", "b.jsonl")
		Expect(strings.Count(strings.Join(target.take(), ""), "green")).To(Equal(3), "the request, its repeat and its shifted twin")
	})

	DescribeTable("are refused before anything is sent", func(ctx context.Context, unset, header, message string) {
		GinkgoT().Setenv(unset, "")
		ran := run(ctx, "--header", header)
		Expect(ran).To(exits(exitBadInput, regexp.QuoteMeta(message)))
		Expect(ran.Stderr).NotTo(ContainSubstring(written))
		Expect(target.take()).To(BeEmpty())
	},
		Entry(nil, "TENANT", "A: b", "the header X-Tenant takes its value from TENANT, which is not set"),
		Entry(nil, "INFERDIFF_HEADER_STEP", "A: b", "gateway: the header X-Step takes its value from INFERDIFF_HEADER_STEP"),
		Entry(nil, "OTHER", "Bearer "+written, "a colon comes between it and the value"),
		Entry(nil, "OTHER", "A: $TENANT", "write a variable of the environment as ${NAME}"),
	)
})
