package main

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

func newCanaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "canary",
		Short: "Work with the built-in test model",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "export DIR",
		Short: "Write the built-in test model for another server to load",
		Long: `Write the built-in test model to DIR as a Hugging Face folder, a GGUF file and an Ollama
Modelfile, with its draft model under DIR/draft, and canary-hybrid under DIR/hybrid. Nothing is
written if a file there differs.`,
		Example: "  inferdiff canary export canary-model",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return exportCanary(directions{cmd.OutOrStdout()}, args[0])
		},
	})
	return cmd
}

func exportCanary(out directions, dir string) error {
	if dir == "" {
		return badInput(errors.New("canary export needs the name of a folder"))
	}
	dir, err := exportTo(dir, canary.Export)
	if err != nil {
		return err
	}
	files, err := canary.Files()
	if err != nil {
		return err
	}

	out.say("Exported the canary to %s:", dir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		out.say("  %-30s %8s", name, humanize.Bytes(uint64(len(files[name]))))
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	out.recipe("Serve it with llama.cpp", []string{"llama-server", "--model", in(canary.GGUFPath), "--jinja"})
	out.recipe("Or add it to a running Ollama", []string{"ollama", "create", canary.Name, "--file", in(canary.ModelfilePath)})
	out.recipe("Then test the server", runCommand(canary.Name))
	out.recipe("To test recurrent state, experts and MTP, serve the hybrid instead",
		[]string{"llama-server", "--model", in(canary.HybridGGUFPath), "--jinja", "--spec-type", "draft-mtp"}, runCommand(canary.HybridName))
	return nil
}
