package main

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/scenarios"
)

var schemas = map[string]func() any{
	"scenario":      func() any { return scenarios.Schema(oracles.Checks()) },
	"config":        func() any { return config.Schema() },
	"known-failing": func() any { return scenarios.KnownFailingSchema(oracles.Checks()) },
	"results":       func() any { return json.RawMessage(reports.Schema) },
}

func schemaText(name string) ([]byte, error) {
	text, err := json.MarshalIndent(schemas[name](), "", "  ")
	return append(text, '\n'), err
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "schema scenario|config|known-failing|results",
		Short:     "Print the JSON Schema of a file format",
		ValidArgs: slices.Sorted(maps.Keys(schemas)),
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := schemaText(args[0])
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
