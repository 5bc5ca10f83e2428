package state

import (
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// recurrent is the state of the recurrent layers after some token. One pass writes it, and after that it never
// changes, so caches share it without copies, and a pass that fails spoils nothing.
type recurrent struct {
	groups  []kernels.State
	from    *stock
	holders int
}

func (r *recurrent) layer(place Place) kernels.Buffer {
	if r.from.oneLayer {
		place.Layer = 0
	}
	return r.groups[place.Group].Rows(place.Layer, place.Layer+1)
}

func (r *recurrent) free() {
	for _, memory := range r.groups {
		memory.Free()
	}
}

// stock lends states, and keeps those that come back, since every pass needs new ones.
type stock struct {
	allocator Allocator
	shapes    []Shape
	// oneLayer states serve each layer of a group in turn, so what is written to them lasts for one operation.
	oneLayer bool

	mutex sync.Mutex // guards what follows, as states come back from any goroutine
	spare []*recurrent
	lent  int
}

// take returns a state that may hold anything.
func (s *stock) take() (r *recurrent, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.spare) - 1; last >= 0 {
		r, s.spare = s.spare[last], s.spare[:last]
	} else if r, err = s.allocate(); err != nil {
		return nil, err
	}
	r.holders = 1
	s.lent++
	return r, nil
}

// allocate returns zeros.
func (s *stock) allocate() (*recurrent, error) {
	r := &recurrent{from: s}
	for _, shape := range s.shapes {
		if s.oneLayer {
			shape.Layers = 1
		}
		memory, err := s.allocator.NewState(shape.Layers, shape.Size)
		if err != nil {
			r.free()
			return nil, err
		}
		r.groups = append(r.groups, memory)
	}
	return r, nil
}

func (r *recurrent) release() {
	if r.holders--; r.holders > 0 {
		return
	}
	s := r.from
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.spare = append(s.spare, r)
	s.lent--
}

func (s *stock) countLent() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.lent
}

func (s *stock) freeSpare() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, r := range s.spare {
		r.free()
	}
	s.spare = nil
}
