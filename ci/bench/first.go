package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// measureFirstCommand times the README's first command, less its build.
func measureFirstCommand(ctx context.Context, o options, stdout io.Writer) (missed, err error) {
	if o.firstRuns == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "inferdiff-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var wall, processor []float64
	for run := range o.firstRuns {
		command, started := exec.CommandContext(ctx, o.inferdiff, "run", "--out", fmt.Sprintf("%s/%d", dir, run)), time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("inferdiff run: %w\n%s", err, output)
		}
		wall = append(wall, time.Since(started).Seconds())
		processor = append(processor, (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())
	}
	if median(wall) > firstCommandSeconds {
		missed = fmt.Errorf("%w: inferdiff run takes %.1f s, not %d", errMissed, median(wall), firstCommandSeconds)
	}
	_, err = fmt.Fprintf(stdout, "\ninferdiff run reaches its verdict in %s s, and %s s of processor time; the target is %d s\n",
		spread(wall), spread(processor), firstCommandSeconds)
	return missed, err
}
