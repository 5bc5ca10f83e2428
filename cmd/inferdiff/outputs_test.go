package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("what a command writes", func() {
	const two = `name: say
matrix: {word: [one, two]}
steps: [{request: {messages: [{role: user, content: $word}], temperature: 0}}, {request: {messages: [{role: user, content: Hi}], stream: true}}]
checks: [no-leak]`
	var server *mockserver.Server
	var reply string
	serve := func(script mockserver.Script) {
		script.Say = func(question string) string { return map[bool]string{true: reply, false: "Fine."}[question == "two"] }
		server = mockserver.Start(script)
	}
	run := func(ctx context.Context, flags string) transcript {
		return inferdiff(ctx, append([]string{"run", server.URL, "--scenarios", "say.yaml"}, strings.Fields(flags)...)...)
	}
	read := func(path string) string {
		GinkgoHelper()
		text, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	everyFile := func() map[string]string {
		files := map[string]string{}
		Expect(filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				files[path] = read(path)
			}
			return err
		})).To(Succeed())
		return files
	}
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		reply = "Fine."
		serve(mockserver.Script{Streams: true})
		writeFile("say.yaml", two)
	})

	DescribeTable("is refused before any work", func(ctx context.Context, flags, message string) {
		for _, path := range []string{"w.gguf", "notes.md", "a/results.json", "b/requests/2.json", "c/run.json", "d/history.jsonl", "e/logs"} {
			writeFile(path, `{"mine": true}`)
		}
		writeFile("theirs.xml", `<?xml version="1.0"?><testsuites name="pytest"/>`)
		writeFile("empty", "")
		Expect([]error{os.Symlink("w.gguf", "link"), os.Link("w.gguf", "twin"), os.Symlink("new", "ahead"), os.Symlink(".", "here"), os.Link("empty", "void")}).To(HaveEach(Succeed()))
		before := everyFile()
		Expect(run(ctx, flags)).To(exits(exitBadInput, message))
		Expect(everyFile()).To(Equal(before))
		Expect(server.Bodies()).To(BeEmpty())
	},
		Entry(nil, "--weights w.gguf --save-baseline w.gguf", "would replace w.gguf, which --weights reads"),
		Entry(nil, "--files w.gguf --html link", "would replace link, which --files reads"),
		Entry(nil, "--weights link --junit twin", "would replace twin, which --weights reads"),
		Entry(nil, "--json say.yaml", "which --scenarios reads"),
		Entry(nil, "--save-baseline w.gguf", "w.gguf is not a baseline"),
		Entry(nil, "--markdown notes.md", "notes.md is not a Markdown report"),
		Entry(nil, "--junit theirs.xml", "theirs.xml is not a JUnit report of inferdiff"),
		Entry(nil, "--json new --save-baseline here/new", "--json and --save-baseline both name"),
		Entry(nil, "--json new --html ahead", "both name"),
		Entry(nil, "--json new --html NEW", "both name"),
		Entry(nil, "--json new --html new/page", "both name"),
		Entry(nil, "--json empty --html void", "both name"),
		Entry(nil, "--json=", "must name a file"),
		Entry(nil, "--out new --json new", "is a folder for --out"),
		Entry(nil, "--out new --json ahead/run.json", "the run itself writes"),
		Entry(nil, "--out . --save-baseline history.jsonl", "the run itself writes"),
		Entry(nil, "--out new --junit new/results.json", "the run itself writes"),
		Entry(nil, "--out a", "a/results.json is not of a run"),
		Entry(nil, "--out a --resume", "a/results.json is not of a run"),
		Entry(nil, "--out b", "b/requests/2.json is not of a run"),
		Entry(nil, "--out c", "c/run.json is not of a run"),
		Entry(nil, "--out c --resume", "does not describe a run"),
		Entry(nil, "--out d", "d/history.jsonl is not of a run"),
		Entry(nil, "--out e", "e/logs is a file"),
	)

	It("replaces an earlier output of its kind, through a link too, and nothing beside it", func(ctx context.Context) {
		const outputs = "--json r.json --junit r.xml --markdown r.md --html link --save-baseline base.jsonl"
		mine := []string{"base.jsonl.new", "run/results.json.new", "run/run.json.new", "run/requests/mine.json"}
		for _, path := range mine {
			writeFile(path, "mine")
		}
		Expect(os.Symlink("r.html", "link")).To(Succeed())
		Expect(run(ctx, outputs+" --out run")).To(exits(exitPass))
		reply = "Well."
		Expect(run(ctx, outputs+" --seed 7")).To(exits(exitPass))
		Expect([]string{read("r.md"), read("r.html"), read("base.jsonl")}).To(HaveEach(MatchRegexp(`seed(":| )7`)))
		Expect(os.Readlink("link")).To(Equal("r.html"))
		Expect(mine).To(HaveEach(WithTransform(read, Equal("mine"))))
		Expect(inferdiff(ctx, "report", "run", "--json", "r.xml")).To(exits(exitBadInput, "r.xml is not a JSON report"))
		Expect(inferdiff(ctx, "report", "run", "--json", "run/run.json")).To(exits(exitBadInput, "run.json is not a JSON report"))
	})

	It("may lie in the run folder", func(ctx context.Context) {
		Expect(run(ctx, "--out run --json run/results.json --junit run/logs/junit.xml")).To(exits(exitPass))
	})

	It("goes into an empty file that is held open, a pipe or /dev/null", func(ctx context.Context) {
		empty, err := os.Create("empty")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(empty.Close)
		reader, writer, err := os.Pipe()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(reader.Close)
		Expect(run(ctx, fmt.Sprint("--save-baseline empty --json /dev/null --html /dev/null --junit /dev/fd/", writer.Fd()))).To(exits(exitPass))
		Expect(writer.Close()).To(Succeed())
		Expect(io.ReadAll(empty)).To(HavePrefix(`{"baseline":2`))
		Expect(io.ReadAll(reader)).To(ContainSubstring("<testsuites"))
	})

	It("is added to GitHub's summary of a step", func(ctx context.Context) {
		writeFile("summary", "# Tonight\n")
		GinkgoT().Setenv("GITHUB_STEP_SUMMARY", "summary")
		Expect(run(ctx, "--markdown summary")).To(exits(exitPass))
		Expect(read("summary")).To(HavePrefix("# Tonight\n## ✅"))
	})

	It("leaves a file that came while the run went on", func(ctx context.Context) {
		serve(mockserver.Script{Streams: true, Intercept: func(http.ResponseWriter, *http.Request, history.Request) bool {
			return os.WriteFile("late", []byte("mine"), 0o600) != nil
		}})
		Expect(run(ctx, "--json late")).To(exits(exitCouldNotRun, "late is not a JSON report"))
		Expect(read("late")).To(Equal("mine"))
	})

	It("leaves a log that is there, and what judge, init and bisect find in their way", func(ctx context.Context) {
		writeFile("inferdiff.yaml", "targets: {mine: {launch: 'echo {port}'}}")
		writeFile("failed/logs/mine.1.log", "mine")
		Expect(inferdiff(ctx, "run", "mine", "--scenarios", "say.yaml", "--out", "failed")).To(exits(exitCouldNotRun, "mine.2.log"))
		Expect(run(ctx, "--out run")).To(exits(exitPass))
		mine := []string{"failed/logs/mine.1.log", "run/results.json", ".inferdiff/scenario.schema.json", "a/001-1/data", "b/conclusion.json", "c/trials.jsonl"}
		for _, path := range mine[1:] {
			writeFile(path, "mine")
		}
		Expect(inferdiff(ctx, "judge", "run")).To(exits(exitPass, "results.json is left as it was"))
		Expect(inferdiff(ctx, "init")).To(exits(exitBadInput, "scenario.schema.json is not a JSON Schema"))
		for _, out := range []string{"a", "b", "c"} {
			Expect(inferdiff(ctx, "bisect", "--versions", "1,2", "--serve", "echo {version} {port}", "--out", out)).To(exits(exitBadInput, "is not from a search"))
		}
		Expect(mine).To(HaveEach(WithTransform(read, Equal("mine"))))
	})

	Describe("as a baseline", func() {
		const save = "--save-baseline base.jsonl "
		leak := func() { reply = "<|im_end|>" }

		DescribeTable("does not replace a good one", func(ctx context.Context, change func(), flags string, outcome OmegaMatcher) {
			Expect(run(ctx, save)).To(exits(exitPass))
			good := read("base.jsonl")
			writeFile("known.yaml", "known_failing: [{case: say, reason: Old.}]")
			reply = "Well."
			if change != nil {
				change()
			}
			Expect(run(ctx, save+flags)).To(outcome)
			Expect(read("base.jsonl")).To(Equal(good))
		},
			Entry("if the run fails", leak, "", exits(exitFail, "base.jsonl is kept, as the run's verdict is fail; .* remove it first")),
			Entry("if the failure is a known one", leak, "--known-failing known.yaml", exits(exitCouldNotRun, "does worse, or tests less, in say/word=two;")),
			Entry("if a feature is lost", func() { serve(mockserver.Script{}) }, "", And(Not(exits(exitPass)), WithTransform(func(t transcript) string { return t.Stderr }, ContainSubstring("is kept")))),
			Entry("if a case is left out", nil, "--skip say/word=one", exits(exitBadInput, "cases that this run lacks: say/word=one;")),
			Entry("if it is the reference", leak, "--reference ./base.jsonl", exits(exitBadInput, "which --reference reads")),
			Entry("if nothing is exercised", func() { writeFile("say.yaml", strings.Replace(two, "$word}", "$word and a good many more words}", 1)) },
				"--max-prompt-tokens 1", exits(exitInconclusive, "no baseline is saved: the run exercised nothing")),
		)

		It("may be the first of a server with defects, which then passes with no others", func(ctx context.Context) {
			leak()
			Expect(run(ctx, save)).To(exits(exitFail))
			Expect(run(ctx, "--reference base.jsonl")).To(exits(exitPass, "2 unchanged"))
			reply = "Fine."
			Expect(run(ctx, save)).To(exits(exitPass))
			leak()
			Expect(run(ctx, "--reference base.jsonl")).To(exits(exitFail, "1 newly failing"))
		})
	})
})
