package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/runner/internal/store"
)

const (
	// maxCrashRestarts keeps a server that dies on everything from being loaded once for each case.
	maxCrashRestarts = 5
	// exitPatience covers the moment between a process closing its sockets and its exit.
	exitPatience = time.Second
	tailLines    = 12
)

// Starter starts a server and returns once it is ready. The context bounds only that wait.
// What is written to log, until Stop returns, is kept in the run folder.
type Starter func(ctx context.Context, log io.Writer) (Server, error)

// Server is a server that a Starter has started.
type Server struct {
	URL  string
	Stop func() error
	// Digest, if set, changes with the server's program and flags, so that a resumed run can tell.
	Digest string
	// Ended, if set, says how the server's process ended, or "" if it still runs after patience.
	Ended func(patience time.Duration) string
}

// life is the state of a target that the run starts and stops.
type life struct {
	server *Server // nil unless it runs
	log    *os.File
	// logName is the latest start's log within the run folder, or "" once that is known to be empty.
	logName string
	crashes int
	// restartFor is why the next case needs a new server, or "".
	restartFor string
}

// start starts a target's server. After an error the caller must still stop it.
func (s *session) start(ctx context.Context, t *target) (err error) {
	if s.Dir, err = store.MakeFolder(s.Dir, s.run.Started); err != nil {
		return err
	}
	if t.log, t.logName, err = store.CreateLog(s.Dir, t.Name); err != nil {
		return err
	}
	s.Progress.Status(fmt.Sprintf("starting %s; its log is %s", t.Name, t.log.Name()))
	server, err := t.given.Start(ctx, t.log)
	if err != nil {
		return err
	}
	t.server, t.gone, t.LaunchDigest = &server, "", server.Digest
	t.client, err = s.newClient(t, server.URL)
	return err
}

// stop stops a target's server, if it runs, and closes its log.
func (s *session) stop(t *target) {
	var err error
	if t.server != nil {
		s.Progress.Status("stopping " + t.Name)
		err, t.server = t.server.Stop(), nil
	}
	if t.log != nil {
		if t.writtenLog() == "" {
			t.logName = ""
			// The folder of logs goes too, if this was the only one.
			_, _ = os.Remove(t.log.Name()), syscall.Rmdir(filepath.Dir(t.log.Name()))
		}
		err, t.log = errors.Join(err, t.log.Close()), nil
	}
	if err != nil {
		s.troubles = append(s.troubles, fmt.Errorf("stopping %s: %w", t.Name, err))
	}
}

// writtenLog names the latest start's log, if anything is in it.
func (t *target) writtenLog() string {
	if t.log != nil {
		if info, err := t.log.Stat(); err == nil && info.Size() == 0 {
			return ""
		}
	}
	return t.logName
}

// giveUp stops a server that could not be brought up. Its remaining cases are errors.
func (s *session) giveUp(t *target, what string, cause error) {
	s.stop(t)
	t.gone = fmt.Sprintf("%s: %v", what, cause)
	s.troubles = append(s.troubles, StartError{s.withLogTail(t, fmt.Errorf("%s %s: %w", t.Name, what, cause))})
}

func (s *session) withLogTail(t *target, trouble error) error {
	if tail := s.logTail(t); len(tail) > 0 {
		for i, line := range tail {
			tail[i] = printable.Line(line)
		}
		trouble = fmt.Errorf("%w\nits log, %s, ends:\n    %s", trouble, filepath.Join(s.Dir, t.logName), strings.Join(tail, "\n    "))
	}
	return trouble
}

func (s *session) logTail(t *target) []string {
	const longestLine = 300
	if t.logName == "" {
		return nil
	}
	tail := launch.Tail(filepath.Join(s.Dir, t.logName), tailLines)
	for i, line := range tail {
		tail[i] = printable.Shorten(strings.ToValidUTF8(line, "\uFFFD"), longestLine)
	}
	return tail
}

// ended says how the target's process ended, or "" if it runs or is not ours.
func (t *target) ended(patience time.Duration) string {
	if t.server == nil || t.server.Ended == nil {
		return ""
	}
	return t.server.Ended(patience)
}

// bury stops a server that has died or hangs, and has the next case start another, up to a limit.
func (s *session) bury(t *target, restartFor string) {
	s.stop(t)
	if t.crashes++; t.crashes <= maxCrashRestarts {
		t.restartFor = restartFor
	} else {
		t.gone = fmt.Sprintf("stopped answering %d times, and is not restarted again", t.crashes)
	}
}

// refresh gives the next case a new server if it needs one, and returns why it did.
func (s *session) refresh(ctx context.Context, t *target) string {
	if how := t.ended(0); how != "" {
		reason := fmt.Sprintf("it ended after its last reply (%s)", how)
		if log := t.writtenLog(); log != "" {
			reason += "; see " + log + " in the run folder"
		}
		s.bury(t, reason)
	}
	reason := t.restartFor
	if reason == "" {
		return ""
	}
	t.restartFor = ""
	s.stop(t)
	s.Progress.Println(fmt.Sprintf("restarting %s, as %s", t.Name, reason))
	if err := s.start(ctx, t); err != nil {
		if ctx.Err() == nil {
			s.giveUp(t, "did not start again", err)
		}
		return ""
	}
	return reason
}

// closeCase adds what became of a started server to the end of a case.
func (s *session) closeCase(t *target, name string, end *history.End) {
	if t.server != nil && t.gone != "" {
		s.bury(t, "it stopped answering in "+name)
		end.LogTail = s.logTail(t)
	}
	end.Log = t.writtenLog()
}
