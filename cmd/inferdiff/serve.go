package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inferdiff/inferdiff/internal/text/progress"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

// maxThreads is far above any machine's core count, and keeps a typing slip from exhausting memory.
const maxThreads = 1024

// maxCacheMiB keeps the size in bytes from overflowing.
const maxCacheMiB = 1 << 30

func newServeCommand() *cobra.Command {
	var options engine.Options
	var cacheMiB int
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a model with the reference engine",
		Long: `Serve a model with the reference engine, as an OpenAI-compatible server on 127.0.0.1.
It is ready when /health answers 200, takes any model name, and runs until interrupted.`,
		Example: "  inferdiff serve --ngram --draft canary\n  inferdiff serve --fault stale-kv\n  inferdiff serve --weights HuggingFaceTB/SmolLM2-135M-Instruct",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkServeFlags(options, cacheMiB); err != nil {
				return err
			}
			options.CacheBytes = max(int64(cacheMiB)<<20, 1) // To the engine, 0 means its default.
			return serveUntilInterrupted(cmd, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Weights, "weights", canary.Name, "the model: canary, canary-hybrid or puppet (built in), a folder, a GGUF file or a Hugging Face id")
	flags.IntVar(&options.Port, "port", 8080, "the port to listen on; 0 picks a free one")
	flags.IntVar(&options.Threads, "threads", 0, "threads to compute with (default: one per core)")
	registerDevice(flags, &options.Device)
	flags.IntVar(&cacheMiB, "cache-mib", engine.DefaultCacheBytes>>20, "memory for the prefix cache; 0 keeps only the latest sequence")
	flags.IntVar(&options.Parallel, "parallel", engine.DefaultParallel, "the most requests in a batch")
	flags.BoolVar(&options.NGram, "ngram", false, "speculate by copying from earlier in the prompt or reply")
	flags.StringVar(&options.Draft, "draft", "", "speculate with this smaller model; canary means the built-in model's own, and mtp the model's MTP head")
	flags.IntVar(&options.DraftTokens, "draft-tokens", engine.DefaultDraftTokens, "the longest draft")
	flags.IntVar(&options.DraftTree, "draft-tree", 0, "verify drafts as a tree of up to this many tokens (default: as a chain)")
	flags.StringVar(&options.KV, "kv", "", "round keys and values to f16, fp8, q8_0 or q4_0 (default: float32)")
	flags.IntVar(&options.Window, "window", 0, "attend to only this many of the latest tokens (default: all)")
	flags.IntVar(&options.CompressAbove, "compress-above", 0, "compress chat prompts of more than this many tokens (default: none)")
	flags.StringVar(&options.Fault, "fault", "", "reproduce a bug of real servers; \"inferdiff list\" names them")
	flags.Float64Var(&options.FaultRate, "fault-rate", 1, "the share of requests that the fault strikes")
	flags.Int64Var(&options.FaultSeed, "fault-seed", 0, "decides which requests those are")
	return cmd
}

func checkServeFlags(options engine.Options, cacheMiB int) error {
	for _, count := range []struct {
		flag               string
		value, least, most int
	}{
		{"port", options.Port, 0, math.MaxUint16},
		{"threads", options.Threads, 0, maxThreads},
		{"cache-mib", cacheMiB, 0, maxCacheMiB},
		{"parallel", options.Parallel, 1, engine.MaxParallel},
		{"draft-tokens", options.DraftTokens, 1, engine.MaxDraftTokens},
		{"draft-tree", options.DraftTree, 0, engine.MaxDraftTokens},
		{"window", options.Window, 0, math.MaxInt32},
		{"compress-above", options.CompressAbove, 0, math.MaxInt32},
	} {
		if count.value < count.least || count.value > count.most {
			return badInput(fmt.Errorf("--%s must be from %d to %d, not %d", count.flag, count.least, count.most, count.value))
		}
	}
	switch {
	case options.Weights == "":
		return badInput(errors.New("serve needs --weights to name canary, a folder, a GGUF file or a Hugging Face id"))
	case options.DraftTree > 0 && !options.NGram && options.Draft == "":
		return badInput(errors.New("--draft-tree needs a drafter: add --ngram or --draft"))
	case !engine.KnownKV(options.KV):
		return badInput(fmt.Errorf("--kv must be f16, fp8, q8_0 or q4_0, not %q", options.KV))
	}
	return cmp.Or(checkDevice(options.Device), checkFaultFlags(options))
}

func checkFaultFlags(options engine.Options) error {
	var names []string
	for _, fault := range engine.Faults() {
		names = append(names, fault.Name)
	}
	switch {
	case options.Fault != "" && !slices.Contains(names, options.Fault):
		return badInput(fmt.Errorf("there is no fault named %q: --fault takes one of %s", options.Fault, strings.Join(names, ", ")))
	case !(options.FaultRate > 0 && options.FaultRate <= 1):
		return badInput(fmt.Errorf("--fault-rate must be above 0 and at most 1, not %v", options.FaultRate))
	case options.Fault == "" && (options.FaultRate != 1 || options.FaultSeed != 0):
		return badInput(errors.New("--fault-rate and --fault-seed need --fault"))
	}
	return nil
}

func serveUntilInterrupted(cmd *cobra.Command, options engine.Options) error {
	if os.Getenv("GOGC") == "" {
		// The heap is mostly the tokenizer's tables, which cost little to scan. By default garbage would grow as large.
		defer debug.SetGCPercent(debug.SetGCPercent(25))
	}
	ctx := cmd.Context()
	reporter := progress.New(cmd.ErrOrStderr())
	defer reporter.Close()

	server, err := startEngine(ctx, options, reporter)
	if err != nil {
		if ctx.Err() != nil {
			return nil // An interrupt is how this command ends, during loading too.
		}
		return err
	}
	debug.FreeOSMemory() // Reading the tokenizer leaves more garbage than serving does.
	reporter.Status("")
	if options.Fault != "" {
		reporter.Println("replies are wrong on purpose, with the fault " + options.Fault)
	}
	reporter.Println("listening on " + server.URL())
	<-ctx.Done()
	return server.Close()
}
