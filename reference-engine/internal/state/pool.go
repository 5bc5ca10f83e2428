package state

import (
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Allocator is the part of a back end that a Pool needs.
type Allocator interface {
	kernels.StateAllocator
	NewPage(shape kernels.PageShape) (kernels.Page, error)
	CopyPage(dst, src kernels.Page)
	CopySlot(pages []kernels.Page, to, from int)
}

// Pool makes the caches of one model, and counts their pages and snapshots.
type Pool struct {
	allocator Allocator
	layout    Layout
	pages     atomic.Int64

	snapshots, scratch stock
	zeros              *recurrent // nil until it is needed
}

// NewPool returns a pool that holds no memory yet.
func NewPool(allocator Allocator, layout Layout) *Pool {
	return &Pool{
		allocator: allocator, layout: layout,
		snapshots: stock{allocator: allocator, shapes: layout.States},
		scratch:   stock{allocator: allocator, shapes: layout.States, oneLayer: true},
	}
}

// NewCache returns an empty cache.
func (p *Pool) NewCache() *Cache { return &Cache{pool: p} }

// BytesWith returns the size of all caches, if so many more positions and snapshots were added. What caches share
// counts once.
func (p *Pool) BytesWith(positions, snapshots int) int64 {
	return p.PositionsWith(positions)*p.layout.positionBytes() + int64(p.snapshots.countLent()+snapshots)*p.layout.snapshotBytes()
}

// PositionsWith returns the room in the pages of all caches, if so many more positions were added.
func (p *Pool) PositionsWith(positions int) int64 {
	return (p.pages.Load() + int64(pagesFor(positions))) * kernels.PageLen
}

// FreeSpare frees the snapshots that caches have let go of, which are otherwise kept for the next growth. It counts as
// an operation of the back end.
func (p *Pool) FreeSpare() { p.snapshots.freeSpare() }

// Close frees the rest of the pool's own memory, once its caches are empty. It counts as an operation of the back end.
func (p *Pool) Close() {
	p.snapshots.freeSpare()
	p.scratch.freeSpare()
	if p.zeros != nil {
		p.zeros.free()
		p.zeros = nil
	}
}

func (p *Pool) isRecurrent() bool { return len(p.layout.States) > 0 }

// initial returns the state before a sequence's first token.
func (p *Pool) initial() (_ *recurrent, err error) {
	if p.zeros == nil {
		p.zeros, err = p.scratch.allocate()
	}
	return p.zeros, err
}

// page is freed when the last cache that holds it lets go.
type page struct {
	groups  []kernels.Page
	holders int
}

func (p *page) free() {
	for _, memory := range p.groups {
		memory.Free()
	}
}

func (p *Pool) newPage() (*page, error) {
	added := &page{holders: 1}
	for _, shape := range p.layout.Pages {
		memory, err := p.allocator.NewPage(shape)
		if err != nil { // Snapshots that were given up to make room may still hold it.
			p.FreeSpare()
			memory, err = p.allocator.NewPage(shape)
		}
		if err != nil {
			added.free()
			return nil, err
		}
		added.groups = append(added.groups, memory)
	}
	p.pages.Add(1)
	return added, nil
}

func (p *Pool) release(held *page) {
	if held.holders--; held.holders == 0 {
		held.free()
		p.pages.Add(-1)
	}
}
