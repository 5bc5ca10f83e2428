package gpu

import (
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// cache holds all the pages of one shape, in one allocation for each layer: an OpenCL kernel cannot follow pointers to
// others. It grows a layer at a time, so growing needs little spare memory, and it never shrinks.
type cache struct {
	kernels.PageShape
	layers   []Memory
	capacity int // in pages

	mutex  sync.Mutex // guards unused, as pages are freed from any goroutine
	unused []int
}

// layerCache is a kernel's view of a cache.
type layerCache struct {
	kernels.PageShape
	memory Memory
}

type page struct {
	*cache
	number int
}

func (c *cache) slotBytes() int { return c.SlotValues() / c.HeadSize * roundUp(c.HeadSize, 4) * 4 }

func (c *cache) pageBytes() int { return kernels.PageLen * c.slotBytes() }

func (p *page) layer(index int) layerCache { return layerCache{p.PageShape, p.layers[index]} }

func (p *page) Free() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.unused = append(p.unused, p.number)
}

func (b *backend) NewPage(shape kernels.PageShape) (kernels.Page, error) {
	c := b.caches[shape]
	if c == nil {
		c = &cache{PageShape: shape, layers: make([]Memory, shape.Layers)}
		b.caches[shape] = c
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.unused) == 0 {
		if err := b.grow(c); err != nil {
			return nil, err
		}
	}
	last := len(c.unused) - 1
	p := &page{c, c.unused[last]}
	c.unused = c.unused[:last]
	return p, nil
}

// grow doubles a cache, or adds fewer pages where that would take over half of the memory that is left.
func (b *backend) grow(c *cache) error {
	// Only trying shows whether so much can be had in one piece, which OpenCL limits.
	for added := max(c.capacity, 2); added > 1; added /= 2 {
		if b.CheckRoom(anotherPage, 2*c.bytesToAdd(added)) == nil && b.addPages(c, added) == nil {
			return nil
		}
	}
	return b.addPages(c, 1)
}

const anotherPage = "another page of keys and values"

// bytesToAdd allows for one layer existing twice while it is copied.
func (c *cache) bytesToAdd(pages int) int64 {
	return int64(pages*c.Layers+c.capacity) * int64(c.pageBytes())
}

func (b *backend) addPages(c *cache, added int) error {
	if err := b.CheckRoom(anotherPage, c.bytesToAdd(added)); err != nil {
		return err
	}
	for index, old := range c.layers {
		larger, err := b.allocate(anotherPage, (c.capacity+added)*c.pageBytes())
		if err != nil {
			return err
		}
		if c.capacity > 0 {
			b.do("moving the cache", func() error { return b.queue.Copy(larger, 0, old, 0, c.capacity*c.pageBytes()) })
		}
		b.free(old)
		c.layers[index] = larger
	}
	for range added {
		c.unused = append(c.unused, c.capacity)
		c.capacity++
	}
	return nil
}

// place returns where a sequence's slot lies in its cache.
func place(pages []kernels.Page, slot int) int {
	return pages[slot/kernels.PageLen].(*page).number*kernels.PageLen + slot%kernels.PageLen
}

func (b *backend) copySlots(c *cache, to, from, count int) {
	for _, memory := range c.layers {
		b.do("copying keys and values", func() error {
			return b.queue.Copy(memory, to*c.slotBytes(), memory, from*c.slotBytes(), count*c.slotBytes())
		})
	}
}

func (b *backend) CopyPage(dst, src kernels.Page) {
	to, from := dst.(*page), src.(*page)
	b.copySlots(to.cache, to.number*kernels.PageLen, from.number*kernels.PageLen, kernels.PageLen)
}

func (b *backend) CopySlot(pages []kernels.Page, to, from int) {
	if to != from {
		b.copySlots(pages[0].(*page).cache, place(pages, to), place(pages, from), 1)
	}
}

func (b *backend) Store(keys, values kernels.Buffer, layer int, spans []kernels.Span) {
	places := make([]uint32, 0, keys.Len())
	for _, span := range spans {
		for row := range span.Rows {
			places = appendWords(places, place(span.Pages, span.Position+row))
		}
	}
	b.launch("store", across(keys.Width(), len(places)), keys, values, spans[0].Pages[0].(*page).layer(layer), b.send(&b.places, places))
}
