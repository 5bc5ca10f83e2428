package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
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
			model, dir := args[0], args[1]
			if model == "" || dir == "" {
				return badInput(errors.New("MODEL and DIR cannot be empty"))
			}
			text, err := openText(cmd.Context(), model)
			if err != nil {
				return err
			}
			made, err := miniature.New(cmd.Context(), text, seed)
			if cmd.Context().Err() != nil {
				return cmd.Context().Err()
			} else if err != nil {
				return badInput(fmt.Errorf("cannot make a miniature of %q: %w", model, err))
			}
			if dir, err = exportTo(dir, made.Export); err == nil {
				describeMiniature(cmd.OutOrStdout(), made, dir)
			}
			return err
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 0, "the `number` from which the weights are drawn")
	return cmd
}

func describeMiniature(out io.Writer, made *miniature.Miniature, dir string) {
	say := func(format string, args ...any) { fmt.Fprintln(out, printable.Line(fmt.Sprintf(format, args...))) }
	say("Wrote the miniature to %s", dir)
	say("  %s: %d layers of width %d, %d tokens, %.1f MB of weights",
		made.Architecture, made.Layers, made.Width, made.Tokens, float64(len(made.Files["model.safetensors"]))/1e6)
	for _, change := range made.Changes {
		say("  %s", change)
	}
	if made.NoGGUF != nil {
		say("  There is no %s: %v", miniature.GGUFPath, made.NoGGUF)
	}
	recipe := func(server, weights string, command ...string) {
		say("")
		say("Serve it with %s, and test that:", server)
		say("  %s", shellescape.QuoteCommand(command))
		say("  inferdiff run URL --weights %s", shellescape.Quote(weights))
	}
	if file := filepath.Join(dir, miniature.GGUFPath); made.NoGGUF == nil {
		recipe("llama.cpp", file, "llama-server", "--model", file, "--jinja", "--ctx-size", "8192")
	}
	recipe("vLLM", dir, "vllm", "serve", dir, "--max-model-len", "8192")
	recipe("mlx-lm", dir, "mlx_lm.server", "--model", dir)
}
