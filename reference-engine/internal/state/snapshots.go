package state

import "slices"

// snapshot is the recurrent state after so many positions.
type snapshot struct {
	position int
	*recurrent
}

// Reach returns how many of the first length positions Fork or Truncate would keep. A recurrent state cannot be
// wound back, so that is as far as the last snapshot among them.
func (c *Cache) Reach(length int) int {
	length = max(0, min(length, c.length))
	if !c.pool.isRecurrent() {
		return length
	}
	if usable := c.snapshotsUpTo(length); len(usable) > 0 {
		return usable[len(usable)-1].position
	}
	return 0
}

// KeepSnapshots names the positions to which the cache must be able to return: those ahead, and those behind that
// have a snapshot. It lets go of the other snapshots, except the one at its end.
func (c *Cache) KeepSnapshots(positions []int) {
	c.wanted = append(c.wanted[:0], positions...)
	c.dropUnwantedSnapshots()
}

func (c *Cache) wants(position int) bool {
	return position == c.treeStart || slices.Contains(c.wanted, position)
}

func (c *Cache) dropUnwantedSnapshots() {
	end := c.Reach(c.length)
	c.snapshots = slices.DeleteFunc(c.snapshots, func(s snapshot) bool {
		if s.position == end || c.wants(s.position) {
			return false
		}
		s.release()
		return true
	})
}

func (c *Cache) snapshotsUpTo(length int) []snapshot {
	count, _ := slices.BinarySearchFunc(c.snapshots, length+1, func(s snapshot, position int) int { return s.position - position })
	return c.snapshots[:count]
}

// shareSnapshots returns those from which a fork of so many positions resumes.
func (c *Cache) shareSnapshots(length int) []snapshot {
	shared := slices.Clone(c.snapshotsUpTo(length))
	for _, s := range shared {
		s.holders++
	}
	return shared
}

// rollBack lets go of the states that have seen more than the first length positions. An empty cache holds none.
func (c *Cache) rollBack(length int) {
	keep := 0
	if length > 0 {
		keep = len(c.snapshotsUpTo(length))
	}
	for _, s := range c.snapshots[keep:] {
		s.release()
	}
	c.snapshots = slices.Delete(c.snapshots, keep, len(c.snapshots))
}

// current returns the state from which the next token goes on.
func (c *Cache) current() (*recurrent, error) {
	if len(c.snapshots) == 0 {
		return c.pool.initial()
	}
	return c.snapshots[len(c.snapshots)-1].recurrent, nil
}
