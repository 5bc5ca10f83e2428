package e2e_test

import (
	"context"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// llama.cpp 9222 has no indexer, and ignores YaRN's truncate.
var asLlamaCppHasIt = strings.NewReplacer(`"index_topk": 24`, `"index_topk": 2048`, `"truncate": false`, `"truncate": true`)

// miniatureOf returns the GGUF file of a tiny model's miniature, with the canary's tokenizer.
func miniatureOf(ctx context.Context, tiny string) string {
	GinkgoHelper()
	model, folder := GinkgoT().TempDir(), GinkgoT().TempDir()
	config := read(filepath.Join(checkout, "reference-engine/internal/model/testdata/tiny", tiny, "safetensors"), "config.json")
	write(model, "config.json", asLlamaCppHasIt.Replace(config))
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		write(model, name, read(filepath.Join(checkout, "reference-engine/canary/model"), name))
	}
	Expect(execute(ctx, program, "miniature", model, folder).Code).To(Equal(0))
	return filepath.Join(folder, "miniature.gguf")
}

var _ = DescribeTable("A miniature passes on llama.cpp, and fails with one setting overridden", Label("nightly"), slow,
	func(ctx context.Context, tiny, override string) {
		weights := miniatureOf(ctx, tiny)
		flags := []string{"--weights", weights, "--filter", "fidelity/short"}
		// llama.cpp trims the space with which these replies begin, and the token to ban has it.
		healthy := run(ctx, llama(ctx, weights), append(flags, "--suite", "all", "--filter", "sampler/logit_bias")...)
		healthy.expectPass()
		Expect(healthy.Results).To(ContainElement(And(HaveField("Oracle", "fidelity"), HaveField("Verdict", "pass"))))
		run(ctx, llama(ctx, weights, "--override-kv", override), flags...).expectFailure("fidelity", "stray from the reference")
	},
	EntryDescription("%s, %s"),
	Entry(nil, "llama3", "llama.rope.freq_base=float:1000"),
	Entry(nil, "qwen2", "qwen2.rope.freq_base=float:30"),
	Entry(nil, "qwen3", "qwen3.rope.freq_base=float:30"),
	Entry(nil, "smollm3", "smollm3.rope.scaling.factor=float:2"),
	Entry(nil, "ministral3", "mistral3.rope.freq_base=float:1000"),
	Entry(nil, "granite", "granite.residual_scale=float:1"),
	Entry(nil, "granitemoe", "granitemoe.expert_used_count=int:2"),
	Entry(nil, "qwen3moe", "qwen3moe.expert_used_count=int:2"),
	Entry(nil, "glm4moe", "glm4moe.expert_weights_scale=float:1"),
	Entry(nil, "gpt-oss", "gpt-oss.attention.sliding_window=int:16"),
	Entry(nil, "gemma3", "gemma3.attention.sliding_window=int:16"),
	Entry(nil, "gemma4", "gemma4.attention.sliding_window=int:16"),
	Entry(nil, "gemma4-experts", "gemma4.expert_used_count=int:1"),
	Entry(nil, "qwen3_5", "qwen35.rope.freq_base=float:10"),
	Entry(nil, "qwen3_5_moe", "qwen35moe.expert_used_count=int:1"),
	Entry(nil, "qwen3_next", "qwen3next.expert_used_count=int:1"),
	Entry(nil, "deepseek3", "deepseek2.expert_group_used_count=int:1"),
	Entry(nil, "glm4moelite", "deepseek2.expert_weights_norm=bool:false"),
	Entry(nil, "glmmoedsa", "glm-dsa.expert_weights_scale=float:1"),
)
