package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

func write(dir, name, text string) string {
	GinkgoHelper()
	path := filepath.Join(dir, name)
	Expect(os.WriteFile(path, []byte(text), 0o700)).To(Succeed())
	return path
}

var _ = Describe("explain", Label("nightly"), func() {
	expectCause := func(ctx context.Context, url, pattern string) {
		GinkgoHelper()
		o := run(ctx, url, "--weights", smolLM2("Q8_0"), "--filter", "fidelity/short")
		Expect(execute(ctx, program, "explain", o.dir)).To(And(HaveField("Code", 0), HaveField("Stdout", MatchRegexp("(?s)"+pattern))))
	}
	DescribeTable("names, on llama.cpp,", func(ctx context.Context, flags, pattern string) {
		expectCause(ctx, llama(ctx, smolLM2("Q8_0"), strings.Fields(flags)...), pattern)
	},
		Entry("a wrong RoPE base", "--rope-freq-base 10000", `forward pass \(confirmed\).*at RoPE base 10000\n`),
		Entry("a 4-bit cache", "-ctk q4_0 -ctv q4_0 -fa on", `stage +cache.*q4_0 KV cache`),
	)

	It("names, on llama.cpp, a template without the system prompt", func(ctx context.Context) {
		template := write(GinkgoT().TempDir(), "template.jinja", "{% for m in messages %}{% if m.role != 'system' %}"+
			"{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}{% endif %}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"+
			// llama.cpp would fold the system prompt into the first turn if the template never showed it.
			"{% for m in messages %}{% if m.role == 'system' %}{% set unused = m.content + '' %}{% endif %}{% endfor %}")
		expectCause(ctx, llama(ctx, smolLM2("Q8_0"), "--jinja", "--chat-template-file", template), `template \(confirmed\).*with no system prompt`)
	})

	It("names Ollama's default penalty", func(ctx context.Context) {
		expectCause(ctx, ollama(ctx, smolLM2("Q8_0"), 1024, nil), `sampler \(confirmed\).*repetition penalty of 1.1 `)
	})
})

var _ = Describe("a launched target", func() {
	var config string
	BeforeEach(func() {
		// Each holds a folder for as long as it runs, as it would a GPU.
		dir := GinkgoT().TempDir()
		config = write(dir, "inferdiff.yaml", fmt.Sprintf(`targets:
  good: &good
    launch: mkdir gpu || exit; trap 'rmdir gpu' EXIT; trap exit TERM; "$PROGRAM" serve --weights canary --port {port} $FLAGS & wait
    dir: %q
    env: {PROGRAM: %[2]q}
  penalized: {<<: *good, env: {PROGRAM: %[2]q, FLAGS: --fault hidden-penalty}}
  masked: {<<: *good, weights: canary, env: {PROGRAM: %[2]q, FLAGS: --fault tree-mask}}`, dir, program))
	})

	It("is judged by a launched reference that has ended before it starts", func(ctx context.Context) {
		flags := []string{"--config", config, "--reference", "good", "--filter", "fidelity/short"}
		run(ctx, "penalized", flags...).expectFailure("fidelity", "stray from the reference")
		Expect(run(ctx, "penalized", append(flags, "--together")...)).To(And(HaveField("Code", 4), HaveField("Stderr", ContainSubstring("penalized did not start"))))
	})

	It("has its failure reduced from the run folder alone, and the printed command shows it again", func(ctx context.Context) {
		o := run(ctx, "masked", "--config", config, "--filter", "tool-loss/tokens=400/tools=2")
		reduced := execute(ctx, program, "reduce", o.dir, "--out", filepath.Join(o.dir, "bug.yaml"))
		Expect(reduced.Stdout).To(MatchRegexp(`\nto +1 request, 1 message, 2 tools`), reduced.Stderr)
		_, command, _ := strings.Cut(reduced.Stdout, "run it again")
		Expect(execute(ctx, "sh", "-c", command).Code).To(Equal(1))
		Expect(execute(ctx, program, "reduce", o.dir, "--out", filepath.Join(o.dir, "bug.yaml")).Code).To(Equal(2))
	})
})

