package main

import (
	"cmp"
	_ "embed" // For the starter files.
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/system/output"
	"github.com/inferdiff/inferdiff/internal/text/printable"
)

var (
	//go:embed starter/inferdiff.yaml
	starterConfig []byte
	//go:embed starter/example.yaml
	starterScenario []byte
)

var schemaKind = output.Kind{Name: "a JSON Schema", Start: regexp.MustCompile(`^\s*\{\s*"\$(schema|defs)":`)}

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a commented inferdiff.yaml, an example scenario, and their schemas for editors",
		Long: `Write a commented inferdiff.yaml, an example scenario, and their schemas for editors.

Your own files are kept. Run it again after an upgrade to renew the schemas.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := cmp.Or(append(args, ".")...)
			if err := writeStarter(cmd, dir); err != nil {
				return err
			}
			next := shellescape.QuoteCommand(append(programWords(), "run", "--scenarios", filepath.Join(dir, "scenarios")))
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "\nTry the example on the bundled engine, and then add your server's name or URL:\n  %s\n", printable.Line(next))
			return err
		},
	}
}

func writeStarter(cmd *cobra.Command, dir string) error {
	write := func(name string, text []byte, unless ...string) error {
		for _, taken := range unless {
			if _, err := os.Lstat(filepath.Join(dir, taken)); err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "kept ", printable.Line(filepath.Join(dir, taken)))
				return err
			}
		}
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), output.File{Path: path, Kind: schemaKind}.Write(text)); err != nil {
			return err
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "wrote", printable.Line(path))
		return err
	}
	schemaNames := []string{"config", "scenario", "known-failing"}
	schemaPath := func(name string) string { return ".inferdiff/" + name + ".schema.json" }
	for _, name := range schemaNames {
		if err := (output.File{Path: filepath.Join(dir, schemaPath(name)), Kind: schemaKind}).CheckKind(); err != nil {
			return badInput(err)
		}
	}
	const example = "scenarios/example.yaml"
	if err := cmp.Or(write(config.Name, starterConfig, config.Name, "inferdiff.yml"), write(example, starterScenario, example)); err != nil {
		return err
	}
	for _, name := range schemaNames {
		text, err := schemaText(name)
		if err == nil {
			err = write(schemaPath(name), text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
