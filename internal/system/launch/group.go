package launch

import (
	"io"
	"os/exec"
	"time"
)

// processGroup is a server, its descendants, and a watchdog that leads the group.
type processGroup struct {
	main     *exec.Cmd
	exited   chan struct{} // closed when main has ended
	watchdog *exec.Cmd
	lifeline io.Closer
}

func closesWithin(channel <-chan struct{}, patience time.Duration) bool {
	select {
	case <-channel:
	case <-time.After(patience):
	}
	// With no patience both were ready, and either may have been chosen.
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// daemon returns a command whose life is tied to its group and not to a context.
func daemon(program string, arguments ...string) *exec.Cmd {
	return exec.Command(program, arguments...) //nolint:noctx // It outlives the call that starts it.
}
