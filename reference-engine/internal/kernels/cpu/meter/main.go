// Command meter measures, for ci/bench, what no request to a server shows: the machine's limits, and attention by itself.
// It prints one JSON object, with a list of trials for each. ci/bench/README.md gives the method.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
)

func main() {
	threads := flag.Int("threads", 1, "threads that compute")
	trials := flag.Int("trials", 1, "timed trials of each measurement")
	tokens := flag.Int("tokens", 8000, "the length of the text for attention")
	cpuTime := flag.Bool("cpu-time", false, "count processor time, not the wall clock's")
	flag.Parse()
	now := func() time.Duration { return time.Duration(time.Now().UnixNano()) }
	if *cpuTime {
		now = processorTime
	}
	if err := run(*threads, *trials, *tokens, now); err != nil {
		fmt.Fprintln(os.Stderr, "meter:", err)
		os.Exit(1)
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A workload does its work once, and returns how much that was, in operations or in bytes.
type workload func() float64

func run(threads, trials, tokens int, now func() time.Duration) error {
	if min(threads, trials, tokens) < 1 {
		return errors.New("-threads, -trials and -tokens must be at least 1")
	}
	backend, err := cpu.New(cpu.Options{Threads: threads})
	if err != nil {
		return err
	}
	defer backend.Close()
	workloads := map[string]workload{"bandwidth": reading(threads)}
	if workloads["peak"], err = multiplying(threads); err != nil {
		return err
	}
	if workloads["attention"], err = attending(backend, tokens); err != nil {
		return err
	}

	perSecond := map[string][]float64{}
	for trial := range trials + 1 {
		for name, work := range workloads {
			start := now()
			if amount := work(); trial > 0 { // the first round warms up
				perSecond[name] = append(perSecond[name], amount/(now()-start).Seconds())
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(perSecond)
}
