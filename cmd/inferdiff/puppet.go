package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
			var template []byte
			if cmd.Flags().Changed("template") {
				var err error
				if template, err = readTemplate(templatePath); err != nil {
					return badInput(fmt.Errorf("--template: %w", err))
				}
			}
			return exportDerived(cmd, args, func(ctx context.Context, model checkpoint.Text) (*puppet.Puppet, error) {
				return puppet.New(ctx, model, string(template))
			}, describePuppet)
		},
	}
	cmd.Flags().StringVar(&templatePath, "template", "", "use the Jinja chat template in this `file`, and add the markers that the tokenizer lacks")
	return cmd
}

func readTemplate(path string) ([]byte, error) {
	template, err := os.ReadFile(path)
	if err == nil {
		template, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), template)
	}
	switch {
	case err != nil:
		return nil, err
	case len(template) == 0:
		return nil, fmt.Errorf("%q is empty", path)
	case json.Valid(template): // It would render, with the JSON around it in every prompt.
		return nil, fmt.Errorf("%q is JSON, not Jinja; save the template's own text, as `jq -j .chat_template tokenizer_config.json` prints it", path)
	}
	return template, nil
}

func describePuppet(out directions, made *puppet.Puppet, dir string) {
	out.say("  Format: %s", cmp.Or(made.Family, "unknown"))
	out.say("  A turn ends at: %s", strings.Join(made.Ends, " "))
	if made.Added != nil {
		out.say("  Markers added: %s", strings.Join(made.Added, " "))
	}
	for _, change := range made.Changes {
		out.say("  Unlike the model's tokenizer, %s", change)
	}
	for _, recipe := range made.Recipes(dir) {
		heading := "Serve it with " + recipe.Server
		if recipe.Caveat != "" {
			heading += " (" + recipe.Caveat + ")"
		}
		out.recipe(heading, recipe.Command)
		if recipe.Setting != "" {
			out.say("  Start the server with %s.", recipe.Setting)
		}
	}
	out.recipe("Then test the server, with --model "+puppet.Name+" for Ollama", runCommand(dir))
}
