package launch_test

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/system/launch"
)

var _ = Describe("a command's digest", func() {
	var line string
	var settings []string
	write := func(name, text string) func() {
		return func() {
			Expect(os.MkdirAll(filepath.Dir(name), 0o700)).To(Succeed())
			Expect(os.WriteFile(name, []byte(text), 0o700)).To(Succeed()) //nolint:gosec // Some are programs.
			Expect(os.Chtimes(name, time.Time{}, time.Unix(1e9, 0))).To(Succeed())
		}
	}
	inherit := func(name, value string) func() { return func() { GinkgoT().Setenv(name, value) } }

	differ := func(before any) OmegaMatcher { return Not(Equal(before)) }

	DescribeTable("after a change of", func(change func(), compare func(any) OmegaMatcher) {
		GinkgoT().Chdir(GinkgoT().TempDir())
		GinkgoT().Setenv("PATH", "bin")
		for _, name := range []string{"bin/server", "bin/libggml.so.0", "m.gguf", "out.txt", "server.log"} {
			write(name, "old")()
		}
		line, settings = `server --model="m.gguf" --rope ${ROPE:-1} --log server.log > out.txt`, nil
		digest := func() string {
			return launch.Command{Words: []string{"sh", "-c", line}, Env: append(os.Environ(), settings...)}.Digest()
		}
		before := digest()
		change()
		Expect(digest()).To(compare(before))
	},
		Entry("a flag", func() { line += " --fast" }, differ),
		Entry("a variable that it is given", func() { settings = []string{"BACKEND=other"} }, differ),
		Entry("a variable that it names", inherit("ROPE", "2"), differ),
		Entry("the program", write("bin/server", "rebuilt"), differ),
		Entry("a library beside the program", write("bin/libggml.so.0", "rebuilt"), differ),
		Entry("the weights", write("m.gguf", "other"), differ),
		Entry("a scheduler's variable", inherit("SLURM_JOB_ID", "7"), Equal),
		Entry("its output", write("out.txt", "more lines"), Equal),
		Entry("its log", write("server.log", "more lines"), Equal),
	)
})
