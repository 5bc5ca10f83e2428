// Package state keeps track of what a model remembers of a sequence: the pages that hold its keys and values.
// What is in a page, and where, is the back end's business.
package state

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Cache holds positions [0, Len()) of one sequence, in as few pages as they need. It is not safe for concurrent use,
// nor for use at the same time as its forks.
type Cache struct {
	pool   *Pool
	pages  []*page
	length int
}

// Len returns the number of positions held.
func (c *Cache) Len() int { return c.length }

// Fork returns a cache that holds at most the first length positions. The two share pages until one writes to them.
func (c *Cache) Fork(length int) *Cache {
	length = max(0, min(length, c.length))
	fork := &Cache{pool: c.pool, pages: slices.Clone(c.pages[:pagesFor(length)]), length: length}
	for _, shared := range fork.pages {
		shared.holders++
	}
	return fork
}

// Extend adds count positions. The caller must store them in every layer, or else truncate them away. On an error the
// cache is unchanged.
func (c *Cache) Extend(count int) error {
	if err := c.ownUnfilledPage(); err != nil {
		return err
	}
	for len(c.pages) < pagesFor(c.length+count) {
		added, err := c.pool.newPage()
		if err != nil {
			c.Truncate(c.length)
			return err
		}
		c.pages = append(c.pages, added)
	}
	c.length += count
	return nil
}

// Pages returns the memory of one group of layers.
func (c *Cache) Pages(group int) []kernels.Page {
	pages := make([]kernels.Page, len(c.pages))
	for i, held := range c.pages {
		pages[i] = held.groups[group]
	}
	return pages
}

// KeepPath reduces the tree that the last Extend added, from slot start on, to one path. It moves each of those nodes
// to the slot of its position.
func (c *Cache) KeepPath(start int, nodes []int) {
	for group := range c.pool.layout {
		pages := c.Pages(group)
		for depth, node := range nodes {
			if node != depth {
				c.pool.allocator.CopySlot(pages, start+depth, start+node)
			}
		}
	}
	c.Truncate(start + len(nodes))
}

// ownUnfilledPage copies the page that is about to be written, if another cache holds it too.
func (c *Cache) ownUnfilledPage() error {
	last := c.length / kernels.PageLen
	if last == len(c.pages) || c.pages[last].holders == 1 {
		return nil
	}
	own, err := c.pool.newPage()
	if err != nil {
		return err
	}
	for group, shared := range c.pages[last].groups {
		c.pool.allocator.CopyPage(own.groups[group], shared)
	}
	c.pool.release(c.pages[last])
	c.pages[last] = own
	return nil
}

// Truncate keeps at most the first length positions, and lets go of the pages that are no longer needed.
func (c *Cache) Truncate(length int) {
	c.length = max(0, min(length, c.length))
	keep := pagesFor(c.length)
	for _, held := range c.pages[keep:] {
		c.pool.release(held)
	}
	c.pages = slices.Delete(c.pages, keep, len(c.pages))
}

func pagesFor(length int) int { return (length + kernels.PageLen - 1) / kernels.PageLen }
