package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// exportDerived makes a puppet or a miniature from MODEL, whose weights it does not read, and writes it to DIR.
func exportDerived[M interface{ Export(dir string) error }](
	cmd *cobra.Command, args []string, derive func(context.Context, checkpoint.Text) (M, error), describe func(out directions, made M, dir string),
) error {
	ctx, model, dir := cmd.Context(), args[0], args[1]
	if model == "" || dir == "" {
		return badInput(errors.New("MODEL and DIR cannot be empty"))
	}
	var made M
	text, err := checkpoint.OpenText(ctx, model)
	if err == nil {
		if made, err = derive(ctx, text); err != nil {
			err = fmt.Errorf("cannot make a %s of %q: %w", cmd.Name(), model, err)
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, checkpoint.ErrUnavailable):
		return err
	case err != nil:
		return badInput(err)
	}
	if dir, err = exportTo(dir, made.Export); err != nil {
		return err
	}
	out := directions{cmd.OutOrStdout()}
	out.say("Wrote the %s to %s", cmd.Name(), dir)
	describe(out, made, dir)
	return nil
}

// exportTo returns the absolute path, so that the commands which name it work from anywhere.
func exportTo(dir string, export func(dir string) error) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = export(dir)
	}
	if errors.Is(err, canary.ErrOccupied) {
		err = badInput(err)
	}
	return dir, err
}

// directions tell what was written and how to serve it. Names in them may come from a model's files.
type directions struct{ out io.Writer }

func (d directions) say(format string, args ...any) {
	fmt.Fprintln(d.out, printable.Line(fmt.Sprintf(format, args...)))
}

// recipe is a paragraph of shell commands.
func (d directions) recipe(heading string, commands ...[]string) {
	d.say("")
	d.say("%s:", heading)
	for _, command := range commands {
		d.say("  %s", shellescape.QuoteCommand(command))
	}
}

func runCommand(weights string) []string {
	return []string{"inferdiff", "run", "URL", "--weights", weights}
}
