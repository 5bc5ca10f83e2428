package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// A user might have kept this run. Never record it anew.
var _ = It("judge reads a stored inspection of format 1", func(ctx context.Context) {
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(dir, os.DirFS("testdata/format-1-inspection"))).To(Succeed())
	Expect(inferdiff(ctx, "judge", dir)).To(And(HaveField("Code", exitFail), HaveField("Stdout", And(
		ContainSubstring("files-or-engine: files damaged: model.safetensors: tensor"),
		ContainSubstring("\nreference  none; the reference cannot use the weights"),
		ContainSubstring("model.safetensors: differs from clean"),
	))))
})

var _ = Describe("on copies of the canary", func() {
	const tensor = "model.layers.1.mlp.down_proj.weight"
	// plant writes a copy in which the tensor's first value is another.
	plant := func(folder string, value ...byte) {
		Expect(os.CopyFS(folder, canary.Model())).To(Succeed())
		weights, err := checkpoint.Open(folder)
		Expect(err).NotTo(HaveOccurred())
		place, _ := weights.Tensor(tensor)
		Expect(weights.Close()).To(Succeed())
		data, err := os.ReadFile(place.File)
		Expect(err).NotTo(HaveOccurred())
		copy(data[place.Offset:], value)
		writeFile(place.File, string(data))
	}
	says := func(code int, texts ...string) OmegaMatcher {
		matchers := []OmegaMatcher{HaveField("Code", code)}
		for _, text := range texts {
			matchers = append(matchers, HaveField("Stdout", ContainSubstring(text)))
		}
		return And(matchers...)
	}

	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		plant("clean")
		plant("copy")
		plant("nan", 0, 0x7e)
		plant("changed", 0, 0x30)
		writeFile("pickle/pytorch_model.bin", "PK\x03\x04 archive")
	})

	DescribeTable("weights exits by what it finds", func(ctx context.Context, line string, code int, texts ...string) {
		Expect(inferdiff(ctx, strings.Fields("weights "+line)...)).To(says(code, texts...))
	},
		Entry(nil, "changed", exitPass, "│ sound ", "\npass: no damage found; a value that merely changed would show only with --against\n"),
		Entry(nil, "copy --against clean", exitPass, "│ matches ", "\npass: files verified against clean\n"),
		Entry(nil, "copy/model.safetensors --against canary --jobs 1 --restart", exitPass, "files verified"),
		Entry(nil, "nan", exitFail, "│ damaged ", "\ndamage     model.safetensors: tensor \""+tensor+"\" (F16, layer 1) has 1 NaN value, at byte ", "\nfail: files damaged\n"),
		Entry(nil, "changed --against clean", exitFail, "│ differs ", "differs from the original in 1 value"),
		Entry(nil, "nan --write-manifest m.json", exitFail, "m.json, with the files as they are, damage included"),
		Entry(nil, "pickle", exitInconclusive, "│ unscanned ", "\ninconclusive: "),
		Entry(nil, "./absent", exitBadInput),
		Entry(nil, "clean --against=", exitBadInput),
		Entry(nil, "clean --jobs -1", exitBadInput),
	)

	It("weights keeps a manifest that damaged files would replace, or that they are compared with", func(ctx context.Context) {
		Expect(inferdiff(ctx, "weights", "clean", "--write-manifest", "m.json")).To(says(exitPass))
		Expect(inferdiff(ctx, "weights", "nan", "--write-manifest", "m.json")).To(says(exitFail, "m.json is kept as it was"))
		Expect(inferdiff(ctx, "weights", "changed", "--against", "m.json", "--write-manifest", "./m.json")).To(exits(exitBadInput, "are compared with"))
		Expect(inferdiff(ctx, "weights", "clean", "--against", "m.json")).To(says(exitPass, "files verified"))
	})

	It("weights keeps a file's name from acting on the terminal", func(ctx context.Context) {
		writeFile("clean/\x1b[2J.gguf", "")
		Expect(inferdiff(ctx, "weights", "clean")).To(And(says(exitFail, `\x1b[2J.gguf`), HaveField("Stdout", Not(ContainSubstring("\x1b")))))
	})

	It("weights says that an interrupted check resumes, and exits 4", func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		Expect(inferdiff(ctx, "weights", "clean")).To(Equal(transcript{Code: exitCouldNotRun, Stderr: "inferdiff: interrupted; the same command resumes the check\n"}))
	})

	Describe("run", func() {
		faulty := func(ctx context.Context, fault string) string {
			server, err := engine.Start(ctx, engine.Options{Weights: canary.Name, Fault: fault, Threads: 1})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(server.Close)
			return server.URL()
		}
		run := func(ctx context.Context, url, flags string) transcript {
			return inferdiff(ctx, strings.Fields("run "+url+" --threads 1 --device cpu "+flags)...)
		}

		DescribeTable("concludes, and judge does the same with the files gone", func(ctx context.Context, fault, flags string, code int, texts ...string) {
			ran := run(ctx, faulty(ctx, fault), flags+" --out run")
			Expect(ran).To(says(code, texts...))
			for _, folder := range []string{"clean", "copy", "nan", "changed"} {
				Expect(os.RemoveAll(folder)).To(Succeed())
			}
			Expect(inferdiff(ctx, "judge", "run")).To(Equal(transcript{Code: code, Stdout: ran.Stdout}))
		},
			Entry(nil, "nan-weights", "--filter corrupted-weights/short --filter fidelity/short --weights nan", exitFail,
				"files-or-engine: files damaged: model.safetensors: tensor \""+tensor, "reference  none; the reference cannot use the weights", "1 failed, 1 skipped"),
			Entry(nil, "nan-long-prompt", "--filter corrupted-weights --weights copy --against clean", exitFail,
				"fail corrupted-weights/long: files-or-engine: files verified and the engine is at fault", "all match clean", "1 passed, 1 failed"),
			Entry(nil, "nan-weights", "--filter corrupted-weights/short --weights canary", exitFail, "files-or-engine: files verified and the engine is at fault"),
			Entry(nil, "nan-weights", "--filter corrupted-weights/short --files changed", exitFail, "; files not checked against their original"),
			Entry(nil, "nan-weights", "--filter corrupted-weights/short", exitFail, "; files not checked: pass --weights"),
			Entry(nil, "", "--filter corrupted-weights/short --files changed --against clean", exitFail, "files damaged", "the replies do not show it"),
			Entry(nil, "", "--filter corrupted-weights/short", exitPass, "files-or-engine skipped"),
		)

		// walled starts a server that answers with one token, and says that it loaded served.
		walled := func(served string) string {
			routes := http.NewServeMux()
			routes.Handle("/", mockserver.Start(mockserver.Script{Say: func(string) string { return strings.Repeat("!", 24) }}).Config.Handler)
			routes.HandleFunc("/server_info", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"model_path": %q}`, served) })
			server := httptest.NewServer(routes)
			DeferCleanup(server.Close)
			return server.URL
		}

		DescribeTable("does not blame an engine elsewhere whose file has the name of other weights", func(ctx context.Context, served string) {
			Expect(run(ctx, walled(served), "--filter corrupted-weights/short --files copy --against clean")).To(says(exitFail, "files not checked: the server loaded "+served))
		},
			Entry(nil, "/elsewhere/m.gguf"),
			Entry(nil, "/elsewhere/blobs/sha256-"+strings.Repeat("0", 64)),
		)

		It("does not blame the engine for a copy that was not checked", func(ctx context.Context) {
			served, err := filepath.Abs("nan")
			Expect(err).NotTo(HaveOccurred())
			url := walled(served)
			Expect(run(ctx, url, "--filter corrupted-weights/short --files copy --against clean")).To(says(exitFail, "files not checked: the server loaded "+served))
			Expect(run(ctx, url, "--filter corrupted-weights/short --files nan")).To(And(says(exitFail, "files damaged"), HaveField("Stdout", Not(ContainSubstring("server's files")))))
		})

		It("knows the server's copy of the files by its content", func(ctx context.Context) {
			Expect(inferdiff(ctx, "canary", "export", "files").Code).To(Equal(exitPass))
			weights := read("files/canary.gguf")
			blob, err := filepath.Abs(fmt.Sprintf("blobs/sha256-%x", sha256.Sum256([]byte(weights))))
			Expect(err).NotTo(HaveOccurred())
			writeFile(blob, weights)
			const line = "--filter corrupted-weights/short --weights files/canary.gguf"
			Expect(run(ctx, walled(blob), line)).To(says(exitFail, "files verified and the engine is at fault"))
			Expect(run(ctx, walled(blob), line+" --files "+blob)).To(says(exitFail, "files verified and the engine is at fault"))
			writeFile(blob, weights[:len(weights)-1]+string([]byte{^weights[len(weights)-1]}))
			Expect(run(ctx, walled(blob), line)).To(says(exitFail, "replies degenerate", "files not checked: the server loaded "+blob))

			folder, err := filepath.Abs("copy")
			Expect(err).NotTo(HaveOccurred())
			Expect(run(ctx, walled(folder), "--filter corrupted-weights/short --weights clean")).To(says(exitFail, "files verified and the engine is at fault"))
		})

		DescribeTable("exits 2", func(ctx context.Context, line, message string) {
			line = strings.ReplaceAll(line, "URL", mockserver.Start(mockserver.Script{Say: func(string) string { return "Hello." }}).URL)
			Expect(run(ctx, line, "")).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", ContainSubstring(message))))
		},
			Entry("if no case would report the damage", "URL --weights nan --filter fidelity", tensor+`" has a non-finite weight`),
			Entry("if the engine is to serve the damage", "engine --weights nan", "non-finite weight"),
			Entry(nil, "URL --files ./absent", "no such file"),
			Entry(nil, "URL --against clean", "--against needs one set of files"),
		)
	})
})
