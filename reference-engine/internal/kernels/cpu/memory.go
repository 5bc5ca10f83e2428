package cpu

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// allocator hands out zeroed, page-aligned memory outside the Go heap. On the heap, the collector would let garbage
// grow to the size of the weights before it ran.
type allocator struct {
	mutex sync.Mutex
	live  map[*region]struct{}
}

// allocatedBytes counts for all allocators, as a process can run several models.
var allocatedBytes atomic.Int64

type region struct {
	bytes []byte
	owner *allocator
}

func newAllocator() *allocator {
	return &allocator{live: map[*region]struct{}{}}
}

func (a *allocator) allocate(size int) (*region, error) {
	bytes, err := mapMemory(size)
	if err != nil {
		return nil, fmt.Errorf("%w: allocating %d bytes: %w", kernels.ErrBackend, size, err)
	}
	r := &region{bytes: bytes, owner: a}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.live[r] = struct{}{}
	allocatedBytes.Add(int64(len(bytes)))
	return r, nil
}

func (a *allocator) freeAll() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for r := range a.live {
		r.unmap()
	}
}

// Free gives the memory back, unless that has already happened.
func (r *region) Free() {
	r.owner.mutex.Lock()
	defer r.owner.mutex.Unlock()
	if _, live := r.owner.live[r]; live {
		r.unmap()
	}
}

func (r *region) unmap() {
	unmapMemory(r.bytes)
	delete(r.owner.live, r)
	allocatedBytes.Add(-int64(len(r.bytes)))
}

// view reinterprets bytes as values of a type without pointers. Like the file formats, it assumes little-endian order.
func view[T any](bytes []byte) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(value)))
}
