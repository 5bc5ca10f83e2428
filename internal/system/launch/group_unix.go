//go:build unix

package launch

import (
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

// watchdogScript waits for its input to close, which the kernel sees to however this process
// dies, and then kills its own process group. Linux's parent-death signal would reach only the
// server and not the runner that Ollama starts, and macOS has no such signal.
const watchdogScript = `trap '' TERM; read -r _; [ -z "$1" ] || rm -rf "$1"; kill -s KILL 0`

// startGroup starts main in a new process group. If this process dies, the group is killed and
// scratch, unless it is "", is removed.
func startGroup(main *exec.Cmd, scratch string) (*processGroup, error) {
	watchdog := daemon("/bin/sh", "-c", watchdogScript, "watchdog", scratch)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}

	group := &processGroup{main: main, exited: make(chan struct{}), watchdog: watchdog, lifeline: lifeline}
	main.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := main.Start(); err != nil {
		close(group.exited)
		group.stop(0, nil)
		return nil, err
	}
	go func() {
		_ = main.Wait() // The outcome is in main.ProcessState.
		close(group.exited)
	}()
	return group, nil
}

// stop asks the group to end, and after grace kills what is left. A shell ends at once while its
// children still tidy up, so it also waits for silent, which closes when none of them can print.
// The watchdog is reaped last, so the group's id cannot have passed to another process when it is signalled.
func (g *processGroup) stop(grace time.Duration, silent <-chan struct{}) {
	id, deadline := g.watchdog.Process.Pid, time.Now().Add(grace)
	// Signalling fails only if the group has already gone, and the watchdog always dies by signal.
	_ = syscall.Kill(-id, syscall.SIGTERM)
	closesWithin(g.exited, grace)
	closesWithin(silent, time.Until(deadline))
	_ = syscall.Kill(-id, syscall.SIGKILL)
	if g.main.Process != nil {
		_ = g.main.Process.Kill() // It may have left the group.
	}
	<-g.exited
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait()
}
