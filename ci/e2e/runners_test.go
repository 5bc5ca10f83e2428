package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.yaml.in/yaml/v3"
)

// These run the commands that we ship for GitHub and Kubernetes. The specs stand in for those services.
var _ = Describe("What is shipped for runners", func() {
	var dir string
	quick := []string{"--filter", "greedy-determinism"}
	serve := func(flags string) string { return program + " serve --weights canary --port {port} " + flags }
	configure := func(flags string) {
		write(dir, "inferdiff.yaml", fmt.Sprintf("targets: {server: {launch: %q}}", serve(flags)))
	}
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "bin"), 0o700)).To(Succeed())
		Expect(os.Symlink(program, filepath.Join(dir, "bin/inferdiff"))).To(Succeed())
		GinkgoT().Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	})

	It("has an action that installs, runs, writes the summary and fails the step", func(ctx context.Context) {
		for _, name := range []string{"GITHUB_PATH", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"} {
			GinkgoT().Setenv(name, filepath.Join(dir, name))
		}
		GinkgoT().Setenv("RUNNER_TEMP", dir)
		shell(ctx, dir, `"$1"/ci/action/install; . ./GITHUB_ENV; test -e "$CANARY/canary.gguf"; "$(cat GITHUB_PATH)/inferdiff" version`, checkout)
		configure("--fault stale-kv")
		GinkgoT().Setenv("ARGS", "server --filter 'greedy-*'\n--model \"$(touch made)\"")
		Expect(executeIn(ctx, dir, checkout+"/ci/action/run").Code).To(Equal(1))
		Expect(read(dir, "GITHUB_STEP_SUMMARY")).To(HavePrefix("## ❌ inferdiff: fail"))
		Expect(read(strings.TrimSpace(strings.TrimPrefix(read(dir, "GITHUB_OUTPUT"), "folder=")), "junit.xml")).To(ContainSubstring("<failure"))
		Expect(filepath.Join(dir, "made")).NotTo(BeAnExistingFile())
	})

	It("has a nightly script that bisects from the last green night", func(ctx context.Context) {
		repo := GinkgoT().TempDir()
		commit := func(flags string) string {
			write(repo, "flags", flags)
			return strings.TrimSpace(shell(ctx, repo, `git init -q; git add flags
				git -c user.name=inferdiff -c user.email=inferdiff@example.com commit -q --allow-empty -m change; git rev-parse HEAD`))
		}
		for name, value := range map[string]string{"BUILD": "cp flags built", "SERVE": "# it's: quoted\n" + serve("$(cat built)"), "STATE": dir + "/my state", "READY": "/v1/models"} {
			GinkgoT().Setenv(name, value)
		}
		night := func() outcome {
			return executeIn(ctx, repo, checkout+"/ci/action/inferdiff-nightly", "--filter", "greedy-determinism/repeat")
		}
		Expect(os.Mkdir(dir+"/my state", 0o700)).To(Succeed())
		write(dir, "my state/inferdiff.yaml", "mine")
		green := commit("")
		night().expectPass()
		commit("--ngram")
		culprit := commit("--fault stale-kv")
		commit("--fault stale-kv")
		Expect(night().Code).To(Equal(1))
		Expect(read(dir, "my state/inferdiff.yaml")).To(Equal("mine"))
		Expect(read(dir, "my state/last-green")).To(Equal(green + "\n"))
		Expect(read(dir, "my state/tonight/report.md")).To(And(HavePrefix("## ❌"), HaveSuffix("first bad commit: "+culprit+"\n")))
		Expect(read(dir, "my state/tonight/report.html")).To(ContainSubstring("first bad"))
	})

	It("has Kubernetes jobs whose report fails for a missing shard", func(ctx context.Context) {
		type job struct {
			Spec struct {
				Completions int
				Template    struct {
					Spec struct{ Containers []struct{ Command []string } }
				}
			}
		}
		var shards, report job
		decoder := yaml.NewDecoder(strings.NewReader(read(checkout, "ci/schedulers/kubernetes.yaml")))
		Expect(decoder.Decode(&shards)).To(Succeed())
		Expect(decoder.Decode(&report)).To(Succeed())
		start := func(j job, args ...string) outcome {
			command := j.Spec.Template.Spec.Containers[0].Command
			return executeIn(ctx, dir, command[0], append(command[1:], args...)...)
		}
		night := func(pods int) outcome {
			Expect(os.RemoveAll(filepath.Join(dir, "nights"))).To(Succeed())
			for index := range pods {
				GinkgoT().Setenv("JOB_COMPLETION_INDEX", fmt.Sprint(index))
				start(shards, quick...).expectPass()
			}
			return start(report)
		}
		configure("")
		night(shards.Spec.Completions).expectPass()
		Expect(night(shards.Spec.Completions - 1)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring("missing: 4"))))

		By("not passing on the shards of a night whose report did not run, if the server no longer starts")
		Expect(os.RemoveAll(filepath.Join(dir, "nights"))).To(Succeed())
		for index := range shards.Spec.Completions {
			GinkgoT().Setenv("JOB_COMPLETION_INDEX", fmt.Sprint(index))
			start(shards, quick...).expectPass()
		}
		configure("--no-such-flag")
		Expect(start(shards, quick...).Code).To(Equal(1))
		Expect(start(report)).To(And(HaveField("Code", 4), HaveField("Stderr", ContainSubstring("an earlier attempt"))))
	})
})
