package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// architecture is a model of tools/served_models.py, with a setting that no server may get wrong.
type architecture struct {
	name string
	// The setting's keys in GGUF and in config.json.
	gguf, config string
	// wrong is an int or a float64, as GGUF has it.
	wrong any
}

var architectures = []architecture{
	{"granitemoe", "granitemoe.expert_used_count", "num_experts_per_tok", 2},
	{"qwen3moe", "qwen3moe.expert_used_count", "num_experts_per_tok", 2},
	{"glm4moe", "glm4moe.expert_weights_scale", "routed_scaling_factor", 0.5},
	{"qwen3_5", "qwen35.rope.freq_base", "text_config.rope_parameters.rope_theta", 10.0},
	{"qwen3_5_moe", "qwen35moe.expert_used_count", "text_config.num_experts_per_tok", 1},
	{"qwen3_next", "qwen3next.expert_used_count", "num_experts_per_tok", 1},
	{"deepseek3", "deepseek2.expert_group_used_count", "topk_group", 3},
	{"glm4moelite", "deepseek2.rope.freq_base", "rope_theta", 100.0},
	{"glmmoedsa", "glm-dsa.expert_weights_scale", "routed_scaling_factor", 0.5},
	{"gpt-oss-mxfp4", "gpt-oss.attention.sliding_window", "sliding_window", 16},
	{"gemma3", "gemma3.attention.sliding_window", "text_config.sliding_window", 16},
	{"gemma4", "gemma4.attention.sliding_window", "text_config.sliding_window", 16},
	{"gemma4-experts", "gemma4.attention.sliding_window", "sliding_window", 16},
}

// mlx-lm is slow on a CPU. These are its slowest models, and those that are most like another.
var weeklyOnMLX = []string{"qwen3moe", "glm4moelite", "gemma3", "gemma4"}

// override is llama.cpp's spelling of the wrong setting.
func (a architecture) override() string {
	if _, whole := a.wrong.(int); whole {
		return fmt.Sprintf("%s=int:%d", a.gguf, a.wrong)
	}
	return fmt.Sprintf("%s=float:%g", a.gguf, a.wrong)
}

// withSetting copies a model's folder, and changes a setting that it has.
func withSetting(folder, key string, value any) string {
	GinkgoHelper()
	config, copied := read(folder, "config.json"), GinkgoT().TempDir()
	Expect(gjson.Get(config, key).Exists()).To(BeTrue(), config)
	config, err := sjson.Set(config, key, value)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.CopyFS(copied, os.DirFS(folder))).To(Succeed())
	write(copied, "config.json", config)
	return copied
}

// The specs share the models and mlx-lm's process, since Python takes longer to start than most of them to run.
var _ = Describe("A random model, copied by each server's own converter,", Label("nightly"), slow, Ordered, ContinueOnFailure, func() {
	var models, mlx string
	BeforeAll(func(ctx context.Context) {
		testassets.Need("llama-converter")
		mlx = started(servers.MLX{Program: testassets.Need("mlx/bin/mlx_lm.server")}.Start(ctx)).URL()
		models = GinkgoT().TempDir()
		shell(ctx, checkout, `OMP_NUM_THREADS=1 PYTHONPATH=tools/expected "$1" tools/served_models.py "$2"`, testassets.Need("transformers/bin/python"), models)
	})

	const short, long = "fidelity/short", "fidelity/long"
	onLlama := func(ctx context.Context, name, weights string, flags ...string) outcome {
		GinkgoHelper()
		return run(ctx, llama(ctx, weights, flags...), "--weights", weights, "--filter", name, "--max-prompt-tokens", "0")
	}
	onMLX := func(ctx context.Context, name, weights, served string) outcome {
		GinkgoHelper()
		return run(ctx, mlx, "--model", served, "--weights", weights, "--filter", name, "--max-prompt-tokens", "0")
	}
	passes := func(o outcome) {
		GinkgoHelper()
		o.expectPass()
		Expect(o.Results).To(ContainElement(And(HaveField("Oracle", "fidelity"), HaveField("Verdict", "pass"))))
	}
	// A reply that strays into a loop fails the case before fidelity has prompts enough for a verdict of its own.
	strays := func(o outcome) {
		GinkgoHelper()
		Expect(o.Code).To(Equal(1), o.Stderr)
		Expect(o.Results).To(ContainElement(And(HaveField("Oracle", "fidelity"),
			HaveField("Summary", ContainSubstring("stray")), HaveField("Figures", HaveKeyWithValue("flagged", BeNumerically(">", 0))))))
	}

	for _, a := range architectures {
		It("passes fidelity on llama.cpp as "+a.name+", and fails it with "+a.override(), func(ctx context.Context) {
			plain, quantized := filepath.Join(models, a.name, "BF16.gguf"), filepath.Join(models, a.name, "Q4_K_M.gguf")
			shell(ctx, models, `"$@" Q4_K_M 1`, testassets.Need("llama/bin/llama-quantize"), "--allow-requantize", plain, quantized)
			passes(onLlama(ctx, short, plain))
			passes(onLlama(ctx, short, quantized))
			strays(onLlama(ctx, short, quantized, "--override-kv", a.override()))
		})

		var schedule Labels
		if slices.Contains(weeklyOnMLX, a.name) {
			schedule = weekly
		}
		It(fmt.Sprintf("passes fidelity on mlx-lm as %s, and fails it with %s=%v", a.name, a.config, a.wrong), schedule, func(ctx context.Context) {
			folder := filepath.Join(models, a.name, "mlx")
			passes(onMLX(ctx, short, folder, folder))
			strays(onMLX(ctx, short, folder, withSetting(folder, a.config, a.wrong)))
		})
	}

	It("passes fidelity on mlx-lm as qwen3_5 in MXFP4, and fails it on the weights before quantizing", func(ctx context.Context) {
		folder := filepath.Join(models, "qwen3_5", "mlx-mxfp4")
		passes(onMLX(ctx, short, folder, folder))
		strays(onMLX(ctx, short, folder, filepath.Join(models, "qwen3_5", "mlx")))
	})

	It("keeps a hybrid's state over long prompts on both servers", func(ctx context.Context) {
		passes(onLlama(ctx, long, filepath.Join(models, "qwen3_next", "BF16.gguf"), "--ubatch-size", "100"))
		folder := filepath.Join(models, "qwen3_next", "mlx")
		passes(onMLX(ctx, long, folder, folder))
	})

	It("drops the keys that mlx-lm's indexer drops, and fails llama.cpp, which has none", func(ctx context.Context) {
		folder := filepath.Join(models, "glmmoedsa", "mlx")
		passes(onMLX(ctx, long, folder, folder))
		strays(onLlama(ctx, long, filepath.Join(models, "glmmoedsa", "BF16.gguf")))
	})
})
