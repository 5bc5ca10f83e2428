package servers_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// ownerVariable turns this test binary into a process that starts the named program and waits.
const ownerVariable = "SERVERS_TEST_OWN"

func TestServers(t *testing.T) {
	if program := os.Getenv(ownerVariable); program != "" {
		_, err := servers.Llama{Program: program}.Start(t.Context())
		t.Fatal("the owner was not killed:", err)
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "servers")
}

func script(body string) string {
	path := filepath.Join(GinkgoT().TempDir(), "server")
	Expect(os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o700)).To(Succeed())
	return path
}

// stubborn returns a server that never gets ready, ignores SIGTERM and has a child, and a
// function that waits for that child's process id.
func stubborn() (program string, child func() string) {
	program = script(`trap '' TERM; sleep 60 & echo $! >"$0.child"; wait`)
	return program, func() string {
		var id []byte
		Eventually(func() []byte {
			id, _ = os.ReadFile(program + ".child")
			return id
		}, time.Minute).Should(HaveSuffix("\n"))
		return strings.TrimSpace(string(id))
	}
}

// running does not count a zombie, which a container may have nobody to reap.
func running(ctx context.Context, id string) bool {
	if stat, err := os.ReadFile("/proc/" + id + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return exec.CommandContext(ctx, "/bin/sh", "-c", `kill -0 "$0"`, id).Run() == nil
}

func post(ctx context.Context, url, body string) gjson.Result {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(response.Body.Close()).To(Succeed()) }()
	reply, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	Expect(response.StatusCode).To(Equal(http.StatusOK), "%s", reply)
	return gjson.ParseBytes(reply)
}

var _ = Describe("starting a server", func() {
	var temporary string

	BeforeEach(func() {
		temporary = GinkgoT().TempDir()
		GinkgoT().Setenv("TMPDIR", temporary)
	})
	leftovers := func() ([]string, error) { return filepath.Glob(filepath.Join(temporary, "inferdiff-server-*")) }

	It("names a program that is missing", func(ctx context.Context) {
		_, err := servers.Llama{Program: filepath.Join(temporary, "absent")}.Start(ctx)
		Expect(err).To(MatchError(os.ErrNotExist))
		Expect(leftovers()).To(BeEmpty())
	})

	It("shows the end of the log of a server that dies", func(ctx context.Context) {
		_, err := servers.Llama{Program: script(`echo first; seq 100; echo "$@" >&2; exit 3`), Flags: []string{"--odd"}}.Start(ctx)
		Expect(err).To(MatchError(And(
			ContainSubstring("exit status 3"), ContainSubstring("100\n--model"), HaveSuffix("--odd"), Not(ContainSubstring("first")))))
		Expect(leftovers()).To(BeEmpty())
	})

	It("kills the whole group when the caller gives up", func(ctx context.Context) {
		program, child := stubborn()
		startCtx, cancel := context.WithCancel(ctx)
		defer cancel()
		failure := make(chan error, 1)
		go func() {
			_, err := servers.Llama{Program: program}.Start(startCtx)
			failure <- err
		}()
		id := child()
		Expect(running(ctx, id)).To(BeTrue())
		cancel()
		Eventually(failure, time.Minute).Should(Receive(MatchError(context.Canceled)))
		Eventually(running, 10*time.Second).WithArguments(ctx, id).Should(BeFalse())
	})

	It("kills the whole group when the caller is killed", func(ctx context.Context) {
		program, child := stubborn()
		owner := exec.CommandContext(ctx, os.Args[0])
		owner.Env = append(os.Environ(), ownerVariable+"="+program)
		Expect(owner.Start()).To(Succeed())
		id := child()
		Expect(running(ctx, id)).To(BeTrue())
		Expect(owner.Process.Kill()).To(Succeed())
		Expect(owner.Wait()).To(MatchError("signal: killed"))
		Eventually(running, 10*time.Second).WithArguments(ctx, id).Should(BeFalse())
		Expect(leftovers()).To(BeEmpty())
	})
})

// These also check tools/make_gguf.py: wrong rows, merges or token types change the reply.
var _ = Describe("real servers", func() {
	const weights = "models/SmolLM2-135M-Instruct-Q8_0.gguf"

	expectGreeting := func(ctx context.Context, server *servers.Server) {
		GinkgoHelper()
		reply := post(ctx, server.URL()+"/v1/chat/completions", fmt.Sprintf(`{"model":%q,"temperature":0,"max_tokens":20,"messages":[
			{"role":"system","content":"You are a helpful AI assistant named SmolLM, trained by Hugging Face"},
			{"role":"user","content":"Hi"}]}`, server.Model()))
		Expect(reply.Get("choices.0.message.content").String()).To(Equal("Hello! How can I help you today?"))
		Expect(reply.Get("usage.prompt_tokens").Int()).To(BeEquivalentTo(31))
	}

	It("runs llama-server", func(ctx context.Context) {
		server, err := servers.Llama{Program: testassets.Need("llama/bin/llama-server"), Weights: testassets.Need(weights)}.Start(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		expectGreeting(ctx, server)
		Expect(post(ctx, server.URL()+"/tokenize", `{"content":"a = b"}`).Get("tokens").Raw).To(Equal("[81,446,278]"))

		Expect(server.Stop()).To(Succeed())
		Expect(running(ctx, fmt.Sprint(server.PID()))).To(BeFalse())
		Expect(server.LogTail()).NotTo(BeEmpty())
	})

	It("runs Ollama with the given parameters", func(ctx context.Context) {
		server, err := servers.Ollama{
			Program: testassets.Need("ollama/bin/ollama"), Weights: testassets.Need(weights),
			Parameters: map[string]string{"repeat_penalty": "1"},
		}.Start(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Stop)
		expectGreeting(ctx, server)
		shown := post(ctx, server.URL()+"/api/show", fmt.Sprintf(`{"model":%q}`, server.Model()))
		Expect(shown.Get("parameters").String()).To(And(MatchRegexp(`repeat_penalty +1\b`), MatchRegexp(`num_thread +1\b`)))
	})
})