var _ = Describe("bisect", func() {
	var repo string
	git := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		o := execute(ctx, "git", slices.Concat([]string{"-C", repo, "-c", "user.name=inferdiff", "-c", "user.email=inferdiff@example.com"}, args)...)
		Expect(o.Code).To(Equal(0), o.Stderr)
		return strings.TrimSpace(o.Stdout)
	}
	commit := func(ctx context.Context, file, text string) string {
		write(repo, file, text)
		git(ctx, "add", ".")
		git(ctx, "commit", "--allow-empty", "--message", "Change \x1b[31m"+file)
		return git(ctx, "rev-parse", "HEAD")
	}
	command := func(good, bad string, more ...string) []string {
		return append([]string{"bisect", "--repo", repo, "--good", good, "--bad", bad, "--filter", "greedy-determinism/repeat",
			"--build", "./build", "--serve", program + " serve --weights canary --port {port} $(cat built)"}, more...)
	}
	var first, culprit, merge, fix string
	BeforeEach(func(ctx context.Context) {
		const build = "#!/bin/sh\ncp flags built"
		repo = GinkgoT().TempDir()
		git(ctx, "init", "--initial-branch", "main")
		write(repo, "flags", "")
		first = commit(ctx, "build", build)
		git(ctx, "switch", "--create", "topic")
		commit(ctx, "notes", "1")
		culprit = commit(ctx, "flags", "--fault stale-kv")
		commit(ctx, "build", "#!/bin/sh\nexit 1")
		commit(ctx, "flags", "--no-such-flag")
		commit(ctx, "build", build)
		commit(ctx, "flags", "--fault stale-kv")
		git(ctx, "switch", "main")
		for i := range 3 {
			commit(ctx, "other", fmt.Sprint(i))
		}
		git(ctx, "merge", "--no-edit", "topic")
		merge = git(ctx, "rev-parse", "HEAD")
		commit(ctx, "notes", "2")
		fix = commit(ctx, "flags", "--ngram")
		commit(ctx, "notes", "3")
		write(repo, "flags", "work in progress")
	})

	It("finds a commit on a merged branch, past those that do not build or start, and leaves the checkout alone", func(ctx context.Context) {
		o := execute(ctx, program, command(first, "HEAD~2")...)
		Expect(o).To(And(HaveField("Code", 0), HaveField("Stdout", And(HaveSuffix("first bad commit: "+culprit+"\n"), Not(ContainSubstring("\x1b"))))), o.Stderr)
		Expect(git(ctx, "status", "--short", "--branch")).To(Equal("## main\n M flags"))
		Expect(git(ctx, "worktree", "list")).NotTo(ContainSubstring("\n"))
		Expect(execute(ctx, program, command(first, "HEAD~2", "--first-parent")...).Stdout).To(HaveSuffix(merge + "\n"))
	})

	It("finds a fix, and resumes after Ctrl-C", func(ctx context.Context) {
		out := filepath.Join(GinkgoT().TempDir(), "search")
		words := command("HEAD", merge, "--out", out)
		session, err := gexec.Start(exec.CommandContext(ctx, program, words...), GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		Eventually(ctx, session.Err, "1m", "5ms").Should(gbytes.Say(`the good end`))
		Eventually(ctx, session.Signal(syscall.SIGINT), "1m").Should(gexec.Exit(4))
		o := execute(ctx, program, words...)
		Expect(o.Stderr).To(MatchRegexp(`resuming after the \d+ trials`))
		Expect(o.Stdout).To(HaveSuffix("first fixed commit: " + fix + "\n"))
		Expect(filepath.Glob(out + "/001-*/build.log")).To(HaveLen(1))
		Expect(execute(ctx, program, command(first, merge, "--out", out)...).Stderr).To(ContainSubstring("holds a search with other revisions"))
	})

	It("exits with 3 if the ends are not as said, and with 2 if one is unknown", func(ctx context.Context) {
		Expect(execute(ctx, program, command(first, "HEAD", "--patience", "2")...)).To(And(HaveField("Code", 3), HaveField("Stderr", ContainSubstring("did not fail in 2 trials"))))
		Expect(execute(ctx, program, command("--all", "HEAD")...)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring(`has no commit "--all"`))))
	})

	It("has an exit code for git bisect run in each case", func(ctx context.Context) {
		for line, code := range map[string]int{"--filter greedy-determinism/repeat": 0, "http://127.0.0.1:1": 125, "--no-such-flag": 128} {
			Expect(execute(ctx, program, strings.Fields("run "+line+" --git-bisect")...).Code).To(Equal(code), line)
		}
	})
})

var _ = It("bisect finds the release of llama.cpp that began to lose streamed text at the cap", Label("nightly"), func(ctx context.Context) {
	testassets.Need("llama")
	dir := exportedCanary(ctx)
	GinkgoT().Setenv("DIR", dir)
	// Build 5649 cannot turn the reasoning off, so it never reaches the step that fails.
	o := execute(ctx, program, "bisect", "--versions", "6191,6402,6441,6999,7126,7327,7423,7700,7880,8224,8606,8646,9222",
		"--build", `test -e "$DIR/{version}" || micromamba create -qy --override-channels -c conda-forge -p "$DIR/{version}" 'llama.cpp={version}=cpu*'`,
		"--serve", `exec "$DIR/{version}/bin/llama-server" -m "$DIR/canary.gguf" --jinja -t 1 --port {port}`, "--ready", "/health",
		"--suite", "contract", "--filter", "stop/near-miss")
	AddReportEntry("search", o.Stderr+o.Stdout)
	Expect(o).To(And(HaveField("Code", 0), HaveField("Stdout", HaveSuffix("first bad version: 7327\n"))))
})
