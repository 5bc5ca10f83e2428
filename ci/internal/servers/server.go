// Package servers starts real inference servers on loopback, for the end-to-end specs and the
// benchmark, and makes sure that none outlives its caller. It needs a Unix system.
package servers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/inferdiff/inferdiff/internal/system/launch"
)

const (
	host          = "127.0.0.1"
	startDeadline = 2 * time.Minute
	stopGrace     = 3 * time.Second
	tailLines     = 30
)

// Server is a running server. The caller must Stop it.
type Server struct {
	name    string
	folder  string // private, and removed by Stop
	log     *os.File
	process *launch.Server

	mutex    sync.Mutex
	stopped  bool
	lastTail string
}

// URL returns the server's address, such as http://127.0.0.1:40123, without /v1.
func (s *Server) URL() string { return s.process.URL() }

// Model returns the name to send in the model field of requests.
func (s *Server) Model() string { return modelName }

// PID returns the id of the server's main process.
func (s *Server) PID() int { return s.process.PID() }

// LogTail returns the last lines that the server printed. It also works after Stop.
func (s *Server) LogTail() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stopped {
		return s.lastTail
	}
	return s.readTail()
}

func (s *Server) readTail() string { return strings.Join(launch.Tail(s.log.Name(), tailLines), "\n") }

// Stop ends the server and every process that it started, and removes its files. Stopping again
// does nothing.
func (s *Server) Stop() (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stopped {
		return nil
	}
	if s.process != nil {
		err = s.process.Stop()
	}
	s.stopped, s.lastTail = true, s.readTail()
	return errors.Join(err, s.log.Close(), os.RemoveAll(s.folder))
}

// recipe is what differs between one kind of server and another.
type recipe struct {
	name    string
	command func(folder string) launch.Command
	prepare func(context.Context, *Server) error // optional; runs once the server answers
}

// start runs a server and returns when it is ready. The context bounds only the start.
func start(ctx context.Context, r recipe) (*Server, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startDeadline, fmt.Errorf("the limit of %s passed", startDeadline))
	defer cancel()

	server, err := newServer(r.name)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", r.name, err)
	}
	command := r.command(server.folder)
	command.Scratch, command.Grace = server.folder, stopGrace
	server.process, err = command.Start(ctx, server.log)
	if err == nil && r.prepare != nil {
		err = r.prepare(ctx, server)
	}
	if err != nil {
		stopErr := server.Stop()
		return nil, errors.Join(server.Explain(fmt.Errorf("starting %s: %w", r.name, err)), stopErr)
	}
	return server, nil
}

// Explain adds the end of the server's log to err.
func (s *Server) Explain(err error) error {
	tail := s.LogTail()
	if tail == "" {
		return err
	}
	return fmt.Errorf("%w\nthe log of %s ends:\n%s", err, s.name, tail)
}

func newServer(name string) (*Server, error) {
	folder, err := os.MkdirTemp("", "inferdiff-server-")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(folder, "log"))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return &Server{name: name, folder: folder, log: log}, nil
}

// post makes a request and fails unless the answer is 200.
func (s *Server) post(ctx context.Context, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL()+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("POST %s: status %d: %.1000q", path, response.StatusCode, reply)
	}
	return err
}

// environment returns ours with settings added, less the user's own server settings, which would
// change what is being tested.
func environment(settings ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "LLAMA_") || strings.HasPrefix(entry, "OLLAMA_")
	})
	return append(inherited, settings...)
}
