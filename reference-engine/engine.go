// Package engine is inferdiff's reference inference server. Start loads a model and serves it on
// loopback, through the OpenAI completion routes and the /inferdiff routes of docs/engine.md.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

const (
	headerTimeout  = 10 * time.Second
	requestTimeout = time.Minute     // for reading a request, not for answering it
	idleTimeout    = 5 * time.Minute // above clients' own, so that they hang up first
	maxHeaderBytes = 64 << 10
	shutdownGrace  = time.Second // for interrupted requests to be told why
)

// ErrBadWeights marks errors that the user must mend: weights that are missing, malformed or
// non-finite, or an architecture, tokenizer or tensor type that the engine does not know.
var ErrBadWeights = errors.New("cannot use the weights")

// Server is a running engine.
type Server struct {
	url       string
	http      *http.Server
	interrupt context.CancelCauseFunc // ends every request
	served    chan error              // receives the result of http.Serve
	loaded    *loadedModel            // nil if loading failed

	closing  sync.Once
	closeErr error
}

// Start returns once the model is loaded and ready. The context bounds only that wait: the server
// runs until Close. While it loads, its port answers 503.
func Start(ctx context.Context, options Options) (*Server, error) {
	options, revise, err := options.withFault()
	if err = cmp.Or(options.check(), err); err != nil {
		return nil, fmt.Errorf("cannot start the engine: %w", err)
	}
	// Taking the port first reports a busy one before a long download, not after.
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(options.Port))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot start the engine: %w", err)
	}
	var routes atomic.Pointer[http.Handler]
	routes.Store(new(server.Loading()))
	s := serve(listener, func(w http.ResponseWriter, r *http.Request) { (*routes.Load()).ServeHTTP(w, r) })

	if s.loaded, err = loadFor(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.loaded.config.Revise = revise
	routes.Store(new(server.New(s.loaded.config)))
	return s, nil
}

func serve(listener net.Listener, handler http.HandlerFunc) *Server {
	requests, interrupt := context.WithCancelCause(context.Background())
	s := &Server{
		url: "http://" + listener.Addr().String(),
		http: &http.Server{
			Handler:           handler,
			BaseContext:       func(net.Listener) context.Context { return requests },
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       requestTimeout,
			IdleTimeout:       idleTimeout,
			MaxHeaderBytes:    maxHeaderBytes,
		},
		interrupt: interrupt,
		served:    make(chan error, 1),
	}
	go func() { s.served <- s.http.Serve(listener) }()
	return s
}

// URL returns the server's address, as http://127.0.0.1:PORT.
func (s *Server) URL() string {
	return s.url
}

// Close interrupts the requests in progress, frees the port and unloads the model.
// Calling it again does nothing.
func (s *Server) Close() error {
	s.closing.Do(func() {
		s.interrupt(scheduler.ErrClosed)
		grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		if s.http.Shutdown(grace) != nil {
			s.closeErr = s.http.Close()
		}
		if err := <-s.served; !errors.Is(err, http.ErrServerClosed) {
			s.closeErr = errors.Join(s.closeErr, fmt.Errorf("the engine stopped serving: %w", err))
		}
		if s.loaded != nil {
			s.loaded.close()
		}
	})
	return s.closeErr
}
