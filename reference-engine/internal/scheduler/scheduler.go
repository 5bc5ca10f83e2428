// Package scheduler shares one model among concurrent requests, by continuous batching.
//
// Each request asks for logits from its own goroutine. Whichever finds the model idle runs the next pass, for itself and
// for all that wait, so a lone request never changes threads. A long prompt is read in chunks, beside the others' next
// tokens. Recent sequences stay in memory, and a request reuses the longest prefix that it has in common with any.
package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var (
	// ErrNonFinite means that the model produced a NaN or infinite logit.
	ErrNonFinite = errors.New("the model produced non-finite logits")
	// ErrClosed means that the engine is shutting down.
	ErrClosed = errors.New("the engine is shutting down")
	// ErrForgotten is a Model's way to say that it has lost every sequence, and can compute them again.
	ErrForgotten = errors.New("the model has lost its sequences")
)

// A pass waits for the requests that the last one answered, or they would fall into two groups that take turns.
// It waits for a share of that pass's time, and not at all if that is less than a timer can measure.
const (
	patienceShare = 4
	leastPatience = time.Millisecond
)

// Sequence is a run of tokens that the model remembers. See model.Sequence.
type Sequence interface {
	// Truncate, Fork and KeepPath may keep fewer tokens than were asked for. The rest are computed again.
	Truncate(length int) (kept int)
	Fork(length int) Sequence
	KeepPath(start int, nodes []int)
	// Reach returns how many tokens Truncate or Fork would keep.
	Reach(length int) int
	// KeepSnapshots names the lengths that must stay within reach, or come within it.
	KeepSnapshots(lengths []int)
}

// Feed is one sequence's share of a batch.
type Feed struct {
	Sequence Sequence
	model.Input
}

// Model makes sequences and extends them. See model.Model.
type Model interface {
	NewSequence(model.Mode) Sequence
	Forward(ctx context.Context, feeds []Feed) error
	// BatchRows is the most tokens that Forward takes, and at least model.BatchRows.
	BatchRows() int
	// HasRoom reports whether the sequences that exist, and so many more tokens and snapshots, are within the cache's size.
	HasRoom(tokens, snapshots int) bool
	// SnapshotInterval is the distance between regular snapshots of recurrent state, or 0 if the model has none.
	SnapshotInterval() int
}

// Scheduler hands out turns with the model.
type Scheduler struct {
	seats   chan struct{} // holds a value for each turn that may yet begin
	batcher batcher       // belongs to whoever set running

	mutex    sync.Mutex
	changed  sync.Cond
	running  bool
	waiting  []*call // in order of arrival
	expected []*Turn // answered by the last pass, and likely to ask again
	patience time.Time
}

// New returns a scheduler that serves up to parallel requests at a time.
func New(m Model, parallel int) *Scheduler {
	s := &Scheduler{seats: make(chan struct{}, parallel), batcher: batcher{prefixes: prefixCache{model: m}}}
	s.changed.L = &s.mutex
	for range parallel {
		s.seats <- struct{}{}
	}
	return s
}

// Begin waits for a seat, in order of arrival, unless ctx ends first. The caller must End the turn.
func (s *Scheduler) Begin(ctx context.Context) (*Turn, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case _, open := <-s.seats:
		if !open {
			return nil, ErrClosed
		}
		return &Turn{scheduler: s}, nil
	}
}

// Do runs work in a turn.
func (s *Scheduler) Do(ctx context.Context, work func(*Turn) error) error {
	turn, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer turn.End()
	return work(turn)
}

// Close waits for the turns ahead of it and refuses any more. It must be called only once.
func (s *Scheduler) Close() {
	for range cap(s.seats) {
		<-s.seats
	}
	close(s.seats)
}

// Flush forgets every sequence that no turn is using.
func (s *Scheduler) Flush() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.running {
		s.changed.Wait()
	}
	s.batcher.prefixes.flush()
}

// await returns once c has been answered, by its own passes or by those of others.
func (s *Scheduler) await(c *call) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.waiting = append(s.waiting, c)
	defer func() { s.waiting = without(s.waiting, c) }() // in case a pass panics
	s.expected = without(s.expected, c.turn)
	for slices.Contains(s.waiting, c) {
		switch {
		case s.running:
			s.changed.Wait()
		case len(s.expected) > 0 && time.Now().Before(s.patience):
			timer := time.AfterFunc(time.Until(s.patience), func() { s.stopExpecting(nil) })
			s.changed.Wait()
			timer.Stop()
		default:
			s.runPass()
		}
	}
}

// runPass is called with the mutex held, and lets go of it while the model runs.
func (s *Scheduler) runPass() {
	calls, started := slices.Clone(s.waiting), time.Now()
	s.running, s.expected = true, s.expected[:0]
	s.mutex.Unlock()
	defer func() {
		s.mutex.Lock()
		patience := time.Since(started) / patienceShare
		for _, c := range calls {
			if c.done {
				s.waiting = without(s.waiting, c)
				if patience >= leastPatience {
					s.expected, s.patience = append(s.expected, c.turn), time.Now().Add(patience)
				}
			}
		}
		s.running = false
		s.changed.Broadcast()
	}()
	s.batcher.step(calls)
}

// stopExpecting wakes those that wait, to decide again.
func (s *Scheduler) stopExpecting(turn *Turn) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.expected = without(s.expected, turn)
	s.changed.Broadcast()
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(item T) bool { return item == unwanted })
}
