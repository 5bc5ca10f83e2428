package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/gpucheck"
)

type gpuCheckFlags struct {
	device, weights, python string
	steps                   []string
	shape                   gpucheck.Shape
	tokens                  int
	subject                 gpucheck.Subject
}

type gpuCheckStep struct {
	name string
	run  func(context.Context) (report string, err error)
}

func newGPUCheckCommand() *cobra.Command {
	f := gpuCheckFlags{shape: gpucheck.SmolLM2}
	cmd := &cobra.Command{
		Use:   "gpu-check",
		Short: "Compare a GPU's results with the CPU's, bit for bit, and time it",
		Long: `Compare a GPU's results with the CPU's, bit for bit, and time it. It needs no network, and nothing but the GPU's driver.

  kernels   compares each operation with the CPU's, on small shapes
  large     does so on shapes that keep a whole GPU busy
  logits    compares the logprobs of the canary, of generated models with every kind of block, and of --weights
  speed     times a generated model of SmolLM2-1.7B's shape, beside PyTorch if that is installed
  suite     runs the core suite
  selftest  runs the selftest

Every step runs even if an earlier one fails. It exits with 1 if any did, and with 4 if there is no GPU.`,
		Example: `  inferdiff gpu-check
  compute-sanitizer --tool racecheck inferdiff gpu-check --steps kernels`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.device, "device", "auto", "the `driver` to check: auto, cuda or opencl")
	flags.StringSliceVar(&f.steps, "steps", []string{"all"}, "run only the steps with these `names`")
	flags.StringVar(&f.weights, "weights", "", "also compare the logprobs of the model at this `path`")
	flags.IntVar(&f.shape.Layers, "layers", f.shape.Layers, "the generated model has `N` layers")
	flags.IntVar(&f.tokens, "tokens", f.shape.Context, "the generated model scores `N` tokens")
	flags.StringVar(&f.python, "python", "python3", "the `program` that has PyTorch")
	return cmd
}

func (f *gpuCheckFlags) run(cmd *cobra.Command, _ []string) error {
	steps, err := choose("step", f.steps, f.allSteps(cmd), func(step gpuCheckStep) string { return step.name })
	if err = errors.Join(err, f.check()); err != nil {
		return badInput(err)
	}
	if f.subject, err = gpucheck.Find(f.device); err != nil {
		return err
	}
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	var summary strings.Builder
	var verdict error
	for _, step := range steps {
		fmt.Fprintln(out, "==", step.name)
		started, result := time.Now(), "ok"
		report, err := step.run(ctx)
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted: %w", ctx.Err())
		}
		if err != nil {
			report, result, verdict = report+"\n"+err.Error(), "FAILED", &exitError{code: exitFail}
		}
		fmt.Fprintf(out, "%s\n\n", printable.Lines(strings.TrimSpace(report)))
		fmt.Fprintf(&summary, "%-6s %4.0f s  %s\n", result, time.Since(started).Seconds(), step.name)
	}
	fmt.Fprintf(out, "== %s\n%s", printable.Line(f.subject.String()), summary.String())
	return verdict
}

func (f *gpuCheckFlags) check() error {
	most := gpucheck.SmolLM2
	switch {
	case f.device != "auto" && f.device != "cuda" && f.device != "opencl":
		return fmt.Errorf("--device must be auto, cuda or opencl, not %q", f.device)
	case len(f.steps) == 0:
		return errors.New("--steps is empty")
	case f.shape.Layers < 1 || f.shape.Layers > most.Layers || f.tokens < 1 || f.tokens > most.Context:
		return fmt.Errorf("--layers must be from 1 to %d, and --tokens from 1 to %d", most.Layers, most.Context)
	}
	return nil
}

func (f *gpuCheckFlags) allSteps(cmd *cobra.Command) []gpuCheckStep {
	command := func(name string) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			args := []string{name, "--device", f.subject.API(), "--no-color=" + cmd.Flag("no-color").Value.String()}
			if code := execute(ctx, args, cmd.OutOrStdout(), cmd.ErrOrStderr()); code != exitPass {
				return "", fmt.Errorf("inferdiff %s exited with %d", name, code)
			}
			return "", nil
		}
	}
	return []gpuCheckStep{
		{"kernels", func(ctx context.Context) (string, error) { return f.subject.Kernels(ctx) }},
		{"large", func(ctx context.Context) (string, error) { return f.subject.LargeKernels(ctx) }},
		{"logits", f.logits},
		{"speed", func(ctx context.Context) (string, error) {
			return f.subject.Speed(ctx, f.shape, f.tokens, f.python)
		}},
		{"suite", command("run")},
		{"selftest", command("selftest")},
	}
}

func (f *gpuCheckFlags) logits(ctx context.Context) (string, error) {
	ofCanary, canaryErr := f.subject.Logits(ctx, canary.Name, 8192)
	ofFamilies, err := f.subject.Families(ctx, 300)
	report, err := ofCanary+"\n"+ofFamilies, errors.Join(canaryErr, err)
	if err != nil || f.weights == "" {
		return report, err
	}
	more, err := f.subject.Logits(ctx, f.weights, 300)
	return report + "\n" + more, err
}
