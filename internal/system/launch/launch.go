// Package launch starts a server's process, waits until it is ready, and makes sure that neither it
// nor its children outlive the caller. It needs a Unix system.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/inferdiff/inferdiff/internal/text/secret"
)

// Port stands for a free port in a command's words, environment and URL.
const Port = "{port}"

// The defaults leave room for a large model, and for a container to be taken down.
const (
	DefaultTimeout = 10 * time.Minute
	DefaultGrace   = 10 * time.Second
)

// Command is a server to start.
type Command struct {
	// Words are the program and its arguments.
	Words []string
	// Env is the whole environment, as for os/exec. Dir is the working folder, or "" for ours.
	Env []string
	Dir string
	// URL is where the server listens. The default is Port on loopback.
	URL string
	// ReadyPath answers with success once the server is ready. With none, any answer to /v1/models
	// will do that does not ask us to wait.
	ReadyPath string
	// Timeout limits the wait for readiness, and Grace that between SIGTERM and SIGKILL.
	Timeout, Grace time.Duration
	// Hidden names the variables whose values are kept out of the log, besides those that look secret.
	Hidden []string
	// Secrets are further values to keep out of its output.
	Secrets []string
	// Scratch, if set, is a folder to remove should the caller be killed.
	Scratch string
}

// Shell returns the words that have the shell run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Server is a running server. The caller must Stop it.
type Server struct {
	url      string
	group    *processGroup
	output   *output
	grace    time.Duration
	stopping sync.Once
}

// Start returns once the server is ready, and at once if it ends. The context bounds only that wait.
// All that the server prints goes to log, which is not written to after a failed Start or after Stop.
func (c Command) Start(ctx context.Context, log io.Writer) (*Server, error) {
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	s := &Server{url: strings.ReplaceAll(cmp.Or(c.URL, "127.0.0.1:"+Port), Port, port), grace: cmp.Or(c.Grace, DefaultGrace)}
	if !strings.Contains(s.url, "://") {
		s.url = "http://" + s.url
	}
	address, err := url.Parse(s.url)
	if err != nil {
		return nil, errors.New("its URL cannot be parsed") // The library's error would quote a password.
	}
	if c.URL != "" && !strings.Contains(c.URL, Port) {
		if err := checkVacant(ctx, address); err != nil {
			return nil, err
		}
	}
	if err := s.spawn(c, port, log); err != nil {
		return nil, err
	}
	if err := s.awaitReady(ctx, address, c.ReadyPath, cmp.Or(c.Timeout, DefaultTimeout)); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) spawn(c Command, port string, log io.Writer) error {
	words := withPort(c.Words, port)
	process := daemon(words[0], words[1:]...)
	process.Dir, process.Env = c.Dir, withPort(c.Env, port)
	hider := secret.NewHider(words, process.Environ(), c.Hidden)
	hider.Learn(c.Secrets)
	process.Env = slices.DeleteFunc(process.Environ(), c.withholds)
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = writer.Close() }() // The server has its own copy.
	process.Stdout, process.Stderr = writer, writer
	if s.group, err = startGroup(process, c.Scratch); err != nil {
		return errors.Join(hiddenError{hider.Hide(err.Error()), err}, reader.Close()) // It quotes the first word.
	}
	s.output = copyOutput(reader, log, hider)
	return nil
}

// hiddenError words an error without its secrets, and still matches it.
type hiddenError struct {
	text  string
	cause error
}

func (e hiddenError) Error() string        { return e.text }
func (e hiddenError) Is(target error) bool { return errors.Is(e.cause, target) }

// withholds keeps the keys of other servers from a command that does not ask for them.
func (c Command) withholds(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	mentions := func(word string) bool { return strings.Contains(word, name) }
	return (name == secret.TargetKey || name == secret.ReferenceKey || strings.HasPrefix(name, secret.HeaderPrefix)) && !slices.Contains(c.Hidden, name) && !slices.ContainsFunc(c.Words, mentions)
}

func withPort(texts []string, port string) []string {
	var filled []string
	for _, text := range texts {
		filled = append(filled, strings.ReplaceAll(text, Port, port))
	}
	return filled
}

// freePort asks for a new port each time, since llama-server can fail to bind one just vacated.
func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// URL returns the server's address, such as http://127.0.0.1:40123.
func (s *Server) URL() string { return s.url }

// PID returns the id of the server's main process.
func (s *Server) PID() int { return s.group.main.Process.Pid }

// Ended says how the main process ended, such as "exit status 1", or "" if it still runs after patience.
func (s *Server) Ended(patience time.Duration) string {
	if !closesWithin(s.group.exited, patience) {
		return ""
	}
	return s.group.main.ProcessState.String()
}

// Stop ends the server and every process that it started. Its error says that the log is not whole.
// Stopping again does nothing.
func (s *Server) Stop() (err error) {
	s.stopping.Do(func() {
		s.group.stop(s.grace, s.output.ended)
		err = s.output.close()
	})
	return err
}
