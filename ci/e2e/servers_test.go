package e2e_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// settings are the variables that servers/inferdiff.yaml reads.
type settings map[string]string

func serverFile(name string) string {
	path, err := filepath.Abs(filepath.Join("servers", name))
	Expect(err).NotTo(HaveOccurred())
	return path
}

const hangUps = "poison{/hang-up-*,-retry}"

// knownTo returns the flags for a server's known defects. Ollama's deadlock comes by chance and spoils the later cases, so no list can hold it.
func knownTo(server string) []string {
	flags := []string{"--known-failing", serverFile(server + ".yaml")}
	if server == "ollama" {
		flags = append(flags, "--skip", hangUps)
	}
	return flags
}

// launched runs inferdiff on a server of servers/inferdiff.yaml, which inferdiff itself starts.
func launched(ctx context.Context, server string, variables settings, flags ...string) outcome {
	GinkgoHelper()
	testassets.Need(strings.NewReplacer("llama.cpp", "llama", "mlx-lm", "mlx").Replace(server))
	for name, value := range variables {
		GinkgoT().Setenv(name, value)
	}
	return run(ctx, server, append([]string{"--config", serverFile("inferdiff.yaml"), "--suite", "all"}, flags...)...)
}

func modelfile(text string) string {
	path := filepath.Join(GinkgoT().TempDir(), "Modelfile")
	Expect(os.WriteFile(path, []byte(text+"\nPARAMETER num_thread 1\n"), 0o600)).To(Succeed())
	return path
}

var _ = DescribeTable("Every suite on the canary has no failure but the known ones, and has all those, on", Label("nightly"), slowest,
	func(ctx context.Context, server, longest string) {
		folder := exportedCanary(ctx)
		template, err := os.ReadFile(filepath.Join(folder, "Modelfile"))
		Expect(err).NotTo(HaveOccurred())
		o := launched(ctx, server, settings{
			"MODEL": folder, "GGUF": filepath.Join(folder, "canary.gguf"), "CONTEXT": "10240",
			"MODELFILE": modelfile(strings.Replace(string(template), "FROM ./", "FROM "+folder+"/", 1)),
		}, append(knownTo(server), "--weights", "canary", "--max-prompt-tokens", longest)...)
		if kept := os.Getenv("INFERDIFF_KEEP_RUNS"); kept != "" {
			Expect(os.CopyFS(filepath.Join(kept, server), os.DirFS(o.dir))).To(Succeed())
		}
		o.expectPass()
		Expect(o.Results).NotTo(ContainElement(HaveField("UnexpectedPass", true)))
	},
	Entry(nil, "llama.cpp", "0"), Entry(nil, "ollama", "0"),
	// These read long prompts too slowly.
	Entry(nil, "transformers", "2700"), Entry(nil, "mlx-lm", "700"), Entry(nil, "llama-cpp-python", "2700"),
	Entry(nil, "vllm", "700"), Entry(nil, "sglang", "700"),
)

// mlx-lm is too slow for this model. Its defects show on the canary, above.
var _ = DescribeTable("On SmolLM2, inferdiff finds that", Label("nightly"),
	func(ctx context.Context, server string, changes settings, filter, oracle, summary string) {
		folder, gguf := testassets.Need("models/SmolLM2-135M-Instruct"), smolLM2("Q8_0")
		variables := settings{"MODEL": folder, "GGUF": gguf, "CONTEXT": "512", "FROM": gguf}
		maps.Copy(variables, changes)
		weights := gguf
		if slices.Contains([]string{"transformers", "mlx-lm"}, server) {
			weights = folder
		}
		if changes["FROM"] == "folder" {
			// Ollama does not follow the links of a hub snapshot.
			weights, variables["FROM"] = folder, GinkgoT().TempDir()
			Expect(execute(ctx, "cp", "-RL", folder+"/.", variables["FROM"]).Code).To(Equal(0))
		}
		if old := changes["LLAMA"]; old != "" {
			testassets.Need(old)
		}
		variables["MODELFILE"] = modelfile(fmt.Sprintf("FROM %s\nPARAMETER repeat_penalty 1", variables["FROM"]))
		launched(ctx, server, variables, "--weights", weights, "--max-prompt-tokens", "0", "--filter", filter).expectFailure(oracle, summary)
	},
	Entry("llama.cpp loses held-back text at the cap", "llama.cpp", nil, "stop/near-miss", "stop-strings", "text is lost"),
	Entry("llama.cpp gives drafted tokens no logprobs", "llama.cpp", settings{"FLAGS": strings.Join(ngram, " ")}, "logprobs/drafted", "sound-logprobs", "no alternatives"),
	Entry("llama.cpp ignores a forced call", "llama.cpp", nil, "tool-choice-forced/required", "tool-choice", "no tool is called"),

	Entry("llama.cpp 5649 drops the prompt's first token", "llama.cpp", settings{"LLAMA": "llama-5649"}, "fidelity/short", "fidelity", "stray from the reference"),
	Entry("llama.cpp 5649 ignores logit_bias", "llama.cpp", settings{"LLAMA": "llama-5649"}, "sampler/logit_bias", "sampler-settings", ""),
	Entry("llama.cpp 5649 cuts a long prompt", "llama.cpp", settings{"LLAMA": "llama-5649"}, "input-loss-overflow", "whole-prompt", "silently cut"),
	Entry("llama.cpp 6441 streams the start of a stop string", "llama.cpp", settings{"LLAMA": "llama-6441"}, "stop/inside", "stop-strings", "the start of the stop"),
	Entry("llama.cpp 6441 ignores max_completion_tokens", "llama.cpp", settings{"LLAMA": "llama-6441"}, "budget/max_completion_tokens", "token-cap", "max_completion_tokens"),

	Entry("Ollama ends a repetition with no finish reason", "ollama", nil, "frame-repetition", "well-formed", "no finish reason"),
	Entry("Ollama's entries have U+FFFD for bytes", "ollama", nil, "logprobs/wide", "sound-logprobs", "do not spell"),
	Entry("Ollama ignores max_completion_tokens", "ollama", nil, "budget/max_completion_tokens", "token-cap", "max_completion_tokens"),
	Entry("Ollama drops the default system message", "ollama", nil, "prompt/turns", "same-prompt", "differs from the model's"),
	Entry("Ollama's converter names the wrong pre-tokenizer", "ollama", settings{"FROM": "folder"}, "prompt/text", "same-prompt", "differs from the model's"),

	Entry("transformers keeps stop strings", "transformers", nil, "stop/inside", "stop-strings", "holds a stop string"),
	Entry("transformers ignores the temperature", "transformers", nil, "sampler/temperature", "sampler-settings", "is ignored"),

	Entry("llama-cpp-python loses split characters in a stream", "llama-cpp-python", nil, "detok/logprobs=true", "same-streamed", "several bytes"),
	Entry("llama-cpp-python passes the cap to finish a character", "llama-cpp-python", nil, "budget/wide", "token-cap", "tokens for a max_tokens"),
)
