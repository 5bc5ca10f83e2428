package kernels

import "slices"

// Span places consecutive rows of a batch in consecutive slots of one sequence. A batch's spans cover its rows in
// order, so one batch can serve several sequences.
//
// A row's position is its slot, and it sees every position up to its own, except in a tree, a window or a selection.
type Span struct {
	Pages    []Page // Pages[i] holds slots [i×PageLen, (i+1)×PageLen)
	Position int    // of the first row
	Rows     int
	Window   int // how many positions a row sees, its own included; 0 for all
	// Parents makes the last len(Parents) rows the nodes of a tree. Each names an earlier node, or Root. A node's
	// position follows its parent's, and of the tree it sees only itself and its ancestors.
	Parents   []int
	Selection *Selection // may be nil
}

// Root is the parent of the nodes that follow the last position before their tree.
const Root = -1

// TreeStart returns the slot of the first node, which is the end of the span if it has no tree.
func (s Span) TreeStart() int { return s.Position + s.Rows - len(s.Parents) }

// PositionOf returns a row's position.
func (s Span) PositionOf(row int) int {
	node := s.Position + row - s.TreeStart()
	if node < 0 {
		return s.Position + row
	}
	position := s.TreeStart()
	for ; s.Parents[node] != Root; node = s.Parents[node] {
		position++
	}
	return position
}

// Visible returns the positions [from, to) that a row sees.
func (s Span) Visible(row int) (from, to int) {
	to = s.PositionOf(row) + 1
	if s.Window > 0 {
		from = max(0, to-s.Window)
	}
	return from, to
}

// Skipped returns how many of the positions up to a row's own its selection leaves out.
func (s Span) Skipped(row int) int {
	if s.Selection == nil {
		return 0
	}
	return max(0, (s.PositionOf(row)+1)/s.Selection.PoolLen-s.Selection.Pools.Width()) * s.Selection.PoolLen
}

// PlainRows returns how many rows come before the first that is a node, or whose selection leaves something out.
func (s Span) PlainRows() int {
	rows := s.Rows - len(s.Parents)
	for rows > 0 && s.Skipped(rows-1) > 0 {
		rows--
	}
	return rows
}

// Path returns the slots that hold a row's positions from TreeStart on. It is empty unless the row is a node.
func (s Span) Path(row int) (slots []int) {
	for node := s.Position + row - s.TreeStart(); node >= 0; node = s.Parents[node] {
		slots = append(slots, s.TreeStart()+node)
	}
	slices.Reverse(slots)
	return slots
}
