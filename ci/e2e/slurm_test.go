package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("The Slurm job, on a cluster of one node,", Label("nightly"), Ordered, ContinueOnFailure, func() {
	var dir string
	BeforeAll(func(ctx context.Context) {
		startSlurm(ctx)
		GinkgoT().Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	})
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		write(dir, "say.yaml", threeWords)
	})
	submit := func(ctx context.Context, folder string, args ...string) *gexec.Session {
		command := exec.CommandContext(ctx, checkout+"/ci/schedulers/slurm", append([]string{"3", folder}, args...)...)
		command.Dir = dir
		session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		return session
	}
	expectEnd := func(ctx context.Context, session *gexec.Session, code int, pattern string) {
		GinkgoHelper()
		Eventually(ctx, session, "5m").Should(gexec.Exit(code))
		Expect(string(session.Out.Contents()) + string(session.Err.Contents())).To(MatchRegexp(pattern))
	}
	queued := func(ctx context.Context) []string {
		return strings.Fields(shell(ctx, dir, "squeue --noheader --array --format %i"))
	}

	Describe("with a server for each shard", func() {
		launching := func(flags string) {
			write(dir, "inferdiff.yaml", fmt.Sprintf(`targets: {server: {launch: 'inferdiff serve --weights canary --threads 1 --port {port} %s'}}`, flags))
		}

		It("passes, though one shard could only skip, and does not use the folder again", func(ctx context.Context) {
			launching("")
			flags := []string{"server", "--filter", "greedy-determinism/repeat", "--filter", "fidelity"}
			expectEnd(ctx, submit(ctx, "nights/1%a b", flags...), 0, `pass: 1 passed, 0 failed, 6 skipped`)
			Expect(shell(ctx, dir, "cat nights/*/?.log")).To(ContainSubstring("nothing was tested"))
			expectEnd(ctx, submit(ctx, "nights/1%a b", flags...), 2, "exists")
		})

		It("fails if shards do", func(ctx context.Context) {
			launching("--fault stale-kv")
			expectEnd(ctx, submit(ctx, "night", "server", "--filter", "greedy-determinism"), 1, `fail: `)
			Expect(read(dir, "night/junit.xml")).To(ContainSubstring("<failure"))
		})
	})

	Describe("when a shard is in the middle of a case", func() {
		var session *gexec.Session
		var shard string
		BeforeEach(func(ctx context.Context) {
			var reached atomic.Bool
			server := mockserver.Start(mockserver.Script{Streams: true, Say: func(string) string { return "Fine." }, Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
				first := asked.Messages[0].Text == "breaking" && !reached.Swap(true)
				if first {
					hanging(w, r)
				}
				return first
			}})
			session = submit(context.WithoutCancel(ctx), "night", server.URL, "--scenarios", "say.yaml")
			DeferCleanup(func() { session.Terminate().Wait("1m") })
			Eventually(ctx, reached.Load, "2m").Should(BeTrue())
			Eventually(ctx, queued, "2m", "200ms").Should(HaveLen(1))
			shard = queued(ctx)[0]
		})

		It("is incomplete if that is killed", func(ctx context.Context) {
			shell(ctx, dir, `scancel --full --signal KILL "$1"`, shard)
			expectEnd(ctx, session, 4, "the run is incomplete")
		})

		It("passes if that is requeued, as after preemption", func(ctx context.Context) {
			shell(ctx, dir, `scontrol requeue "$1"`, shard)
			expectEnd(ctx, session, 0, "pass: 3 passed")
		})

		It("gives back its GPUs if it is stopped itself", func(ctx context.Context) {
			Eventually(ctx, session.Terminate(), "1m").Should(gexec.Exit(4))
			Eventually(ctx, queued, "1m", "200ms").Should(BeEmpty())
		})
	})

	It("has no verdict if a shard never runs", func(ctx context.Context) {
		GinkgoT().Setenv("SBATCH_PARTITION", "closed")
		session := submit(ctx, "night", breaking(hanging).URL, "--scenarios", "say.yaml", "--skip", "say/word=breaking")
		Eventually(ctx, queued, "1m", "200ms").Should(HaveLen(3))
		Expect(shell(ctx, dir, "squeue --noheader --array --format %b")).To(MatchRegexp(`^(gres.gpu:1\n){3}$`), "each shard asks for a GPU")
		shell(ctx, dir, `scancel "$1"; scontrol update PartitionName=closed State=UP`, queued(ctx)[1])
		expectEnd(ctx, session, 2, "only 2 of its 3 shards; missing: 2")
	})

	It("can be given the same folder again if Slurm refused it", func(ctx context.Context) {
		GinkgoT().Setenv("SBATCH_GRES", "gpu:5")
		expectEnd(ctx, submit(ctx, "night", "server"), 2, `submission failed.*\n$`)
		Expect(filepath.Join(dir, "night")).NotTo(BeAnExistingFile())
	})
})
