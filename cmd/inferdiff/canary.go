package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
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
Modelfile, with its draft model under DIR/draft. Nothing is written if a file there differs.`,
		Example: "  inferdiff canary export canary-model",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return exportCanary(cmd.OutOrStdout(), args[0]) },
	})
	return cmd
}

func exportCanary(out io.Writer, dir string) error {
	if dir == "" {
		return badInput(errors.New("canary export needs the name of a folder"))
	}
	dir, err := filepath.Abs(dir) // so that the commands work from anywhere
	if err != nil {
		return err
	}
	if err := canary.Export(dir); errors.Is(err, canary.ErrOccupied) {
		return badInput(err)
	} else if err != nil {
		return err
	}
	files, err := canary.Files()
	if err != nil {
		return err
	}

	fmt.Fprintf(out, "Exported the canary to %s:\n", printable.Line(dir))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(out, "  %-30s %8s\n", name, humanize.Bytes(uint64(len(files[name]))))
	}
	word := func(name string) string { return printable.Line(shellescape.Quote(filepath.Join(dir, name))) }
	fmt.Fprintf(out, "\nServe it with llama.cpp:\n  llama-server --model %s --jinja\n", word(canary.GGUFPath))
	fmt.Fprintf(out, "\nOr add it to a running Ollama:\n  ollama create %s --file %s\n", canary.Name, word(canary.ModelfilePath))
	return nil
}
