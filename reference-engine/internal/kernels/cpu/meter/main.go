// Command meter measures, for ci/bench, what no request to a server shows: the machine's limits, and attention by itself.
// It prints one JSON object, with a list of trials for each. ci/bench/README.md gives the method.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/cpu"
)

func main() {
	threads := flag.Int("threads", 1, "threads that compute")
	trials := flag.Int("trials", 1, "timed trials of each measurement")
	tokens := flag.Int("tokens", 8000, "the length of the text for attention")
	flag.Parse()
	if err := run(*threads, *trials, *tokens); err != nil {
		fmt.Fprintln(os.Stderr, "meter:", err)
		os.Exit(1)
	}
}

// A workload does its work once, and returns how much that was, in operations or in bytes.
type workload func() float64

func run(threads, trials, tokens int) error {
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
			start := time.Now()
			if amount := work(); trial > 0 { // the first round warms up
				perSecond[name] = append(perSecond[name], amount/time.Since(start).Seconds())
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(perSecond)
}
