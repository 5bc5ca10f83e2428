package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

func newPuppetCommand() *cobra.Command {
	var templatePath string
	cmd := &cobra.Command{
		Use:   "puppet MODEL DIR",
		Short: "Write a model that says what it is told, with MODEL's tokenizer and template",
		Long: `Write a tiny model that says exactly what its prompt spells out, to DIR as a Hugging Face folder,
a GGUF file and an Ollama Modelfile. MODEL is a hub id, a folder, a GGUF file or canary, and its
weights are not read. Nothing is written if a file in DIR differs.`,
		Example: "  inferdiff puppet ibm-granite/granite-4.0-350m granite-puppet\n  inferdiff puppet canary my-puppet --template chat_template.jinja",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" || args[1] == "" || cmd.Flags().Changed("template") && templatePath == "" {
				return badInput(errors.New("MODEL, DIR and --template cannot be empty"))
			}
			return exportPuppet(cmd, args[0], args[1], templatePath)
		},
	}
	cmd.Flags().StringVar(&templatePath, "template", "", "use the Jinja chat template in this `file`, and add the markers that the tokenizer lacks")
	return cmd
}

func exportPuppet(cmd *cobra.Command, model, dir, templatePath string) error {
	var template []byte
	if templatePath != "" {
		var err error
		if template, err = os.ReadFile(templatePath); err != nil {
			return badInput(fmt.Errorf("--template: %w", err))
		} else if len(template) == 0 {
			return badInput(fmt.Errorf("--template: %q is empty", templatePath))
		}
	}
	text, err := openText(cmd.Context(), model)
	if err != nil {
		return err
	}
	made, err := puppet.New(cmd.Context(), text, string(template))
	if cmd.Context().Err() != nil {
		return cmd.Context().Err()
	} else if err != nil {
		return badInput(fmt.Errorf("cannot make a puppet of %q: %w", model, err))
	}
	if dir, err = exportTo(dir, made.Export); err == nil {
		describePuppet(cmd.OutOrStdout(), made, dir)
	}
	return err
}

// openText reads a model's settings, tokenizer and template, and none of its weights.
func openText(ctx context.Context, model string) (checkpoint.Text, error) {
	text, err := checkpoint.OpenText(ctx, model)
	if err == nil || errors.Is(err, checkpoint.ErrUnavailable) || ctx.Err() != nil {
		return text, cmp.Or(err, ctx.Err())
	}
	return text, badInput(err)
}

// exportTo returns the absolute path, so that the commands which name it work from anywhere.
func exportTo(dir string, export func(dir string) error) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = export(dir)
	}
	if errors.Is(err, puppet.ErrOccupied) {
		err = badInput(err)
	}
	return dir, err
}

func describePuppet(out io.Writer, made *puppet.Puppet, dir string) {
	say := func(format string, args ...any) { fmt.Fprintln(out, printable.Line(fmt.Sprintf(format, args...))) }
	say("Wrote the puppet to %s", dir)
	say("  Format: %s", cmp.Or(made.Family, "unknown"))
	say("  A turn ends at: %s", strings.Join(made.Ends, " "))
	if made.Added != nil {
		say("  Markers added: %s", strings.Join(made.Added, " "))
	}
	for _, change := range made.Changes {
		say("  Unlike the model's tokenizer, %s", change)
	}
	for _, recipe := range made.Recipes(dir) {
		say("")
		if recipe.Caveat == "" {
			say("Serve it with %s:", recipe.Server)
		} else {
			say("Serve it with %s (%s):", recipe.Server, recipe.Caveat)
		}
		say("  %s", shellescape.QuoteCommand(recipe.Command))
		if recipe.Setting != "" {
			say("  Start the server with %s.", recipe.Setting)
		}
	}
	say("")
	say("Then test the server, with --model %s for Ollama:", puppet.Name)
	say("  inferdiff run URL --weights %s", shellescape.Quote(dir))
}
