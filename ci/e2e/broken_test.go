package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

// capped runs inferdiff with at most 1 GiB of data and a minute of processor time.
func capped(ctx context.Context, dir string, args ...string) outcome {
	GinkgoHelper()
	return executeIn(ctx, dir, "sh", append([]string{"-c", `ulimit -d 1048576 && ulimit -t 60 && exec "$0" "$@"`, program}, args...)...)
}

const threeWords = `name: say
matrix: {word: [before, breaking, after]}
steps: [{request: {messages: [{role: user, content: $word}], stream: true}}]
checks: [no-leak]`

// breaking starts a server that is sound unless it is asked "breaking".
func breaking(handle http.HandlerFunc) *mockserver.Server {
	return mockserver.Start(mockserver.Script{
		Streams: true, Say: func(string) string { return "Fine." },
		Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
			breaks := asked.Messages[0].Text == "breaking"
			if breaks {
				handle(w, r)
			}
			return breaks
		},
	})
}

func repeating(piece string, pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, err := io.WriteString(w, "data: "); err == nil; time.Sleep(pause) {
			if _, err = io.WriteString(w, piece); err == nil {
				err = http.NewResponseController(w).Flush()
			}
		}
	}
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

var _ = Describe("A broken server", func() {
	var dir string
	say := func(ctx context.Context, target string, flags ...string) outcome {
		return capped(ctx, dir, append([]string{"run", target, "--scenarios", "say.yaml", "--out", "run"}, flags...)...)
	}
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		write(dir, "say.yaml", threeWords)
	})
	const chunk = `{"choices":[{"index":0,"delta":{"content":"a"}}]}` + "\n\ndata: "

	DescribeTable("costs one case, which names the cause, if it", func(ctx context.Context, handle http.HandlerFunc, code int, cause string) {
		o := say(ctx, breaking(handle).URL, "--timeout", map[bool]string{true: "1s", false: "1m"}[strings.Contains(cause, "timeout")], "--html", "report.html")
		Expect(o).To(And(HaveField("Code", code), HaveField("Stdout", And(ContainSubstring(cause), ContainSubstring("2 passed"), Not(ContainSubstring("\x1b"))))))
		Expect(len(read(dir, "run/history.jsonl"))).To(BeNumerically("<", 4<<20))
		Expect(capped(ctx, dir, "judge", "run").Stdout).To(Equal(o.Stdout))
	},
		Entry("hangs", hanging, 4, "request timeout of 1s"),
		Entry("drips bytes", repeating(" ", 50*time.Millisecond), 4, "request timeout of 1s"),
		Entry("streams slowly for ever", repeating(chunk, time.Millisecond), 4, "request timeout of 1s"),
		Entry("streams quickly for ever", repeating(strings.Repeat(strings.Replace(chunk, `"a"`, `"`+strings.Repeat("a", 500)+`"`, 1), 1000), 0), 1, "limit of 64 MiB"),
		Entry("sends a line of a gigabyte and more", repeating(strings.Repeat("x", 1<<20), 0), 1, "limit of 64 MiB"),
		Entry("sends invalid UTF-8", answering(200, "data: "+`{"choices":[{"index":0,"finish_reason":"stop","delta":{"content":"caf`+"\xe9"+`"}}]}`+"\n\n"), 1, "UTF-8"),
		Entry("sends a bare NaN", answering(200, "data: "+`{"choices":[{"index":0,"finish_reason":"stop","delta":{"content":"a"},"logprobs":{"content":[{"token":"a","logprob":NaN}]}}]}`+"\n\n"), 1, "go-openai"),
		Entry("shows a proxy's error page", answering(502, "<html><title>Bad Gateway</title>\x1b[2J</html>"), 4, "HTTP 502"),
		Entry("answers 401", answering(401, `{"error":{"message":"the key has expired"}}`), 4, "HTTP 401"),
		Entry("drops the connection", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 1, "ended with no HTTP reply"),
	)

	It("is not waited for again once it hangs for good, and the run can be finished later", func(ctx context.Context) {
		var hangs, mended atomic.Bool
		server := mockserver.Start(mockserver.Script{Streams: true, Say: func(string) string { return "Fine." }, Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
			if hangs.Store(!mended.Load() && (hangs.Load() || asked.Messages[0].Text == "breaking")); hangs.Load() {
				hanging(w, r)
			}
			return hangs.Load()
		}})
		Expect(say(ctx, server.URL, "--timeout", "1s")).To(And(HaveField("Code", 4), HaveField("Stdout", ContainSubstring("1 passed, 0 failed, 2 could not run"))))
		Expect(server.Bodies()).NotTo(ContainElement(ContainSubstring("after")))
		mended.Store(true)
		Expect(say(ctx, server.URL, "--resume").Stdout).To(ContainSubstring("pass: 3 passed"))
	})

	It("gets its key to no file, report or command, and to no server that it redirects to", func(ctx context.Context) {
		const key = "sk-test-0123456789abcdef"
		var reached atomic.Bool
		second := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		DeferCleanup(second.Close)
		server := mockserver.Start(mockserver.Script{Streams: true, Say: func(string) string { return "Fine." }, Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
			switch sent := r.Header.Get("Authorization"); asked.Messages[0].Text {
			case "breaking":
				http.Redirect(w, r, second.URL+"/"+strings.Fields(sent)[1], http.StatusTemporaryRedirect)
			case "after":
				http.Error(w, "cannot handle "+sent, http.StatusInternalServerError)
			default:
				return false
			}
			return true
		}})
		GinkgoT().Setenv("MY_KEY", key)
		write(dir, "inferdiff.yaml", fmt.Sprintf("targets: {mine: {url: %q, api_key_env: MY_KEY}}", server.URL))
		o := say(ctx, "mine", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md")
		Expect(o.Stdout).To(And(ContainSubstring("redirects"), ContainSubstring("cannot handle Bearer [redacted]"), ContainSubstring("$MY_KEY")))
		reduced := capped(ctx, dir, "reduce", "run")
		reduced.expectPass()
		Expect(o.Stdout + o.Stderr + reduced.Stdout + reduced.Stderr).NotTo(ContainSubstring(key))
		Expect(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(key)) {
				return fmt.Errorf("%s holds the key", path)
			}
			return err
		})).To(Succeed())
		Expect(reached.Load()).To(BeFalse())
	})

	It("that ignores SIGTERM and leaves a child behind is stopped with it", func(ctx context.Context) {
		write(dir, "inferdiff.yaml", fmt.Sprintf(`targets: {stubborn: {launch: "trap '' TERM; echo $$ >parent; sleep 600 & echo $! >child; %s serve --weights canary --port {port}; wait"}}`, program))
		say(ctx, "stubborn", "--filter", "say/word=before").expectPass()
		Expect([]string{dir + "/parent", dir + "/child"}).To(HaveEach(Not(Satisfy(running))))
	})

	It("that crashes fails one case, with the end of its log, and is restarted for the rest", func(ctx context.Context) {
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		write(dir, "inferdiff.yaml", fmt.Sprintf("targets: {fragile: {launch: [%q], env: {%s: '{port}'}}}", self, fragilePort))
		Expect(say(ctx, "fragile")).To(And(HaveField("Code", 1), HaveField("Stdout", MatchRegexp(`(?s)exit status 139.*its log ends +illegal memory access.*2 passed, 1 failed`))))
	})
})

// fragilePort is the variable that turns this program into serveFragile.
const fragilePort = "INFERDIFF_TEST_FRAGILE_PORT"

// serveFragile is a server whose process dies when it is asked "breaking".
func serveFragile(port string) error {
	return http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The client would report it.
		if bytes.Contains(body, []byte("breaking")) {
			fmt.Fprintln(os.Stderr, "illegal memory access")
			os.Exit(139)
		}
		if history.ReadRequest(body).Stream {
			fmt.Fprint(w, `data: {"choices":[{"index":0,"finish_reason":"stop","delta":{"role":"assistant","content":"Fine."}}]}`+"\n\n")
		} else {
			fmt.Fprint(w, `{"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"Fine."}}]}`)
		}
	}))
}

// running reports whether the process whose id is in a file still runs. A zombie does not.
func running(path string) bool {
	id, err := strconv.Atoi(strings.TrimSpace(read(path)))
	Expect(err).NotTo(HaveOccurred())
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	return err == nil && !bytes.Contains(status, []byte("zombie"))
}
