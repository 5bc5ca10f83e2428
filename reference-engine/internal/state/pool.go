package state

import (
	"slices"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Layout lists a model's attention layers. Those with heads of the same number and size are a group, and share pages.
type Layout []kernels.PageShape

// Place says where a layer's keys and values are.
type Place struct{ Group, Layer int }

// Add makes room for one more layer.
func (l *Layout) Add(heads, headSize int) Place {
	group := slices.IndexFunc(*l, func(shape kernels.PageShape) bool { return shape.Heads == heads && shape.HeadSize == headSize })
	if group < 0 {
		group, *l = len(*l), append(*l, kernels.PageShape{Heads: heads, HeadSize: headSize})
	}
	(*l)[group].Layers++
	return Place{group, (*l)[group].Layers - 1}
}

// Bytes returns the size of the keys and values of so many positions.
func (l Layout) Bytes(positions int) (total int64) {
	const keyAndValueBytes = 2 * 4
	for _, shape := range l {
		total += int64(shape.Layers) * int64(shape.Heads*shape.HeadSize) * keyAndValueBytes
	}
	return total * int64(positions)
}

// Allocator is the part of a back end that a Pool needs.
type Allocator interface {
	NewPage(shape kernels.PageShape) (kernels.Page, error)
	CopyPage(dst, src kernels.Page)
	CopySlot(pages []kernels.Page, to, from int)
}

// Pool makes the caches of one model, and counts their pages.
type Pool struct {
	allocator Allocator
	layout    Layout
	pages     atomic.Int64
}

// NewPool returns a pool that holds no memory yet.
func NewPool(allocator Allocator, layout Layout) *Pool {
	return &Pool{allocator: allocator, layout: layout}
}

// NewCache returns an empty cache.
func (p *Pool) NewCache() *Cache { return &Cache{pool: p} }

// BytesWith returns the size of the keys and values in all caches, if so many more positions were added. A page that
// caches share counts once.
func (p *Pool) BytesWith(positions int) int64 {
	return (p.pages.Load() + int64(pagesFor(positions))) * p.layout.Bytes(kernels.PageLen)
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
	for _, shape := range p.layout {
		memory, err := p.allocator.NewPage(shape)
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
