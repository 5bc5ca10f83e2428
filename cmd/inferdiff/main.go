// Command inferdiff tests LLM inference servers for wrong output that comes with HTTP 200.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/secret"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one kills the process as usual.
	context.AfterFunc(ctx, stop)
	code := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "inferdiff",
		Short:         "Differential regression tests for LLM inference servers",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newRunCommand(), newJudgeCommand(), newReportCommand(), newExplainCommand(), newReduceCommand(), newBisectCommand(), newListCommand(),
		newInitCommand(), newSchemaCommand(), newWeightsCommand(), newServeCommand(), newSelftestCommand(), newCanaryCommand(), newPuppetCommand(), newMiniatureCommand(),
		newGPUCheckCommand(), newVersionCommand(),
	)
	root.PersistentFlags().Bool("no-color", false, "print no colours, as when NO_COLOR is set")
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Cobra reports bad commands, flags and arguments before this hook runs.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateRequiredFlags()
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitPass
	}
	if !started {
		err = badInput(fmt.Errorf("%w\nsee '%s --help'", err, cmd.CommandPath()))
	}
	exit := &exitError{code: exitCouldNotRun, cause: err}
	errors.As(err, &exit)
	if exit.cause != nil {
		fmt.Fprintln(stderr, "inferdiff:", printable.Lines(secret.HideInURLs(err.Error())))
	}
	// The words are searched, since a mistake before the flag keeps it from being parsed.
	if on, _ := cmd.Flags().GetBool(gitBisectFlag); on || slices.Contains(args, "--"+gitBisectFlag) {
		return forGitBisect(exit.code, ctx.Err() != nil)
	}
	return exit.code
}
