package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Finish runs a command that ends by itself, such as a build, for at most its Timeout, if it has one.
// failure says how it did not succeed. Whatever it leaves running is stopped.
func (c Command) Finish(ctx context.Context, log io.Writer) (failure string, err error) {
	s := &Server{grace: DefaultGrace}
	if err := s.spawn(c, Port, log); err != nil {
		return "", err
	}
	var overdue <-chan time.Time
	if c.Timeout > 0 {
		overdue = time.After(c.Timeout)
	}
	select {
	case <-s.group.exited:
		if state := s.group.main.ProcessState; !state.Success() {
			failure = state.String()
		}
	case <-overdue:
		failure = fmt.Sprintf("still running after %s", c.Timeout)
	case <-ctx.Done():
	}
	return failure, errors.Join(ctx.Err(), s.Stop())
}
