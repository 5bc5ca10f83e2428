package launch_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/system/launch"
)

// addressVariable turns this test binary into a server that has only /health, and /loading for ever.
const addressVariable = "LAUNCH_TEST_ADDRESS"

func TestLaunch(t *testing.T) {
	if address := os.Getenv(addressVariable); address != "" {
		http.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
		http.HandleFunc("/loading", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
		t.Fatal(http.ListenAndServe(address, nil))
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "Launch")
}

// The specs of ci/internal/servers show that children die, also when the caller is killed.
var _ = Describe("a command", func() {
	var log *strings.Builder
	BeforeEach(func() { log = new(strings.Builder) })
	shell := func(line string, env ...string) launch.Command {
		self, err := os.Executable()
		Expect(err).NotTo(HaveOccurred())
		return launch.Command{Words: launch.Shell(line), Env: append(env, "SERVE="+self, addressVariable+"=127.0.0.1:{port}")}
	}

	DescribeTable("is given a port, and is ready when it answers", func(ctx context.Context, path string) {
		command := shell(`echo {port} "$(pwd -P)"; exec "$SERVE"`)
		command.ReadyPath, command.Dir = path, "/"
		server, err := command.Start(ctx, log)
		Expect(err).NotTo(HaveOccurred())
		Expect(server.Ended(0)).To(BeEmpty())
		Expect(server.Stop()).To(Succeed())
		Expect(server.Ended(0)).To(Equal("signal: terminated"))
		Expect(log.String()).To(Equal(strings.TrimPrefix(server.URL(), "http://127.0.0.1:") + " /\n"))
	},
		Entry("its path with success", "/health"),
		Entry("anything, if it has no path", ""),
	)

	It("gives up at its limit, and says what it last saw", func(ctx context.Context) {
		command := shell(`exec "$SERVE"`)
		command.ReadyPath, command.Timeout = "/loading", time.Second
		Expect(command.Start(ctx, log)).Error().To(MatchError(HavePrefix("it was not ready when the limit of 1s passed; last attempt: ")))
	})

	It("does not wait for a process that has ended", func(ctx context.Context) {
		Expect(shell(`printf 'no model' >&2; exit 3`).Start(ctx, log)).Error().To(MatchError("it ended before it was ready: exit status 3"))
		Expect(log.String()).To(Equal("no model"))
	})

	It("lets a child tidy up after its shell has gone", func(ctx context.Context) {
		server, err := shell(`(trap 'sleep 0.2; echo tidied; exit' TERM; "$SERVE" & wait) & wait`).Start(ctx, log)
		Expect(err).NotTo(HaveOccurred())
		Expect(server.Stop()).To(Succeed())
		Expect(log.String()).To(HaveSuffix("tidied\n"))
	})

	It("does not take another server on its fixed port for its own", func(ctx context.Context) {
		other := httptest.NewServer(http.NotFoundHandler())
		defer other.Close()
		command := shell("echo started")
		command.URL = other.URL
		Expect(command.Start(ctx, log)).Error().To(MatchError(HavePrefix("something already listens on")))
		Expect(log.String()).To(BeEmpty())
	})

	It("keeps hidden and secret-sounding values out of the log", func(ctx context.Context) {
		command := shell(`printf 'key=sk-'; echo "1234 $LICENCE $THREADS $PLACE"`, "HF_TOKEN=sk-1234", "LICENCE=0123456789", "THREADS=2", "PLACE=/some/folder")
		command.Hidden = []string{"LICENCE", "THREADS"}
		Expect(command.Start(ctx, log)).Error().To(HaveOccurred())
		Expect(log.String()).To(Equal("key=${HF_TOKEN} ${LICENCE} 2 /some/folder\n"))
	})
})

var _ = It("reads the tail of a long log", func() {
	path := filepath.Join(GinkgoT().TempDir(), "log")
	Expect(os.WriteFile(path, []byte(strings.Repeat("line\n", 10_000)+"50%\r100%\r\n\nlast"), 0o600)).To(Succeed())
	Expect(launch.Tail(path, 4)).To(HaveExactElements("line", "50%", "100%", "last"))
})
