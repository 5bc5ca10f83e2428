//go:build !unix

package launch

import (
	"errors"
	"os/exec"
	"time"
)

func startGroup(*exec.Cmd, string) (*processGroup, error) {
	return nil, errors.New("launching a server needs a Unix system; start it yourself and give its URL")
}

func (*processGroup) stop(time.Duration, <-chan struct{}) {}
