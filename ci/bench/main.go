// Command bench measures the reference engine beside llama.cpp, Ollama, PyTorch and the machine's limits, in one run.
// It runs from the root of the checkout. ci/bench/README.md gives the method.
//
// It exits with 1 if the engine misses a target, and with 2 if it could not measure.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/inferdiff/inferdiff/internal/text/progress"
)

type options struct {
	inferdiff, llama, ollama, python string
	weights                          []string
	threads, trials                  int
	lengths                          []int
	decodeTokens                     int
	attentionTokens                  int
	scoringTokens, memoryTokens      int
	firstRuns                        int
	cpuTime                          bool
	delay                            time.Duration
}

// longestTimed is the most tokens that a timed request holds at once.
func (o options) longestTimed() int {
	return max(slices.Max(o.lengths)+1, countingPromptLimit+o.decodeTokens)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(ctx, o, os.Stdout, os.Stderr)
	}
	stop()
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "bench:", err)
	if errors.Is(err, errMissed) {
		os.Exit(1)
	}
	os.Exit(2)
}

func parseOptions(arguments []string) (options, error) {
	var o options
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.StringVar(&o.inferdiff, "inferdiff", "inferdiff", "the inferdiff program")
	flags.StringVar(&o.llama, "llama", "", "a llama-server that was compiled for this CPU")
	flags.StringVar(&o.ollama, "ollama", "ollama", "the ollama program, or \"\" to leave it out")
	flags.StringVar(&o.python, "python", "python3", "a Python that has PyTorch, transformers and gguf, or \"\" to leave it out")
	prefix := flags.String("model", "", "measure the files `PREFIX`-TYPE.gguf")
	types := flags.StringSlice("types", []string{"BF16", "Q8_0", "Q4_K_M"}, "the types for --model")
	flags.StringArrayVar(&o.weights, "weights", nil, "measure this GGUF `file` or safetensors folder instead; may be repeated")
	folders := flags.StringArray("folder", nil, "beside --model, also measure the prefill of this safetensors `folder`; may be repeated")
	flags.IntVar(&o.threads, "threads", runtime.GOMAXPROCS(0), "threads for each side")
	flags.BoolVar(&o.cpuTime, "cpu-time", false, "count the servers' processor time, as suits a busy machine; needs Linux and --threads 1")
	flags.IntVar(&o.trials, "trials", 7, "timed trials of each measurement")
	flags.IntSliceVar(&o.lengths, "lengths", []int{512, 4096}, "prompt lengths for prefill, in tokens")
	flags.IntVar(&o.decodeTokens, "decode", 64, "tokens to generate for decode; 0 leaves it out")
	flags.IntVar(&o.attentionTokens, "attention", 8000, "tokens for attention by itself")
	flags.IntVar(&o.memoryTokens, "memory", 8192, "tokens to score for peak memory; 0 leaves it out")
	flags.IntVar(&o.scoringTokens, "scoring", 512, "tokens to score with a control and without; 0 leaves it out")
	flags.IntVar(&o.firstRuns, "first-runs", 3, "timed runs of the README's first command")
	flags.DurationVar(&o.delay, "delay", time.Second, "what a reply takes, for the time to a verdict; 0 leaves that out")
	if err := flags.Parse(arguments); err != nil {
		return o, err
	}
	if len(o.weights) == 0 && *prefix != "" {
		for _, name := range *types {
			o.weights = append(o.weights, *prefix+"-"+name+".gguf")
		}
		o.weights = append(o.weights, *folders...)
	}
	counts := append(slices.DeleteFunc([]int{o.decodeTokens, o.scoringTokens, o.memoryTokens}, func(n int) bool { return n == 0 }), o.attentionTokens)
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(o.weights) == 0:
		return o, errors.New("nothing to measure: give --weights, or --model with at least one of --types")
	case o.threads < 1 || o.trials < 1:
		return o, errors.New("--threads and --trials must be at least 1")
	case o.cpuTime && o.threads > 1:
		return o, errors.New("--cpu-time needs --threads 1, since threads that wait for one another use processor time")
	case o.firstRuns < 0:
		return o, errors.New("--first-runs must be at least 0")
	case len(o.lengths) == 0 || slices.Min(append(counts, o.lengths...)) < shortestMeasurement:
		return o, fmt.Errorf("--lengths, --decode, --attention, --scoring and --memory must be at least %d", shortestMeasurement)
	}
	return o, nil
}

// run prints each part as it ends, since the whole can take hours.
func run(ctx context.Context, o options, stdout, stderr io.Writer) error {
	var models []model
	for _, path := range o.weights {
		m, err := readModel(path)
		if err != nil {
			return err
		}
		if longest := max(o.longestTimed(), o.scoringTokens, o.memoryTokens); longest > m.contextLength {
			return fmt.Errorf("%d tokens do not fit %s, whose context is %d", longest, m.title(), m.contextLength)
		}
		models = append(models, m)
	}

	reporter := progress.New(stderr)
	reporter.Status("measuring the machine, and attention")
	limits, err := measureMachine(ctx, o)
	reporter.Close()
	if err != nil {
		return err
	}
	unit := "second"
	if o.cpuTime {
		unit = "second of processor time"
	}
	fmt.Fprintf(stdout, "Threads: %d. Speeds are tokens a %s: the median (range) of %d trials.\n\n%s\n", o.threads, unit, o.trials, limits)
	misses := []error{limits.judge()}

	for _, m := range models {
		reporter := progress.New(stderr)
		r, err := measureModel(ctx, o, m, func(status string) { reporter.Status(m.title() + ": " + status) })
		reporter.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", m.title(), err)
		}
		if err := limits.remeasure(ctx, o); err != nil {
			return err
		}
		if err := r.print(stdout, limits); err != nil {
			return err
		}
		misses = append(misses, r.judge(limits))
	}
	slow, err := measureVerdicts(ctx, o, stdout)
	if err != nil {
		return err
	}
	missed, err := measureFirstCommand(ctx, o, stdout)
	if err != nil {
		return err
	}
	return errors.Join(append(misses, slow, missed)...)
}
