package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/config"
)

func TestConfig(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Config")
}

var _ = It("reads the frozen sample of format 1", func() {
	file, err := config.Load("testdata/format-1.yaml")
	Expect(err).NotTo(HaveOccurred())
	Expect(file.Targets).To(HaveExactElements(
		And(HaveField("Name", "llama.cpp"),
			HaveField("Launch.Words", []string{"llama-server", "--model", "model.gguf", "--port", "{port}", "--temp", "0.50"}),
			HaveField("Launch.ReadyPath", "/health"), HaveField("Launch.Timeout", 90*time.Second), HaveField("Launch.Dir", "."),
			HaveField("Declared", history.Declared{ContextLength: 4096, KVCache: "q8_0", CompressionThreshold: 2000, BitDeterministic: true})),
		And(HaveField("Model", "smol"), HaveField("Launch.Words", []string{"/bin/sh", "-c", "ollama serve"}), HaveField("Launch.Dir", "testdata"),
			HaveField("Launch.Env", ContainElements("OLLAMA_HOST=127.0.0.1:{port}", "OLLAMA_KEEP_ALIVE=-1", HavePrefix("PATH=")))),
		And(HaveField("URL", ""), HaveField("Launch.URL", "http://127.0.0.1:8000/team"), HaveField("Declared.KVCache", "q8_0")),
		And(HaveField("Server", "https://staging.example.com"), HaveField("URL", ContainSubstring("hunter2")),
			HaveField("KeyVariable", "STAGING_KEY"), HaveField("KnownFailing", "testdata/known.yaml")),
	))
	Expect(file.Targets[1].Weights()).To(Equal("HuggingFaceTB/SmolLM2-135M-Instruct"))
})

var _ = It("reads the launch recipes", func() {
	file, err := config.Load("../../../examples/inferdiff.yaml")
	Expect(err).NotTo(HaveOccurred())
	Expect(file.Targets).To(HaveLen(7))
	Expect(file.Targets).To(HaveEach(HaveField("Launch.Words", ContainElement(And(ContainSubstring("{port}"), Not(ContainSubstring("\n")))))))
})

var _ = Describe("a file", func() {
	write := func(path, text string) {
		Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	}
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })

	It("is found under either extension, but not under both", func() {
		Expect(config.Load("")).To(HaveField("Targets", BeEmpty()))
		write("Inferdiff.YML", "\ufefftargets:\r\n  a: {url: ':1'}\r\n---\r\ntargets:\r\n  b: {url: ':2'}\r\n")
		Expect(config.Load("")).To(HaveField("Targets", HaveLen(2)))
		write("inferdiff.yaml", "")
		Expect(config.Load("")).Error().To(MatchError(ContainSubstring("choose with --config")))
	})

	DescribeTable("points at a mistake", func(target, message string) {
		write("inferdiff.yaml", "targets:\n  "+target)
		Expect(config.Load("")).Error().To(MatchError(HavePrefix("inferdiff.yaml:" + message)))
	},
		Entry(nil, "a: {url: ':1', weight: x}", `2:18: unknown key "weight" in a target; did you mean "weights"?`),
		Entry(nil, "a: {model: m}", `2:6: a target needs "url" or "launch"`),
		Entry(nil, "a: {url: 'ftp://b'}", "2:12: bad server URL"),
		Entry(nil, "a: {url: ':1', env: {A: b}}", `2:23: env is only for a target with "launch"`),
		Entry(nil, "a: {url: ':1', kv_cache: Q8_0}", `2:28: unknown value "Q8_0" for kv_cache; did you mean "q8_0"?`),
		Entry(nil, "a: {url: ':1', context_length: 4k}", "2:34: context_length must be a number"),
		Entry(nil, "a: {url: ':1', api_key_env: $KEY}", "2:31: api_key_env must be the name"),
		Entry(nil, "a: {url: ':1', weights: ''}", "2:27: weights is empty"),
		Entry(nil, "a: {launch: serve}", "2:15: put {port} in the command"),
		Entry(nil, "a: {launch: 'serve ${port}'}", "2:15: write {port} without a $"),
		Entry(nil, "a: {launch: 'serve {port}', url: ':1'}", "2:36: the server is told to listen on {port}, so its url needs {port} too"),
		Entry(nil, "a: {launch: []}", "2:15: launch must be"),
		Entry(nil, "a: {launch: [serve, [x]]}", "2:23: a word of launch must be text"),
		Entry(nil, "a: {launch: 's {port}', env: [A=b]}", "2:32: env must be a mapping"),
		Entry(nil, "a: {launch: 's {port}', ready: {timeout: 60}}", "2:44: timeout must be a time with a unit"),
		Entry(nil, "a: {launch: 's {port}', ready: {path: health}}", "2:41: path must start with a slash"),
		Entry(nil, "engine: {url: ':1'}", `2:3: "engine" is the bundled engine`),
		Entry(nil, "a/b: {url: ':1'}", "2:3: a target's name must be"),
		Entry(nil, "a: {url: ':1'}\n---\ntargets: {a: {url: ':2'}}", "4:11: there is already a target"),
		Entry(nil, "a: {new: 1}\nformat: 2", "3:9: format 2 is newer"),
	)

	DescribeTable("finds weights from its own folder", func(written, found, problem string) {
		write("ci/models/a.gguf", "")
		write("here/b.gguf", "")
		write("ci/targets.yaml", "targets: {a: {url: ':1', weights: "+written+"}}")
		file, err := config.Load("ci/targets.yaml")
		Expect(err).NotTo(HaveOccurred())
		if problem == "" {
			Expect(file.Targets[0].Weights()).To(Equal(found))
		} else {
			Expect(file.Targets[0].Weights()).Error().To(MatchError(HavePrefix("ci/targets.yaml:1:35: there is no file or folder " + problem)))
		}
	},
		Entry(nil, "models/a.gguf", "ci/models/a.gguf", ""),
		Entry(nil, "canary", "canary", ""),
		Entry(nil, "owner/name:Q8_0", "owner/name:Q8_0", ""),
		Entry(nil, "models/typo", "", "ci/models/typo"),
		Entry(nil, "here/b.gguf", "", "ci/here/b.gguf"),
	)

	It("tells names from hosts and from slips", func() {
		write("inferdiff.yaml", "targets: {llama.cpp: {url: ':1'}}")
		file, err := config.Load("")
		Expect(err).NotTo(HaveOccurred())
		Expect(file.Lookup("llama.cpp")).To(HaveField("URL", ":1"))
		Expect(file.Lookup("gpu1.example.com")).To(BeNil())
		Expect(file.Lookup("localhost")).To(BeNil())
		Expect(file.Lookup("lama.cpp")).Error().To(MatchError(ContainSubstring(`did you mean "llama.cpp"?`)))
		Expect(file.Lookup("vllm")).Error().To(MatchError(ContainSubstring("expected one of engine, llama.cpp")))
	})
})
