package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// clock gives the time since some moment in the past.
type clock func() (time.Duration, error)

func wallClock() clock {
	start := time.Now()
	return func() (time.Duration, error) { return time.Since(start), nil }
}

// cpuClock counts the processor time of a process and its descendants, as Ollama computes in a child. It needs Linux.
func cpuClock(pid int) clock {
	return func() (time.Duration, error) {
		const wholeProcess = 2 // as in clock_getcpuclockid(3)
		var spent unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|wholeProcess), &spent); err != nil {
			return 0, fmt.Errorf("reading the processor time of process %d: %w", pid, err)
		}
		total := time.Duration(spent.Nano())
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			children, _ := os.ReadFile(list) // A thread may have ended.
			for word := range strings.FieldsSeq(string(children)) {
				child, _ := strconv.Atoi(word)
				more, err := cpuClock(child)()
				if err != nil {
					return 0, err
				}
				total += more
			}
		}
		return total, nil
	}
}

func (c clock) time(work func() error) (time.Duration, error) {
	start, err := c()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	end, err := c()
	return end - start, err
}

func (o options) clockFor(pid int) clock {
	if o.cpuTime {
		return cpuClock(pid)
	}
	return wallClock()
}
