package pass

// RowBytes returns the size of a workspace for each token, and of the part of it that is Carried.
func (l *Layout) RowBytes() (workspace, carried int64) {
	size := func(width int) int64 {
		const mostPadding = 48
		return 4 * int64(width+mostPadding)
	}
	for _, plan := range l.buffers {
		if workspace += size(plan.width); plan.kept {
			carried += size(plan.width)
		}
	}
	for _, width := range l.inputWidths {
		workspace += size(width)
	}
	return workspace, carried
}

// BeginOutsideLayers starts a pass that has no caches or positions, for the embedding or the output layer.
func (w *Workspace) BeginOutsideLayers(variant Variant, tokens []int32) *Pass {
	return &Pass{variant: variant, tokens: tokens, buffers: views(w.buffers, 0, len(tokens)), rounded: w.rounded}
}
