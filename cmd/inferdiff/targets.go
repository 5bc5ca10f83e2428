package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/commands/setup"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/table"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

func registerConfig(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "config", "", "the `file` that names targets (default "+config.Name+" in the current folder)")
}

func listTargets(cmd *cobra.Command, path string) error {
	file, err := config.Load(path)
	if err != nil {
		return badInput(err)
	}
	rows := [][]string{{config.Engine, canary.Name, setup.EngineDeclares.String(), "the bundled engine"}}
	for _, target := range file.Targets {
		rows = append(rows, []string{target.Name, printable.Line(target.WrittenWeights()), target.Declared.String(), printable.Line(target.Server)})
	}
	out := cmd.OutOrStdout()
	return table.Write(out, styleOf(cmd, out).Width, []string{"target", "weights", "declared", "server"}, rows)
}
