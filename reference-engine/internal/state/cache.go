// Package state keeps track of what a model remembers of a sequence: the pages that hold its keys and values, and
// snapshots of its recurrent state. What is in those, and where, is the back end's business.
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

	snapshots []snapshot // in order; the last is at the cache's end, or at that of its tree's trunk
	wanted    []int      // see KeepSnapshots
	treeStart int        // where the last growth's tree began, or 0

	// These are for the pass that fills the last growth.
	steps    []Step
	borrowed []*recurrent
}

// Len returns the number of positions held.
func (c *Cache) Len() int { return c.length }

// Fork returns a cache that holds at most the first length positions. The two share pages until one writes to them.
func (c *Cache) Fork(length int) *Cache {
	length = c.Reach(length)
	fork := &Cache{pool: c.pool, pages: slices.Clone(c.pages[:pagesFor(length)]), length: length, snapshots: c.shareSnapshots(length)}
	for _, shared := range fork.pages {
		shared.holders++
	}
	return fork
}

// Extend is Grow for one chunk without a tree.
func (c *Cache) Extend(count int) error { return c.Grow(Growth{Count: count}) }

// Grow adds slots. The caller must take them through every layer, or else truncate them away, which restores the
// cache exactly until Settle is called or it grows again. On an error the cache is unchanged.
func (c *Cache) Grow(g Growth) error {
	c.treeStart = 0
	c.Settle()
	if len(g.Parents) > 0 {
		c.treeStart = c.length + g.Count - len(g.Parents)
	}
	err := c.addPages(g.Count)
	if err == nil && c.pool.isRecurrent() {
		err = c.plan(g)
	}
	if err != nil {
		c.Truncate(c.length)
		return err
	}
	c.length += g.Count
	return nil
}

// Settle lets go of what only the pass that filled the last growth needed, and of the state before it.
func (c *Cache) Settle() {
	c.forgetSteps()
	c.dropUnwantedSnapshots()
}

func (c *Cache) addPages(count int) error {
	if err := c.ownUnfilledPage(); err != nil {
		return err
	}
	for len(c.pages) < pagesFor(c.length+count) {
		added, err := c.pool.newPage()
		if err != nil {
			return err
		}
		c.pages = append(c.pages, added)
	}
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

// KeepPath reduces the tree that the last Grow added, from slot start on, to one path. It moves each of those nodes
// to the slot of its position. With recurrent layers it keeps none of them, unless the path begins with the whole trunk.
func (c *Cache) KeepPath(start int, nodes []int) {
	if c.pool.isRecurrent() {
		inPlace := 0
		for inPlace < len(nodes) && nodes[inPlace] == inPlace {
			inPlace++
		}
		c.Truncate(start + inPlace)
		return
	}
	for group := range c.pool.layout.Pages {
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

// Truncate keeps at most the first length positions, and lets go of the memory that is no longer needed.
func (c *Cache) Truncate(length int) {
	c.length, c.treeStart = c.Reach(length), 0
	c.forgetSteps()
	c.rollBack(c.length)
	c.dropSparePages()
}

// TruncateKeys keeps the first length positions, which it must hold, and leaves the recurrent layers as they are.
func (c *Cache) TruncateKeys(length int) {
	last := c.snapshots[len(c.snapshots)-1].recurrent
	last.holders++
	c.rollBack(length - 1)
	c.length, c.snapshots = length, append(c.snapshots, snapshot{length, last})
	c.dropSparePages()
}

func (c *Cache) dropSparePages() {
	keep := pagesFor(c.length)
	for _, held := range c.pages[keep:] {
		c.pool.release(held)
	}
	c.pages = slices.Delete(c.pages, keep, len(c.pages))
}

func pagesFor(length int) int { return (length + kernels.PageLen - 1) / kernels.PageLen }
