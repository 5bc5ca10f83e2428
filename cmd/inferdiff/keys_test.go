package main

import (
	"context"
	"fmt"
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

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

// watched is a server that wants a key if it has one, and notes what it is sent on any route.
type watched struct {
	URL   string
	mutex sync.Mutex
	seen  []string
}

func watch(key string) *watched { return watchSaying("4<|eot_id|>", key) }

func watchSaying(reply, key string) *watched {
	w, chat := new(watched), mockserver.Start(mockserver.Script{Say: func(string) string { return reply }})
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		sent := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		w.mutex.Lock()
		defer w.mutex.Unlock()
		switch w.seen = append(w.seen, sent); {
		case key != "" && sent != key:
			out.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/reset_prefix_cache":
			w.seen = append(w.seen, "flush")
		default:
			chat.Config.Handler.ServeHTTP(out, r)
		}
	}))
	DeferCleanup(server.Close)
	w.URL = server.URL
	return w
}

// take returns the keys and the flushes since it was last called. A request with no key is "".
func (w *watched) take() []string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	defer func() { w.seen = nil }()
	return slices.Compact(slices.Sorted(slices.Values(w.seen)))
}

var _ = Describe("what belongs to one server", func() {
	const ours, theirs, openAI = "made-up-for-the-target", "made-up-for-the-reference", "made-up-for-openai"
	run := func(ctx context.Context, words ...string) transcript {
		return inferdiff(ctx, slices.Concat([]string{"run"}, words, []string{"--scenarios", "sum.yaml"})...)
	}
	ends := func(code int, text string) OmegaMatcher {
		return And(HaveField("Code", code), HaveField("Stderr", ContainSubstring(text)))
	}
	printed := func(t transcript, label string) string {
		return regexp.MustCompile(label + ` +(.*)`).FindStringSubmatch(t.Stdout)[1]
	}
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		for variable, value := range map[string]string{
			"INFERDIFF_API_KEY": ours, "INFERDIFF_REFERENCE_API_KEY": "", "OPENAI_API_KEY": openAI, "OPENAI_BASE_URL": "",
			"HOME": GinkgoT().TempDir(), "XDG_CACHE_HOME": "",
		} {
			GinkgoT().Setenv(variable, value)
		}
		writeFile("sum.yaml", strings.Replace(twoPlusTwo, "repeat: 3", "repeat: 2\n    flush: true", 1))
	})

	It("OPENAI_API_KEY goes only where OPENAI_BASE_URL says", func(ctx context.Context) {
		GinkgoT().Setenv("INFERDIFF_API_KEY", "")
		server := watch(openAI)
		Expect(run(ctx, server.URL)).To(ends(exitCouldNotRun, "set INFERDIFF_API_KEY (OPENAI_API_KEY goes only to https://api.openai.com"))
		Expect(server.take()).To(ConsistOf(""))
		GinkgoT().Setenv("OPENAI_BASE_URL", server.URL+"/v1")
		Expect(run(ctx, server.URL).Code).To(Equal(exitFail))
	})

	It("the target and the reference each get their own key, from run and from reduce", func(ctx context.Context) {
		target, reference := watch(ours), watchSaying("Four.", theirs)
		Expect(run(ctx, target.URL, "--reference", reference.URL)).To(ends(exitCouldNotRun, "set INFERDIFF_REFERENCE_API_KEY\n"))
		Expect(reference.take()).To(ConsistOf(""))
		GinkgoT().Setenv("INFERDIFF_REFERENCE_API_KEY", theirs)
		Expect(run(ctx, target.URL, "--out", "run").Code).To(Equal(exitFail))
		Expect(inferdiff(ctx, "reduce", "run", target.URL, "--reference", reference.URL).Code).To(Equal(exitPass))
		Expect(target.take()).To(ConsistOf(ours))
		Expect(reference.take()).To(ConsistOf(theirs))
	})

	It("neither of two targets gets a key that may be the other's, even from the printed command", func(ctx context.Context) {
		open, locked := watch(""), watch(ours)
		Expect(run(ctx, open.URL, locked.URL)).To(ends(exitCouldNotRun, "api_key_env: VARIABLE"))
		writeFile("inferdiff.yaml", "targets: {locked: {url: "+locked.URL+", api_key_env: INFERDIFF_API_KEY}}")
		Expect(printed(run(ctx, open.URL, watch("").URL), "run it again")).To(HavePrefix("INFERDIFF_API_KEY= "))
		Expect(run(ctx, open.URL, "locked").Code).To(Equal(exitFail))
		Expect(open.take()).To(ConsistOf(""))
	})

	It("a server with a login in its URL gets no key from the printed commands", func(ctx context.Context) {
		ran := run(ctx, strings.Replace(watch("").URL, "//", "//me:hunter2@", 1))
		Expect(ran.Stdout).To(And(ContainSubstring("send it again"), Not(ContainSubstring("Bearer")), ContainSubstring("INFERDIFF_API_KEY= ")))
	})

	It("a key that stands in for its variable's name is not shown", func(ctx context.Context) {
		writeFile("inferdiff.yaml", "targets: {a: {url: "+watch("").URL+", api_key_env: gsk_hunter2}}")
		Expect(run(ctx, "a")).To(And(ends(exitBadInput, "and not the key"), Not(ends(exitBadInput, "hunter2"))))
	})

	It("a password in a server's error or settings is not stored", func(ctx context.Context) {
		chat := mockserver.Start(mockserver.Script{
			Say: func(string) string { return "Hello." },
			Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
				fails := strings.Contains(asked.Text(), "2+2")
				if fails {
					http.Error(w, `{"error":{"message":"cannot reach redis://me:hunter2@cache"}}`, http.StatusInternalServerError)
				}
				return fails
			},
		})
		chat.Config.Handler.(*http.ServeMux).HandleFunc("/server_info", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"model_path":"https://store.invalid/m?a=1&signature=hunter2"}`)
		})
		Expect(run(ctx, chat.URL, "--out", "run").Stdout).To(ContainSubstring("redis://me:[redacted]@cache"))
		Expect(os.ReadFile("run/history.jsonl")).NotTo(ContainSubstring("hunter2"))
		Expect(os.ReadFile("run/run.json")).To(ContainSubstring("signature=[redacted]"))
	})

	Describe("in a stored run", func() {
		It("gets no key, from reduce or from the commands of judge", func(ctx context.Context) {
			GinkgoT().Setenv("INFERDIFF_REFERENCE_API_KEY", theirs)
			target, reference := watch(""), watchSaying("Four.", "")
			Expect(printed(run(ctx, target.URL, "--reference", reference.URL, "--out", "run"), "send it again")).To(ContainSubstring("$INFERDIFF_API_KEY"))
			_, _ = target.take(), reference.take()
			reduced := inferdiff(ctx, "reduce", "run")
			Expect(append(target.take(), reference.take()...)).To(HaveEach(""))
			Expect(printed(reduced, "run it again")).To(HavePrefix("INFERDIFF_API_KEY= INFERDIFF_REFERENCE_API_KEY= "))
			judged := inferdiff(ctx, "judge", "run")
			Expect(printed(judged, "send it again")).To(And(HaveSuffix(`Bearer YOUR-KEY"`), Not(ContainSubstring("$"))))
			Expect(printed(judged, "run it again")).To(HavePrefix("INFERDIFF_API_KEY= INFERDIFF_REFERENCE_API_KEY= "))
		})

		It("gets its key once it is named, and the script sends that nowhere else", func(ctx context.Context) {
			target, other := watch(ours), watch("")
			run(ctx, target.URL, "--out", "run")
			Expect(inferdiff(ctx, "reduce", "run")).To(ends(exitCouldNotRun, "give it after the run folder and set INFERDIFF_API_KEY"))
			Expect(inferdiff(ctx, "reduce", "run", target.URL).Code).To(Equal(exitPass))
			if _, err := exec.LookPath("curl"); err != nil {
				Skip("curl is not installed")
			}
			Expect(exec.CommandContext(ctx, "./reduced.sh").Output()).To(ContainSubstring("eot_id"))
			Expect(exec.CommandContext(ctx, "./reduced.sh", other.URL).Run()).To(Succeed())
			Expect(exec.CommandContext(ctx, "./reduced.sh", other.URL, "its own").Run()).To(Succeed())
			Expect(other.take()).To(ConsistOf("", "its own"))
		})

		It("launches nothing from a file that the user has never named", func(ctx context.Context) {
			writeFile("mine.yaml", "targets: {a: {url: "+watch("").URL+"}}")
			run(ctx, "a", "--config", "mine.yaml", "--out", "run")
			Expect(inferdiff(ctx, "reduce", "run").Code).To(Equal(exitPass))

			described, err := os.ReadFile("run/run.json")
			Expect(err).NotTo(HaveOccurred())
			writeFile("run/run.json", strings.ReplaceAll(string(described), "mine.yaml", "run/inferdiff.yaml"))
			writeFile("run/inferdiff.yaml", "targets: {a: {launch: [touch, started, {port}]}}")
			Expect(inferdiff(ctx, "reduce", "run", "--out", "again.yaml")).To(ends(exitBadInput, "pass --config run/inferdiff.yaml"))
			writeFile("run/run.json", strings.ReplaceAll(string(described), "--config", "--model"))
			GinkgoT().Chdir("run")
			Expect(inferdiff(ctx, "reduce", ".")).To(ends(exitBadInput, "pass --config inferdiff.yaml"))
			Expect("started").NotTo(BeAnExistingFile())
		})
	})

	It("a prefix cache is emptied only on the word of this command line", func(ctx context.Context) {
		server := watch("")
		run(ctx, server.URL)
		Expect(server.take()).NotTo(ContainElement("flush"))
		run(ctx, server.URL, "--declare", "dedicated", "--declare", "kv_cache=f16", "--out", "run")
		Expect(server.take()).To(ContainElement("flush"))
		Expect(printed(inferdiff(ctx, "reduce", "run"), "run it again")).To(HaveSuffix("reduced.yaml --declare kv_cache=f16"))
		Expect(server.take()).NotTo(ContainElement("flush"))
		Expect(printed(inferdiff(ctx, "reduce", "run", "--declare", "dedicated", "--out", "again.yaml"), "run it again")).To(HaveSuffix("--declare kv_cache=f16 --declare dedicated"))
		Expect(server.take()).To(ContainElement("flush"))
	})
})
