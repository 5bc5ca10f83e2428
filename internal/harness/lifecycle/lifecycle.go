// Package lifecycle looks after a server that a run launches: its start, its log, its restarts and its end.
package lifecycle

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
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/internal/system/launch"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/progress"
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

// StartError says that a server which the run was to start did not start, or did not answer once it had.
type StartError struct{ error }

// Supervisor starts, restarts and stops one server. Without a Starter it only keeps Gone.
type Supervisor struct {
	Name    string
	Starter Starter
	// Folder makes the run folder, if it is not there yet, and returns its path.
	Folder func() (string, error)
	// Started is told of each new server.
	Started  func(Server) error
	Progress progress.Sink

	// Gone is why the server is no longer worth asking, as words to follow "the server", or "".
	Gone string
	// Troubles are the errors that the run went on after.
	Troubles []error

	dir    string
	server *Server // nil unless it runs
	log    *os.File
	// logName is the latest start's log within the run folder, or "" once that is known to be empty.
	logName string
	crashes int
	// restartFor is why the next case needs a new server, or "".
	restartFor string
	// survived is set once a retry has left a new server running, and restarted is then why the next case has that one.
	survived  bool
	restarted string
}

// Start starts the server. After an error the caller must still stop it.
func (s *Supervisor) Start(ctx context.Context) (err error) {
	if s.dir, err = s.Folder(); err != nil {
		return err
	}
	if s.log, s.logName, err = store.CreateLog(s.dir, s.Name); err != nil {
		return err
	}
	s.Progress.Status(fmt.Sprintf("starting %s; its log is %s", s.Name, s.log.Name()))
	server, err := s.Starter(ctx, s.log)
	if err != nil {
		return err
	}
	s.server, s.Gone = &server, ""
	return s.Started(server)
}

// Stop stops the server, if it runs, and closes its log.
func (s *Supervisor) Stop() {
	var err error
	if s.server != nil {
		s.Progress.Status("stopping " + s.Name)
		err, s.server = s.server.Stop(), nil
	}
	if s.log != nil {
		if s.writtenLog() == "" {
			s.logName = ""
			// The folder of logs goes too, if this was the only one.
			_, _ = os.Remove(s.log.Name()), syscall.Rmdir(filepath.Dir(s.log.Name()))
		}
		err, s.log = errors.Join(err, s.log.Close()), nil
	}
	if err != nil {
		s.Troubles = append(s.Troubles, fmt.Errorf("stopping %s: %w", s.Name, err))
	}
}

// writtenLog names the latest start's log, if anything is in it.
func (s *Supervisor) writtenLog() string {
	if s.log != nil {
		if info, err := s.log.Stat(); err == nil && info.Size() == 0 {
			return ""
		}
	}
	return s.logName
}

// GiveUp stops a server that could not be brought up. Its remaining cases are errors.
func (s *Supervisor) GiveUp(what string, cause error) {
	s.Stop()
	s.Gone = fmt.Sprintf("%s: %v", what, cause)
	s.Troubles = append(s.Troubles, StartError{s.WithLogTail(fmt.Errorf("%s %s: %w", s.Name, what, cause))})
}

// WithLogTail adds the end of the server's log to an error.
func (s *Supervisor) WithLogTail(trouble error) error {
	if tail := s.logTail(); len(tail) > 0 {
		for i, line := range tail {
			tail[i] = printable.Line(line)
		}
		trouble = fmt.Errorf("%w\nits log, %s, ends:\n    %s", trouble, filepath.Join(s.dir, s.logName), strings.Join(tail, "\n    "))
	}
	return trouble
}

func (s *Supervisor) logTail() []string {
	const longestLine = 300
	if s.logName == "" {
		return nil
	}
	tail := launch.Tail(filepath.Join(s.dir, s.logName), tailLines)
	for i, line := range tail {
		tail[i] = printable.Shorten(strings.ToValidUTF8(line, "\uFFFD"), longestLine)
	}
	return tail
}

// ended says how the server's process ended, or "" if it runs or is not ours.
func (s *Supervisor) ended(patience time.Duration) string {
	if s.server == nil || s.server.Ended == nil {
		return ""
	}
	return s.server.Ended(patience)
}

// Ends waits for a server of ours to end, and reports whether it did.
func (s *Supervisor) Ends(patience time.Duration) bool { return s.ended(patience) != "" }

// RestartForRetry starts another server in place of one that has died, if it is ours, and reports whether it did. It stays Gone for the rest of the case.
func (s *Supervisor) RestartForRetry(ctx context.Context) bool {
	if s.server == nil || s.crashes >= maxCrashRestarts {
		return false
	}
	gone := s.Gone
	if !s.restart(ctx, "it died, and a retry may tell of which request") {
		return false
	}
	s.Gone = gone
	return true
}

// Survived says that the server of a retry is fit for the next case.
func (s *Supervisor) Survived() { s.survived = true }

// Crashed stops a server that has died or hangs, and has the next case start another, up to a limit.
func (s *Supervisor) Crashed(restartFor string) {
	s.Stop()
	if s.crashes++; s.crashes <= maxCrashRestarts {
		s.restartFor = restartFor
	} else {
		s.Gone = fmt.Sprintf("stopped answering %d times, and is not restarted again", s.crashes)
	}
}

// RestartIfNeeded gives the next case a new server if it needs one, and returns why it did.
func (s *Supervisor) RestartIfNeeded(ctx context.Context) string {
	if reason := s.restarted; reason != "" {
		s.restarted = ""
		if s.restartFor == "" {
			return reason
		}
	}
	reason := s.restartFor
	if reason == "" {
		return ""
	}
	if s.restartFor = ""; !s.restart(ctx, reason) {
		return ""
	}
	return reason
}

func (s *Supervisor) restart(ctx context.Context, reason string) bool {
	s.Stop()
	s.Progress.Println(fmt.Sprintf("restarting %s, as %s", s.Name, reason))
	err := s.Start(ctx)
	if err != nil && ctx.Err() == nil {
		s.GiveUp("did not start again", err)
	}
	return err == nil
}

// EndCase adds what became of a started server to the end of a case.
func (s *Supervisor) EndCase(name string, end *history.End) {
	switch reason := "it stopped answering in " + name; {
	case s.survived:
		s.survived, s.Gone, s.restarted, s.crashes = false, "", reason, s.crashes+1
	case s.server != nil && s.Gone != "":
		s.Crashed(reason)
		end.LogTail = s.logTail()
	}
	end.Log = s.writtenLog()
}

// Log names the file with the server's output, and returns how that ends.
func (s *Supervisor) Log() (name string, tail []string) { return s.writtenLog(), s.logTail() }

// Exit tells, in a report's words, how the process of a server that has stopped answering ended. It is "" if that runs or is not ours.
func (s *Supervisor) Exit() string {
	if how := s.ended(exitPatience); how != "" {
		return "the server's process ended (" + how + ")"
	}
	return ""
}

// RestartLater has the next case start a new server, if this one is ours.
func (s *Supervisor) RestartLater(reason string) {
	if s.server != nil {
		s.restartFor = reason
	}
}
