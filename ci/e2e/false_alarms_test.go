package e2e_test

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// healthySetup is a server that nothing is wrong with. An empty quantization leaves the file as it is.
type healthySetup struct {
	model, server, quantization, cache string
	seeds                              int
}

var healthySetups = []healthySetup{
	{"canary", "llama.cpp", "", "", 10},
	{"canary", "llama.cpp", "Q8_0", "", 14},
	{"canary", "llama.cpp", "Q4_0", "", 14},
	{"canary", "llama.cpp", "Q4_K_M", "q8_0", 14},
	{"canary", "llama.cpp", "Q8_0", "q4_0", 14},
	{"canary", "llama.cpp", "int4", "", 12},
	{"canary", "ollama", "Q8_0", "", 12},
	{"canary", "mlx-lm", "", "", 4},
	{"hybrid", "llama.cpp", "Q8_0", "", 12},
	{"hybrid", "llama.cpp", "Q4_K_M", "q8_0", 12},
	{"qwen3moe", "llama.cpp", "Q4_K_M", "", 12},
	{"deepseek3", "llama.cpp", "Q4_K_M", "", 12},
	{"qwen3_next", "llama.cpp", "Q4_K_M", "", 12},
	{"gemma3", "llama.cpp", "Q8_0", "", 12},
	{"SmolLM2", "llama.cpp", "Q8_0", "", 12},
	{"SmolLM2", "llama.cpp", "Q4_K_M", "q8_0", 8},
	{"SmolLM2", "llama.cpp", "Q8_0", "q4_0", 4},
	{"SmolLM2", "llama.cpp", "BF16", "", 4},
	{"SmolLM2", "ollama", "Q4_K_M", "", 6},
	{"Granite", "llama.cpp", "Q8_0", "", 6},
	{"Granite", "llama.cpp", "Q4_K_M", "q8_0", 4},
	{"Granite", "ollama", "Q8_0", "", 2},
	{"glm4moe", "llama.cpp", "Q4_K_M", "", 16},
	{"granitemoe", "llama.cpp", "Q4_K_M", "", 20},
}

func (s healthySetup) String() string {
	return strings.Join(slices.DeleteFunc([]string{s.model, s.server, s.quantization, s.cache}, func(word string) bool { return word == "" }), "_")
}

func (s healthySetup) original(ctx context.Context) string {
	switch s.model {
	case "SmolLM2":
		return smolLM2(s.quantization)
	case "Granite":
		return testassets.Need("models/granite-4.0-350m-" + map[bool]string{true: "Q8_0", false: "BF16"}[s.quantization == "Q8_0"] + ".gguf")
	case "canary", "hybrid":
		return filepath.Join(exportedCanary(ctx), map[string]string{"canary": "canary.gguf", "hybrid": "hybrid/hybrid.gguf"}[s.model])
	}
	return miniatureOf(ctx, s.model)
}

// start returns the server, and the flags that a user would give for it.
func (s healthySetup) start(ctx context.Context) (url string, flags []string) {
	original := s.original(ctx)
	weights := original
	if !strings.Contains(filepath.Base(original), s.quantization) {
		weights = filepath.Join(GinkgoT().TempDir(), "quantized.gguf")
		shell(ctx, checkout, `"$@" 1`, testassets.Need("llama/bin/llama-quantize"), original, weights, strings.Replace(s.quantization, "int4", "Q4_0", 1))
	}
	flags = []string{"--weights", weights}
	switch {
	case s.quantization == "int4":
		flags = []string{"--weights", original, "--declare", "quantization=int4"}
	case s.cache == "q4_0":
		flags = append(flags, "--declare", "kv_cache=q4_0")
	}
	switch folder := filepath.Dir(original); s.server {
	case "mlx-lm":
		return started(servers.MLX{Program: testassets.Need("mlx/bin/mlx_lm.server")}.Start(ctx)).URL(), []string{"--model", folder, "--weights", folder}
	case "ollama":
		server := servers.Ollama{Program: testassets.Need("ollama/bin/ollama"), Weights: weights, Parameters: map[string]string{"repeat_penalty": "1"}}
		switch s.model {
		case "Granite":
			server.Weights, server.Modelfile = "", graniteModelfile(weights)
		case "canary":
			server.Weights, server.Modelfile = "", write(folder, "Modelfile", strings.Replace(read(folder, "Modelfile"), "./canary.gguf", weights, 1))
		}
		return started(server.Start(ctx)).URL(), flags
	}
	if s.cache != "" {
		return llama(ctx, weights, "-ctk", s.cache, "-ctv", s.cache, "-fa", "on"), flags
	}
	return llama(ctx, weights), flags
}

var _ = Describe("Healthy servers raise no false alarm of fidelity", weekly, slowest, Ordered, ContinueOnFailure, func() {
	var runs string
	BeforeAll(func() { runs = filepath.Join(cmp.Or(os.Getenv("INFERDIFF_KEEP_RUNS"), GinkgoT().TempDir()), "healthy") })

	for i, s := range healthySetups {
		It("as "+s.String(), func(ctx context.Context) {
			// Each seed has one of the cases that test the direction. Ollama's template for SmolLM2 lacks its default system message.
			cases := []string{"short", "languages", "dialogue", "no-system"}
			if s.server == "ollama" {
				cases = cases[:3]
			}
			url, flags := s.start(ctx)
			var codes []int
			for n := range s.seeds {
				seed := strconv.Itoa(100*(i+1) + n)
				o := run(ctx, url, append(flags, "--seed", seed, "--filter", "fidelity/"+cases[n%len(cases)])...)
				Expect(os.CopyFS(filepath.Join(runs, s.String(), seed), os.DirFS(o.dir))).To(Succeed())
				codes = append(codes, o.Code)
			}
			Expect(codes).To(HaveEach(0))
		})
	}

	It("nor in cases that are drawn anew from those replies", func(ctx context.Context) {
		AddReportEntry("resampled", shell(ctx, checkout, `go run ./oracles/internal/resample -least '[SG]*_llama.cpp_Q8_0' "$1"`, runs))
	})
})
