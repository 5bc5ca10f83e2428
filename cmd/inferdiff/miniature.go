package main

import (
	"context"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/miniature"
)

func newMiniatureCommand() *cobra.Command {
	var seed uint64
	cmd := &cobra.Command{
		Use:   "miniature MODEL DIR",
		Short: "Write a small random model with MODEL's architecture",
		Long: `Write a model of random weights and at most tens of megabytes, with MODEL's architecture,
tokenizer and template, to DIR as a Hugging Face folder and a GGUF file. MODEL is a hub id or a
folder, and its weights are not read. Nothing is written if a file in DIR differs.`,
		Example: "  inferdiff miniature ibm-granite/granite-3.1-1b-a400m-instruct granite-miniature",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return exportDerived(cmd, args, func(ctx context.Context, model checkpoint.Text) (*miniature.Miniature, error) {
				return miniature.New(ctx, model, seed)
			}, describeMiniature)
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 0, "the `number` from which the weights are drawn")
	return cmd
}

func describeMiniature(out directions, made *miniature.Miniature, dir string) {
	out.say("  %s: %d layers of width %d, %d tokens, %.1f MB of weights",
		made.Architecture, made.Layers, made.Width, made.Tokens, float64(len(made.Files["model.safetensors"]))/1e6)
	for _, change := range made.Changes {
		out.say("  %s", change)
	}
	if made.NoGGUF != nil {
		out.say("  There is no %s: %v", miniature.GGUFPath, made.NoGGUF)
	}
	recipe := func(server, weights string, command ...string) {
		out.recipe("Serve it with "+server+", and test that", command, runCommand(weights))
	}
	window := strconv.Itoa(min(8192, made.ContextLength)) // vLLM refuses more than the model has.
	if file := filepath.Join(dir, miniature.GGUFPath); made.NoGGUF == nil {
		recipe("llama.cpp", file, "llama-server", "--model", file, "--jinja", "--ctx-size", window)
	}
	recipe("vLLM", dir, "vllm", "serve", dir, "--max-model-len", window)
	recipe("mlx-lm", dir, "mlx_lm.server", "--model", dir)
}
