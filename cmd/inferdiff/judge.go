package main

import (
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
)

func newJudgeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "judge RUN",
		Short: "Judge a stored run again, offline",
		Long: `Judge a stored run again, offline.

It needs only the run folder: no server, no weights and no scenario files. It prints the table,
writes results.json anew, and exits as run does.`,
		Example: "  inferdiff judge inferdiff-runs/latest",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			outcome, err := judge.Stored(args[0])
			return conclude(cmd, outcome, err, nil)
		},
	}
}
